//! A lock between processes that change the same files.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{Access, Error, destination::Destination, system};

/// An exclusive lock, held until it is dropped. Its file exists only meanwhile, or after a kill.
///
/// A lock on the folder would need no file, but anybody who can read the folder could hold it.
#[derive(Debug)]
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Waits until no other process is updating `file`, so that the holder can read it, change
    /// the content and write it back without losing another's change.
    pub fn for_update(file: &Path) -> Result<Self, Error> {
        let Some(destination) = Destination::find(file, Access::Private)? else {
            return Err(Error::io("write", file, io::Error::other("it is not a regular file")));
        };
        Self::take(destination.sibling("update"), file)
    }

    /// Waits for the lock at `path`. Errors name `guarded`, unless the lock's file is at fault.
    pub fn take(path: PathBuf, guarded: &Path) -> Result<Self, Error> {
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
