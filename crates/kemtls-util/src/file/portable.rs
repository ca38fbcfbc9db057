//! Stands in for `system.rs` where files have no Unix owners and modes.

use std::{
    fs::{File, Metadata},
    io,
    path::Path,
};

use super::Access;

pub(super) fn symlink(_: impl AsRef<Path>, _: impl AsRef<Path>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(super) fn create_new(path: &Path, _: Access) -> io::Result<File> {
    File::create_new(path)
}

pub(super) fn create_public_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir(path)
}

pub(super) fn open_lock(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

pub(super) fn is_at(_: &File, path: &Path) -> bool {
    path.exists()
}

pub(super) fn may_follow(_: &Path, _: &Metadata, _: &Path) -> bool {
    true
}

pub(super) fn inherit(_: &File, _: &Path, _: Access) -> io::Result<()> {
    Ok(())
}
