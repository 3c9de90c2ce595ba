//! The one connection, and group commit.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::jobs::{Job, Store};
use super::lock::open_private;
use super::shield::Shield;
use super::{Gauge, schema};
use crate::api::{Error, ErrorCode};
use crate::clock::{self, Millis};
use crate::config::settings::Settings;

/// Outside readers never hold up a commit in WAL mode, so this only covers their moments of recovery.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Writer {
    // Dropped first: while it stands, closing cannot fold the log into the database.
    shield: Shield,
    db: Connection,
    store: Store,
    quota: u64,
    poison_after: u32,
    /// Content was deleted, and the log still has its bytes.
    needs_scrub: bool,
}

/// The transaction as a job sees it.
pub struct Tx<'a> {
    db: &'a Connection,
    pub now: Millis,
    pub(super) quota: u64,
    touched: BTreeSet<String>,
    pub(super) erased: bool,
}

impl Writer {
    pub fn open(path: &Path, store: Store, settings: &Settings) -> Result<Self, Error> {
        let io = |error: std::io::Error| ErrorCode::Storage.because(error.to_string());
        // The log and its index take their permissions from this file.
        open_private(path).map_err(io)?;
        let mut db = Connection::open(path)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_prepared_statement_cache_capacity(64);
        // Until the file is known to be ours to write, even closing it must change nothing.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        schema::check(&db)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4096;",
        )?;
        schema::migrate(&mut db)?;
        let queues: Vec<String> =
            db.prepare("SELECT name FROM queues")?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let writer = Self {
            shield: Shield::raise(path).map_err(io)?,
            db,
            store,
            quota: settings.store.quota.as_u64(),
            poison_after: settings.supervision.poison_after.get(),
            // An earlier process may have died before its scrub.
            needs_scrub: true,
        };
        writer.publish(queues.into_iter().chain(writer.store.gauges().into_iter().map(|(queue, _)| queue)))?;
        writer.store.admit();
        Ok(writer)
    }

    /// Runs what has queued in one transaction, syncs it, and then replies. Says whether anything was written.
    ///
    /// A job's panic is passed on, after its batch is put back for the next writer. `before_job` runs under the same
    /// protection.
    pub fn commit_batch(&mut self, before_job: impl Fn()) -> Result<bool, Error> {
        let mut batch = self.store.take_batch();
        let changes = self.db.total_changes();
        let mut tx = Tx { db: &self.db, now: clock::now(), quota: self.quota, touched: BTreeSet::new(), erased: false };
        let mut running = 0;
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            tx.execute("BEGIN", [])?;
            for job in &mut batch {
                before_job();
                tx.run(job)?;
                running += 1;
            }
            tx.execute("COMMIT", [])
        }));
        let Tx { touched, erased, .. } = tx;
        if !self.db.is_autocommit() {
            let _ = self.db.execute_batch("ROLLBACK");
        }
        let commit = match attempt {
            Ok(commit) => commit.and_then(|_| self.confirm()),
            Err(panic) => {
                self.blame(&mut batch, running);
                self.store.put_back(batch);
                resume_unwind(panic)
            }
        };
        self.needs_scrub |= erased;
        let published = self.publish(touched);
        batch.into_iter().for_each(|job| job.work.reply(commit.clone()));
        commit.and(published).map(|()| self.db.total_changes() != changes)
    }

    /// Whether someone deleted a file that this writer has open. It must then be opened anew.
    pub fn lost_its_files(&self) -> bool {
        self.shield.log_is_gone() || self.shield.database_is_gone()
    }

    pub fn needs_scrub(&self) -> bool {
        self.needs_scrub
    }

    /// Overwrites deleted content in the database and empties the log. An outside reader can put this off.
    pub fn scrub(&mut self) -> Result<(), Error> {
        self.db.busy_timeout(Duration::ZERO)?;
        let folded = self.fold_log();
        self.db.busy_timeout(BUSY_TIMEOUT)?;
        self.needs_scrub = !folded?;
        Ok(())
    }

    fn fold_log(&self) -> rusqlite::Result<bool> {
        self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0).map(|busy: bool| !busy))
    }

    /// A commit to a deleted file succeeds, and is gone with the process.
    fn confirm(&self) -> Result<(), Error> {
        if self.shield.database_is_gone() || self.shield.log_is_gone() && !self.fold_log()? {
            return Err(ErrorCode::Storage.because("the store's files were deleted while it was open"));
        }
        Ok(())
    }

    fn blame(&self, batch: &mut Vec<Job>, culprit: usize) {
        let Some(job) = batch.get_mut(culprit) else { return };
        job.crashes += 1;
        if job.crashes >= self.poison_after {
            batch.remove(culprit).work.reply(Err(ErrorCode::Poison.because("this write keeps crashing the store")));
        }
    }

    fn publish(&self, queues: impl IntoIterator<Item = String>) -> Result<(), Error> {
        for queue in queues {
            let gauge = Gauge::read(&self.db, &queue)?;
            self.store.publish(queue, gauge);
        }
        Ok(())
    }
}

impl Tx<'_> {
    /// An error here is the batch's. The job's own error is its own, unless it took the transaction with it.
    fn run(&mut self, job: &mut Job) -> Result<(), Error> {
        self.execute("SAVEPOINT job", [])?;
        if let Err(error) = job.work.run(self) {
            if self.db.is_autocommit() {
                return Err(error);
            }
            self.execute("ROLLBACK TO job", [])?;
        }
        self.execute("RELEASE job", []).map(drop)
    }

    /// Has the queue's gauge published after the commit.
    pub(super) fn touch(&mut self, queue: &str) {
        if !self.touched.contains(queue) {
            self.touched.insert(queue.to_owned());
        }
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize, Error> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn insert(&self, sql: &str, params: impl Params) -> Result<u64, Error> {
        self.execute(sql, params)?;
        Ok(self.db.last_insert_rowid() as u64)
    }

    pub(super) fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Error> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }
}

#[cfg(test)]
mod tests {
    use crate::api::registry::NewItem;
    use crate::config::settings::Settings;
    use crate::store::{Store, Writer};

    /// SQLite moves rows between pages as their neighbours go, and some releases (3.53 is one) can leave an old copy behind.
    #[test]
    fn no_copy_is_left_when_items_go_out_of_order_between_others_that_stay() {
        for seed in 0..8 {
            let (dir, store) = (tempfile::tempdir().unwrap(), Store::default());
            let path = dir.path().join("store.sqlite");
            let mut writer = Writer::open(&path, store.clone(), &Settings::default()).unwrap();
            drop(store.run(move |tx| {
                let (mut random, mut leaving) = (fastrand::Rng::with_seed(seed), Vec::new());
                for id in 1..=2000 {
                    let word = if id % 10 == 0 { "staying " } else { "leaving " };
                    let most = random.choice([8, 60, 200, 900]).unwrap();
                    let payload = word.repeat(random.usize(1..most));
                    tx.enqueue(&NewItem { queue: "q".into(), key: id.to_string(), lane: None, payload })?;
                    leaving.extend(Some(id).filter(|id| id % 10 != 0));
                }
                while !leaving.is_empty() {
                    tx.erase(leaving.remove(random.usize(..leaving.len().min(32))))?;
                }
                Ok(())
            }));
            writer.commit_batch(|| ()).and_then(|_| writer.scrub()).unwrap();
            let file = std::fs::read(&path).unwrap();
            let holds = |word| regex::bytes::Regex::new(word).unwrap().is_match(&file);
            assert!(holds("staying") && !holds("leaving"), "seed {seed}");
        }
    }
}
