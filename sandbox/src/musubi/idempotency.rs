//! Idempotency keys: the replay cache and in-flight set that die with the core, and the receipts that do not.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::auth::{Access, Claims};
use super::errors::{Failure, parse_body};
use crate::server::{Request, Response, json};

pub(super) const CAPTURE_OPERATION: &str = "capture_episodic.bucket=capture";
const REPLAY_CACHE_ENTRIES: usize = 10_000;
const LOOKUP_KEY_CHARACTERS: usize = 256;

/// The scope of a key. The bearer is no part of it, so a renewed token replays.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    presence: String,
    operation: &'static str,
    namespace: String,
    key: String,
}

/// A write that carries an `Idempotency-Key`.
pub(super) struct Keyed {
    identity: Identity,
    digest: [u8; 32],
    durable: bool,
}

impl Keyed {
    pub fn of(
        request: &Request,
        claims: &Claims,
        operation: &'static str,
        namespace: &str,
    ) -> Result<Option<Self>, Failure> {
        let refuse = |detail| Err(Failure::new(400, detail));
        let durable = match request.header("idempotency-receipt") {
            Some(mode) if !mode.eq_ignore_ascii_case("durable") => {
                return refuse("Idempotency-Receipt must be 'durable'");
            }
            mode => mode.is_some(),
        };
        let Some(key) = request.header("idempotency-key") else {
            return if durable { refuse("Idempotency-Receipt requires Idempotency-Key") } else { Ok(None) };
        };
        if durable && operation != CAPTURE_OPERATION {
            return refuse("route is not eligible for durable idempotency receipts");
        }
        let content_type = request.header("content-type").unwrap_or_default();
        let digest = Sha256::new().chain_update(format!("musubi-idem-json-v1\0{content_type}\0"));
        let identity = Identity { presence: claims.presence.clone(), operation, namespace: namespace.to_owned(), key };
        Ok(Some(Self { identity, digest: digest.chain_update(&request.body).finalize().into(), durable }))
    }
}

#[derive(Clone)]
struct Completed {
    digest: [u8; 32],
    object_id: String,
    body: Bytes,
}

#[derive(Default)]
pub(super) struct Ledger {
    receipts: HashMap<Identity, Completed>,
    replays: HashMap<Identity, Completed>,
    replay_order: VecDeque<Identity>,
    in_flight: HashMap<Identity, [u8; 32]>,
}

#[derive(Deserialize)]
struct Lookup {
    namespace: String,
    method: String,
    operation_id: String,
    idempotency_key: String,
    request_digest: String,
}

impl Ledger {
    /// Returns the body to replay, or else takes the key as in flight.
    pub fn begin(&mut self, write: &Keyed) -> Result<Option<Bytes>, Failure> {
        let receipt = self.receipts.get(&write.identity).filter(|_| write.durable);
        if let Some(completed) = receipt.or_else(|| self.replays.get(&write.identity)) {
            let same = completed.digest == write.digest;
            return if same { Ok(Some(completed.body.clone())) } else { Err(Failure::key_reused()) };
        }
        match self.in_flight.get(&write.identity) {
            Some(_) => Err(Failure::new(409, "a request with this Idempotency-Key is already in flight; retry")),
            None => {
                self.in_flight.insert(write.identity.clone(), write.digest);
                Ok(None)
            }
        }
    }

    pub fn release(&mut self, write: &Keyed) {
        self.in_flight.remove(&write.identity);
    }

    pub fn complete(&mut self, write: Keyed, object_id: String, body: Bytes) {
        let completed = Completed { digest: write.digest, object_id, body };
        if write.durable {
            self.receipts.insert(write.identity.clone(), completed.clone());
        }
        self.replay_order.push_back(write.identity.clone());
        self.replays.insert(write.identity, completed);
        if self.replay_order.len() > REPLAY_CACHE_ENTRIES
            && let Some(oldest) = self.replay_order.pop_front()
        {
            self.replays.remove(&oldest);
        }
    }

    pub fn restart(&mut self) {
        *self = Self { receipts: std::mem::take(&mut self.receipts), ..Self::default() };
    }

    pub fn lookup(&self, request: &Request, claims: &Claims) -> Result<Response, Failure> {
        let Lookup { namespace, method, operation_id, idempotency_key: key, request_digest } = parse_body(request)?;
        let mut digest = [0; 32];
        hex::decode_to_slice(&request_digest, &mut digest).map_err(|error| Failure::invalid(error, request_digest))?;
        if !(1..=LOOKUP_KEY_CHARACTERS).contains(&key.chars().count()) {
            return Err(Failure::invalid("idempotency_key should have 1 to 256 characters", key));
        }
        if method != "POST" || operation_id != CAPTURE_OPERATION {
            return Err(Failure::invalid("operation has no durable receipts", format!("{method} {operation_id}")));
        }
        claims.require(Access::Write, &namespace)?;

        let identity = Identity { presence: claims.presence.clone(), operation: CAPTURE_OPERATION, namespace, key };
        let running = self.in_flight.get(&identity);
        let remembered = running.or_else(|| self.replays.get(&identity).map(|replay| &replay.digest));
        let (status, found) = match (self.receipts.get(&identity), remembered) {
            (Some(receipt), _) if receipt.digest == digest => ("found", Some(receipt)),
            (Some(_), _) => ("conflict", None),
            (None, Some(other)) if *other != digest => ("conflict", None),
            (None, _) => (if running.is_some() { "in_flight" } else { "absent" }, None),
        };
        let body = json!({
            "status": status,
            "object_id": found.map(|receipt| &receipt.object_id),
            "namespace": found.map(|_| &identity.namespace),
            "operation_id": found.map(|_| CAPTURE_OPERATION),
            "response_status": found.map(|_| 202),
            "response_sha256": found.map(|receipt| hex::encode(Sha256::digest(&receipt.body))),
        });
        Ok(json(200, &body))
    }
}
