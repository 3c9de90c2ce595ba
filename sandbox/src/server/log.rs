//! The record of what a stand-in was asked.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use super::Request;
use crate::lock;

/// One request, logged as soon as its body has arrived.
#[derive(Clone, Debug)]
pub struct Seen {
    pub route: String,
    pub token: Option<String>,
    /// The `Idempotency-Key` header.
    pub key: Option<String>,
    /// 0 if there is no reply yet, or none was sent.
    pub status: u16,
    pub at: Instant,
}

#[derive(Default)]
pub(crate) struct Log(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    seen: Vec<Seen>,
    per_route: BTreeMap<&'static str, usize>,
    /// Entry numbers run on across a clear, so a late reply cannot mark a newer request.
    cleared: usize,
}

impl Log {
    pub(super) fn record(&self, route: &'static str, request: &Request) -> usize {
        let mut entries = lock(&self.0);
        *entries.per_route.entry(route).or_default() += 1;
        entries.seen.push(Seen {
            route: route.to_owned(),
            token: request.bearer().map(str::to_owned),
            key: request.header("idempotency-key"),
            status: 0,
            at: Instant::now(),
        });
        entries.cleared + entries.seen.len() - 1
    }

    pub(super) fn answered(&self, entry: usize, status: u16) {
        let mut entries = lock(&self.0);
        if let Some(index) = entry.checked_sub(entries.cleared) {
            entries.seen[index].status = status;
        }
    }

    pub fn requests(&self) -> Vec<Seen> {
        lock(&self.0).seen.clone()
    }

    pub fn counts(&self) -> BTreeMap<&'static str, usize> {
        lock(&self.0).per_route.clone()
    }

    pub fn clear(&self) {
        let mut entries = lock(&self.0);
        *entries = Entries { cleared: entries.cleared + entries.seen.len(), ..Entries::default() };
    }
}
