//! Wall-clock time, in the form that is stored and reported.

use std::time::{Duration, SystemTime};

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

pub fn now() -> Millis {
    millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
