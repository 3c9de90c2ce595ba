//! The restart policy, as a pure decision.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::config::settings::Supervision;
use crate::protocols::backoff::Backoff;

#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub backoff: Duration,
    pub spent: bool,
}

#[derive(Default)]
pub struct Budget {
    recent: VecDeque<Instant>,
    /// The budget was spent and no life has lasted since, so one more crash spends it again.
    on_probation: bool,
}

impl Budget {
    /// Charges the crash of a life that began at `born`.
    pub fn charge(&mut self, policy: &Supervision, born: Instant, now: Instant) -> Verdict {
        self.recent.retain(|&crash| now - crash < policy.crash_window);
        self.recent.push_back(now);
        let crashes = self.recent.len() as u32;
        if crashes > policy.crash_budget.get() {
            self.recent.pop_front();
        }
        self.on_probation &= now - born < policy.crash_window;
        self.on_probation |= crashes > policy.crash_budget.get();
        let backoff = Backoff { first: policy.backoff_first, cap: policy.backoff_cap };
        Verdict { backoff: backoff.delay(crashes, 0.0), spent: self.on_probation }
    }
}
