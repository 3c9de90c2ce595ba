//! HS256 bearer tokens, and what their scopes allow.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::Deserialize;
use serde_json::json;

use super::errors::Failure;

/// The first segment of a presence or namespace.
pub(super) fn owner(name: &str) -> &str {
    name.split_once('/').map_or(name, |(owner, _)| owner)
}

/// `*` stands for exactly one segment.
pub(super) fn pattern_matches(pattern: &str, namespace: &str) -> bool {
    pattern.split('/').count() == namespace.split('/').count()
        && pattern.split('/').zip(namespace.split('/')).all(|(wanted, segment)| wanted == "*" || wanted == segment)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Access {
    fn letter(self) -> char {
        if self == Self::Read { 'r' } else { 'w' }
    }
}

#[derive(Deserialize)]
pub(super) struct Claims {
    pub presence: String,
    scope: String,
}

impl Claims {
    pub fn is_operator(&self) -> bool {
        self.scope.split(' ').any(|scope| scope == "operator")
    }

    pub fn allows(&self, access: Access, namespace: &str) -> bool {
        self.scope.split(' ').filter_map(|scope| scope.rsplit_once(':')).any(|(pattern, rights)| {
            let covered = if pattern == "**" { access == Access::Read } else { pattern_matches(pattern, namespace) };
            covered && rights.contains(access.letter())
        })
    }

    pub fn require(&self, access: Access, namespace: &str) -> Result<(), Failure> {
        if self.allows(access, namespace) {
            return Ok(());
        }
        Err(Failure::new(403, format!("namespace '{namespace}' not in token scope for '{}' access", access.letter())))
    }
}

pub(super) struct Tokens {
    /// New for each server, so that one server's token is badly signed for another.
    key: hmac::Key,
    issued: u64,
    verified: HashMap<String, Arc<Claims>>,
    expired: HashSet<String>,
}

impl Tokens {
    pub fn new() -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &fastrand::u128(..).to_le_bytes());
        Self { key, issued: 0, verified: HashMap::new(), expired: HashSet::new() }
    }

    pub fn issue(&mut self, presence: &str, scope: &str) -> String {
        self.issued += 1;
        let header = json!({ "alg": "HS256", "typ": "JWT" });
        let claims = json!({
            "iss": "https://auth.musubi.test", "aud": "musubi", "jti": self.issued.to_string(),
            "sub": presence, "presence": presence, "scope": scope,
        });
        let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{signed}.{}", BASE64.encode(hmac::sign(&self.key, signed.as_bytes())))
    }

    pub fn expire(&mut self, token: &str) {
        self.expired.insert(token.to_owned());
    }

    pub fn verify(&mut self, token: &str) -> Result<Arc<Claims>, Failure> {
        if self.expired.contains(token) {
            return Err(Failure::bad_token("token expired"));
        }
        if let Some(claims) = self.verified.get(token) {
            return Ok(claims.clone());
        }
        let claims = Arc::new(self.decode(token).ok_or_else(|| Failure::bad_token("Signature verification failed"))?);
        self.verified.insert(token.to_owned(), claims.clone());
        Ok(claims)
    }

    fn decode(&self, token: &str) -> Option<Claims> {
        let (signed, signature) = token.rsplit_once('.')?;
        hmac::verify(&self.key, signed.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        serde_json::from_slice(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()
    }
}
