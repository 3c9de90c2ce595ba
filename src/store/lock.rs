//! Gives the state dir one owner at a time. SQLite's own locks cannot: they do not tell two copies of the addon in
//! one process apart.

use std::fs::{DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use parking_lot::Mutex;

use super::shield::is_unlinked;
use crate::config::paths::Paths;

/// Held until dropped, or until the process dies.
pub struct StateLock {
    paths: Paths,
    file: Mutex<File>,
}

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("it is in use by process {0}")]
    Taken(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl StateLock {
    /// Creates the state dir if need be, and makes it private.
    pub fn acquire(paths: &Paths) -> Result<Self, LockError> {
        Ok(Self { paths: paths.clone(), file: Mutex::new(lock(paths)?) })
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// Takes the lock anew if someone has deleted its file, since a lock on that binds nobody.
    pub fn renew(&self) -> Result<(), LockError> {
        let mut file = self.file.lock();
        if is_unlinked(&file) {
            *file = lock(&self.paths)?;
        }
        Ok(())
    }
}

impl Drop for StateLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that the host has just forked shares the descriptor.
        let _ = self.file.get_mut().unlock();
    }
}

fn lock(paths: &Paths) -> Result<File, LockError> {
    DirBuilder::new().recursive(true).mode(0o700).create(paths.dir())?;
    std::fs::set_permissions(paths.dir(), Permissions::from_mode(0o700))?;
    let mut file = open_private(&paths.lock())?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Err(LockError::Taken(io::read_to_string(file)?)),
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    // The pid only improves a message, and a full disk must not keep us from starting.
    let _ = file.set_len(0).and_then(|()| write!(file, "{}", std::process::id()));
    Ok(file)
}

pub(super) fn open_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}
