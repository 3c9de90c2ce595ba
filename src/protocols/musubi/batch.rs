//! The batch route's decisions, and the notes that an attempt leaves for the next.

use std::time::Duration;

use crate::clock::Millis;
use crate::protocols::delivery::Load;

pub const IMPORTED_NOTE: &str = "imported";
const BATCH_PREFIX: &str = "openclaw:batch-";
const ACCEPTED_PREFIX: &str = "accepted:";

/// How far an item in doubt is known to have got.
#[derive(Debug, PartialEq)]
pub enum Progress<'a> {
    /// It may have been sent alone.
    Sent,
    /// The original plugin may have sent it, so there may be no receipt to look up.
    Imported,
    /// It may have been sent in the batch with this tag.
    Batched { tag: &'a str, sent_at: Millis },
    /// The core gave it this id, and it has yet to be read back.
    Accepted(&'a str),
}

impl<'a> Progress<'a> {
    pub fn from_note(note: Option<&'a str>) -> Self {
        let Some(note) = note else { return Self::Sent };
        if note == IMPORTED_NOTE {
            return Self::Imported;
        }
        let batched = || {
            let sent_at = note.strip_prefix(BATCH_PREFIX)?.split_once('-')?.0.parse().ok()?;
            Some(Self::Batched { tag: note, sent_at })
        };
        note.strip_prefix(ACCEPTED_PREFIX).map(Self::Accepted).or_else(batched).unwrap_or(Self::Sent)
    }
}

pub fn accepted_note(object_id: &str) -> String {
    format!("{ACCEPTED_PREFIX}{object_id}")
}

/// A batch's tag, which is also its note.
pub fn batch_tag(now: Millis, nonce: u64) -> String {
    format!("{BATCH_PREFIX}{now}-{nonce:x}")
}

/// The core embeds a batch's items one by one, so a batch is sized to take a third of the request timeout.
#[derive(Debug, Clone, Copy)]
pub struct BatchSize(pub usize);

impl BatchSize {
    pub const FIRST: Self = Self(10);

    pub fn after(self, items: usize, took: Duration, timeout: Duration) -> Self {
        let fits = (timeout / 3).div_duration_f64(took) * items as f64;
        Self((fits as usize).min(self.0 * 4).clamp(1, Load::MOST_ITEMS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_read_back() {
        let tag = batch_tag(1234, 255);
        assert_eq!(Progress::from_note(Some(&tag)), Progress::Batched { tag: &tag, sent_at: 1234 });
        assert_eq!(Progress::from_note(Some(&accepted_note("id"))), Progress::Accepted("id"));
        assert_eq!(Progress::from_note(None), Progress::Sent);
    }

    #[test]
    fn a_batch_grows_while_it_is_quick_and_shrinks_when_it_is_slow() {
        let timeout = Duration::from_secs(30);
        let after = |size, took_ms| BatchSize(size).after(size, Duration::from_millis(took_ms), timeout).0;
        assert_eq!([after(10, 100), after(40, 0), after(100, 20_000), after(2, 30_000)], [40, 100, 50, 1]);
    }
}
