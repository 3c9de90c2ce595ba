use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Tells "nothing to do" from "no progress": it counts what is waiting, and knows when anything last finished.
#[derive(Default)]
pub struct Pulse(Mutex<Beat>);

#[derive(Default)]
struct Beat {
    waiting: usize,
    /// `None` while nothing waits.
    since: Option<Instant>,
}

/// One thing that waits. Dropping it is progress.
pub struct Waiting(Arc<Pulse>);

impl Pulse {
    /// `None` if `limit` things are waiting already.
    pub fn wait_within(self: &Arc<Self>, limit: usize) -> Option<Waiting> {
        let mut beat = self.0.lock();
        (beat.waiting < limit).then(|| {
            beat.waiting += 1;
            beat.since.get_or_insert_with(Instant::now);
            Waiting(self.clone())
        })
    }

    pub fn waiting(&self) -> usize {
        self.0.lock().waiting
    }

    /// How long something has waited with no progress.
    pub fn silence(&self, now: Instant) -> Duration {
        self.0.lock().since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let mut beat = self.0.0.lock();
        beat.waiting -= 1;
        beat.since = (beat.waiting > 0).then(Instant::now);
    }
}
