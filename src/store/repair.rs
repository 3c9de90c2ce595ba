//! The operator's view of undelivered items.

use rusqlite::{Row, params};

use super::Tx;
use crate::api::{Error, ErrorCode, ItemState, ListQueue, QueuePage, QueuedItem, ShownItem};

const PAGE: usize = 500;
const COLUMNS: &str = "id, queue, key, state, failures, bytes, created_at, last_error";

impl Tx<'_> {
    pub fn list(&self, filter: &ListQueue) -> Result<QueuePage, Error> {
        let sql =
            format!("SELECT {COLUMNS} FROM outbox WHERE id > ? AND (state = 'blocked' OR NOT ?) ORDER BY id LIMIT ?");
        let mut items = self.all(&sql, params![filter.after.unwrap_or(0), filter.blocked_only, PAGE + 1], item)?;
        let more = items.len() > PAGE;
        items.truncate(PAGE);
        Ok(QueuePage { items, more })
    }

    pub fn show(&self, id: u64) -> Result<ShownItem, Error> {
        let sql = format!("SELECT {COLUMNS}, payload FROM outbox JOIN payloads USING (id) WHERE id = ?");
        let shown = self
            .first(&sql, [id.min(i64::MAX as u64)], |row| Ok(ShownItem { item: item(row)?, payload: row.get(8)? }))?;
        shown.ok_or_else(|| ErrorCode::NotFound.because(format!("no undelivered item has the id {id}")))
    }

    /// Releases one blocked item, or all, and says how many.
    pub fn retry(&mut self, id: Option<u64>) -> Result<u64, Error> {
        id.map(|id| self.blocked(id)).transpose()?;
        let sql = "SELECT id, queue, lane FROM outbox WHERE state = 'blocked' AND id = coalesce(?, id) ORDER BY id";
        let items: Vec<(u64, String, Option<String>)> = self.all(sql, [id], |row| row.try_into())?;
        for (id, queue, lane) in &items {
            self.execute(
                "UPDATE outbox SET state = ?, due_at = ?, failures = 0, strikes = 0, crashes = 0, failed_at = NULL
                 WHERE id = ?",
                params![self.state_on_joining(queue, lane.as_deref())?, self.now, id],
            )?;
            self.tally(queue).blocked -= 1;
            self.tally(queue).depth += 1;
        }
        Ok(items.len() as u64)
    }

    pub fn discard(&mut self, id: u64) -> Result<ShownItem, Error> {
        let shown = self.blocked(id)?;
        self.erase(&shown.item.queue, id)?;
        self.tally(&shown.item.queue).blocked -= 1;
        Ok(shown)
    }

    fn blocked(&self, id: u64) -> Result<ShownItem, Error> {
        let shown = self.show(id)?;
        match shown.item.state {
            ItemState::Blocked => Ok(shown),
            _ => Err(ErrorCode::Invalid.because(format!("item {id} is not blocked; it is still being delivered"))),
        }
    }
}

fn item(row: &Row) -> rusqlite::Result<QueuedItem> {
    let state = match row.get_ref(3)?.as_str()? {
        "waiting" => ItemState::Waiting,
        "ready" => ItemState::Ready,
        "sending" => ItemState::Sending,
        _ => ItemState::Blocked,
    };
    let (id, queue, key, _, failures, bytes, created_at_ms, last_error): (_, _, _, String, _, _, _, _) =
        row.try_into()?;
    Ok(QueuedItem { id, queue, key, state, failures, bytes, created_at_ms, last_error })
}
