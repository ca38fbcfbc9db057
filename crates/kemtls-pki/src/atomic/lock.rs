//! Turns for runs that change the same files.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::system;
use crate::Error;

/// A locked file that exists only during its holder's turn, or after a kill.
///
/// A lock on the folder would need no file, but anybody who can read the folder could hold it.
pub(crate) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Waits for the lock at `path`. Errors name `guarded`, unless the lock's file is at fault.
    pub(crate) fn take(path: PathBuf, guarded: &Path) -> Result<Self, Error> {
        loop {
            let file = system::open_lock(&path).map_err(|cause| match super::exists(&path) {
                true => Error::io("use this lock file", &path, cause),
                false => Error::io("write", guarded, cause),
            })?;
            // Where the file system has no locks, runs cannot take turns, but one alone still works.
            let is_locked = file.lock().is_ok();
            // The holder before us removed the file, and the next may have made another.
            if !is_locked || system::is_at(&file, &path) {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // The next run takes over a file that stays.
        let _ = fs::remove_file(&self.path);
    }
}
