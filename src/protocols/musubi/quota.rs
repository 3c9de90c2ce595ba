//! Follows one token's quotas from the core's rate-limit headers, so that a backlog waits rather than being refused.
//!
//! The core counts requests per bucket in a fixed window, which the first request opens. It reports what remains but
//! not when the window ends, so the end is taken to be one window after its first reply: never early.

use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);
/// How soon to look again when only requests under way stand between us and the quota.
const SETTLING: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bucket {
    /// Single captures, and archiving.
    Capture,
    Batch,
    /// Retrieval and receipt lookup.
    Default,
}

/// What a reply said about its bucket.
#[derive(Debug, Clone, Copy, Default)]
pub struct Meter {
    pub limit: Option<u32>,
    pub remaining: Option<u32>,
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Default)]
pub struct Quotas([Allowance; 3]);

#[derive(Debug, Default)]
struct Allowance {
    window: Option<Window>,
    under_way: u32,
}

#[derive(Debug, Clone, Copy)]
struct Window {
    first_seen: Instant,
    ends: Instant,
    /// What background work may still use.
    remaining: u32,
}

impl Quotas {
    /// Reserves one request for background work, or says how long to wait. Each reservation must be released.
    pub fn reserve(&mut self, bucket: Bucket, now: Instant) -> Result<(), Duration> {
        let allowance = &mut self.0[bucket as usize];
        allowance.window.take_if(|window| window.ends <= now);
        match allowance.window {
            Some(window) if window.remaining == 0 => Err(window.ends - now),
            Some(window) if window.remaining <= allowance.under_way => Err(SETTLING),
            _ => {
                allowance.under_way += 1;
                Ok(())
            }
        }
    }

    pub fn release(&mut self, bucket: Bucket) {
        self.0[bucket as usize].under_way -= 1;
    }

    /// Takes in the reply to a request that was sent at `sent`.
    pub fn observe(&mut self, bucket: Bucket, meter: Meter, sent: Instant, now: Instant) {
        let known = &mut self.0[bucket as usize].window;
        if let Some(wait) = meter.retry_after {
            *known = Some(Window { first_seen: now, ends: now + wait, remaining: 0 });
            return;
        }
        let Some(remaining) = meter.remaining else { return };
        let opened_a_window = meter.limit == remaining.checked_add(1);
        // A tenth is left for an agent's tools, so that a backlog never makes them fail.
        let spared = if bucket == Bucket::Batch { 0 } else { meter.limit.unwrap_or(0) / 10 };
        let remaining = remaining.saturating_sub(spared);
        match known {
            // Replies overtake each other, so within a window only the lowest count is news.
            Some(window) if window.ends > now && !(opened_a_window && sent > window.first_seen) => {
                window.remaining = window.remaining.min(remaining);
            }
            _ => *known = Some(Window { first_seen: now, ends: now + WINDOW, remaining }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Bucket::Capture;

    const SECOND: Duration = Duration::from_secs(1);

    fn left(remaining: u32) -> Meter {
        Meter { limit: Some(100), remaining: Some(remaining), retry_after: None }
    }

    #[test]
    fn a_spent_bucket_waits_for_its_window_and_no_other_does() {
        let (mut quotas, start) = (Quotas::default(), Instant::now());
        quotas.observe(Capture, left(99), start, start);
        quotas.observe(Capture, left(0), start, start + SECOND);
        quotas.observe(Capture, left(50), start, start + SECOND);
        assert_eq!(quotas.reserve(Capture, start + 10 * SECOND), Err(50 * SECOND));
        assert_eq!(quotas.reserve(Bucket::Default, start + 10 * SECOND), Ok(()));
        assert_eq!(quotas.reserve(Capture, start + WINDOW), Ok(()));
    }

    #[test]
    fn requests_under_way_count_against_what_remains() {
        let (mut quotas, now) = (Quotas::default(), Instant::now());
        quotas.observe(Capture, left(11), now, now);
        assert_eq!((quotas.reserve(Capture, now), quotas.reserve(Capture, now)), (Ok(()), Err(SETTLING)));
        quotas.release(Capture);
        assert_eq!(quotas.reserve(Capture, now), Ok(()));
    }

    #[test]
    fn a_window_that_reopens_early_is_noticed() {
        let (mut quotas, start) = (Quotas::default(), Instant::now());
        quotas.observe(Capture, left(1), start, start);
        quotas.observe(Capture, left(99), start + SECOND, start + SECOND);
        assert!((0..89).all(|_| quotas.reserve(Capture, start + SECOND).is_ok()));
    }

    #[test]
    fn retry_after_gives_the_exact_end() {
        let (mut quotas, now) = (Quotas::default(), Instant::now());
        quotas.observe(Capture, Meter { retry_after: Some(7 * SECOND), ..left(0) }, now, now);
        assert_eq!(quotas.reserve(Capture, now), Err(7 * SECOND));
        assert_eq!(quotas.reserve(Capture, now + 7 * SECOND), Ok(()));
    }
}
