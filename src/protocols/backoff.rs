use std::time::Duration;

/// A delay that doubles up to a cap.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Backoff {
    pub first: Duration,
    pub cap: Duration,
}

impl Backoff {
    /// The wait after the `failures`th failure in a row. `luck`, in `0..1`, takes off up to half, so that things
    /// which failed together do not return together.
    pub fn delay(self, failures: u32, luck: f64) -> Duration {
        let doubled = self.first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.cap).mul_f64(1.0 - luck / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_cap_however_long_it_fails() {
        let backoff = Backoff { first: Duration::from_millis(10), cap: Duration::from_millis(50) };
        let delays = [1, 2, 3, 4, u32::MAX].map(|failures| backoff.delay(failures, 0.0).as_millis());
        assert_eq!(delays, [10, 20, 40, 50, 50]);
        assert_eq!(backoff.delay(9, 1.0), Duration::from_millis(25));
    }
}
