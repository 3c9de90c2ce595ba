//! Rate limits: one fixed window per bearer string and bucket, opened by its first request.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::server::{Response, set_header};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Bucket {
    pub name: &'static str,
    limit: u32,
}

impl Bucket {
    pub const CAPTURE: Self = Self { name: "capture", limit: 100 };
    pub const BATCH: Self = Self { name: "batch-write", limit: 50 };
    pub const THOUGHT: Self = Self { name: "thought", limit: 100 };
    pub const DEFAULT: Self = Self { name: "default", limit: 200 };

    pub fn for_operator(self) -> Self {
        Self { limit: self.limit * 10, ..self }
    }

    pub fn exhausted(self, retry_after: u32) -> Usage {
        Usage { bucket: self, remaining: 0, retry_after: Some(retry_after) }
    }
}

/// Where one request left its window.
pub(super) struct Usage {
    pub bucket: Bucket,
    remaining: u32,
    /// Set if the request is over the limit.
    pub retry_after: Option<u32>,
}

impl Usage {
    pub fn stamp(&self, response: &mut Response) {
        set_header(response, "x-ratelimit-limit", self.bucket.limit);
        set_header(response, "x-ratelimit-remaining", self.remaining);
        if let Some(seconds) = self.retry_after {
            set_header(response, "retry-after", seconds);
        }
    }
}

struct Window {
    opened: Instant,
    spent: u32,
}

#[derive(Default)]
pub(super) struct Quotas(HashMap<(String, Bucket), Window>);

impl Quotas {
    pub fn spend(&mut self, bearer: &str, bucket: Bucket, length: Duration) -> Usage {
        let now = Instant::now();
        let window = self.0.entry((bearer.to_owned(), bucket)).or_insert(Window { opened: now, spent: 0 });
        if now - window.opened >= length {
            *window = Window { opened: now, spent: 0 };
        }
        if window.spent == bucket.limit {
            // The core rounds down, so a client that waits exactly this long can be refused once more.
            let left = length - (now - window.opened);
            return bucket.exhausted((left.as_secs() as u32).max(1));
        }
        window.spent += 1;
        Usage { bucket, remaining: bucket.limit - window.spent, retry_after: None }
    }
}
