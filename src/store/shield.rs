//! Keeps the write-ahead log safe from whatever else runs in this process.
//!
//! SQLite marks a database as in use with POSIX locks, and a process loses those whenever any of its code closes the
//! file: a backup plugin, an agent's `read` tool, Node's own SQLite. The next reader then believes that it is alone,
//! and deletes or resets the log under us, acknowledged commits included. So we take the same two "in use" locks
//! again as open-file-description locks, which no other `close` drops and which bind this process too.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The bytes of the database that readers share. Whoever would delete the log must first hold them alone.
const READERS: (i64, i64) = (0x4000_0002, 510);
/// The byte of the log's index that every live connection shares. Whoever finds it free resets the index.
const DEAD_MAN_SWITCH: (i64, i64) = (128, 1);

pub struct Shield {
    database: File,
    log: File,
    _index: File,
}

impl Shield {
    /// The database must be open and in WAL mode.
    pub fn raise(database: &Path) -> io::Result<Self> {
        let open = |suffix: &str| {
            let mut path = database.as_os_str().to_owned();
            path.push(suffix);
            File::open(path)
        };
        let (database, index) = (share(open("")?, READERS)?, share(open("-shm")?, DEAD_MAN_SWITCH)?);
        Ok(Self { database, log: open("-wal")?, _index: index })
    }

    /// Locks do not stop `rm`.
    pub fn log_is_gone(&self) -> bool {
        is_unlinked(&self.log)
    }

    pub fn database_is_gone(&self) -> bool {
        is_unlinked(&self.database)
    }
}

pub fn is_unlinked(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
}

#[expect(unsafe_code, reason = "std has no byte-range locks")]
fn share(file: File, (start, length): (i64, i64)) -> io::Result<File> {
    let lock = libc::flock {
        l_type: libc::F_RDLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: start,
        l_len: length,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and `F_OFD_SETLK` only reads the `flock`, which outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(file),
    }
}
