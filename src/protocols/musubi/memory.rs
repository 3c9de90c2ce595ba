//! A memory on its way to the core. Its body is serialised once and never again: the core refuses a repeated key
//! whose bytes differ in any way.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::protocols::text::sha256_hex;

/// The core's limit on content, in UTF-8 bytes.
pub const MAX_CONTENT_BYTES: usize = 32_768;
/// Longer keys can be written, but their receipts cannot be looked up.
const MAX_KEY_BYTES: usize = 256;

/// The body of a capture. The fields are in the original plugin's order, so that its keys replay.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub namespace: String,
    pub content: String,
    pub importance: u8,
    pub tags: Vec<String>,
}

/// A memory with its idempotency key, as it is queued.
#[derive(Debug, Clone, PartialEq)]
pub struct Frozen {
    pub key: String,
    pub body: String,
}

impl Memory {
    pub fn freeze(mut self, key: &str) -> Frozen {
        let fits_a_header = key.len() <= MAX_KEY_BYTES && key.bytes().all(|byte| byte.is_ascii_graphic());
        let key = if fits_a_header { key.to_owned() } else { format!("sha256:{}", sha256_hex(&[key.as_bytes()])) };
        self.tags.push(delivery_tag(&key));
        Frozen { body: serde_json::to_string(&self).expect("strings and numbers serialise"), key }
    }
}

/// Marks the row that a delivery made or merged into, so that it can be found without a receipt.
pub fn delivery_tag(key: &str) -> String {
    format!("openclaw:idem-{key}")
}

pub fn episodic_namespace(presence: &str) -> String {
    format!("{presence}/episodic")
}

pub fn is_presence(text: &str) -> bool {
    static PRESENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\A[a-z0-9][a-z0-9_-]*/[a-z0-9][a-z0-9_-]*\z").expect("a valid pattern"));
    PRESENCE.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_no_header_could_carry_is_hashed() {
        let memory = Memory { namespace: "a/b/episodic".into(), content: "c".into(), importance: 5, tags: vec![] };
        for key in ["鍵", "a\r\nX-Evil: 1", &"k".repeat(257)] {
            let frozen = memory.clone().freeze(key);
            assert!(frozen.key.starts_with("sha256:") && frozen.key.len() == 71);
            assert!(frozen.body.contains(&delivery_tag(&frozen.key)));
        }
    }
}
