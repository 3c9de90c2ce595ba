//! The gate's log. It holds hashes of arguments, never arguments.

use rusqlite::params;

use super::Tx;
use crate::api::{Decision, Error, ListDecisions, name_of};

const KEPT: u64 = 100_000;

impl Tx<'_> {
    pub fn log_decisions(&self, decisions: &[Decision]) -> Result<(), Error> {
        let mut newest = 0;
        for decision in decisions {
            let json = serde_json::to_string(decision).expect("a decision serialises");
            newest = self
                .insert("INSERT INTO decisions (outcome, decision) VALUES (?, ?)", [name_of(decision.outcome), json])?;
        }
        self.execute("DELETE FROM decisions WHERE id <= ?", [newest.saturating_sub(KEPT)]).map(drop)
    }

    pub fn decisions(&self, filter: &ListDecisions) -> Result<Vec<Decision>, Error> {
        let sql = "SELECT decision FROM decisions WHERE outcome = coalesce(?, outcome) ORDER BY id DESC LIMIT ?";
        let rows: Vec<String> = self.all(sql, params![filter.outcome.map(name_of), filter.limit], |row| row.get(0))?;
        Ok(rows.iter().filter_map(|json| serde_json::from_str(json).ok()).collect())
    }
}
