//! Where a path leads, and how a file there is made.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use super::{Access, Error, Overwrite, exists, folder_of, not_written, set, sync_name, system};
use crate::text;

/// Linux's limit.
const MAX_LINKS: usize = 40;

/// A regular file that is to be made or replaced.
#[derive(Debug)]
pub(super) struct Destination {
    /// The caller's name for it, which errors use.
    pub(super) named: PathBuf,
    /// Its absolute path, behind the user's links.
    pub(super) path: PathBuf,
    access: Access,
}

impl Destination {
    /// Follows `named` through its links, the last of which may dangle. Gives none if it leads to
    /// something that no rename may replace, such as a pipe or a device.
    pub(super) fn find(named: &Path, access: Access) -> Result<Option<Self>, Error> {
        let path = follow(named).map_err(|cause| Error::io("write", named, cause))?;
        Ok(path.map(|path| Self { named: named.into(), path, access }))
    }

    pub(super) fn check_free(&self, overwrite: Overwrite) -> Result<(), Error> {
        match overwrite == Overwrite::No && exists(&self.named) {
            true => Err(Error::Exists(self.named.clone())),
            false => Ok(()),
        }
    }

    /// A hidden name beside it, which every run derives alike.
    pub(super) fn sibling(&self, ending: &str) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default();
        self.path.with_file_name(hidden_name(name.as_encoded_bytes(), ending))
    }

    /// A file beside it under a random name.
    pub(super) fn temporary(&self) -> io::Result<NamedTempFile> {
        let create = |path: &Path| system::create_new(path, self.access);
        tempfile::Builder::new().prefix(".kemtls-").make_in(folder_of(&self.path), create)
    }

    /// Writes its successor to `path`, which must be beside it.
    pub(super) fn stage(&self, path: &Path, content: &[u8]) -> Result<(), Error> {
        let file = system::create_new(path, self.access);
        let written = file.and_then(|file| self.fill(&file, content));
        written.map(|()| sync_name(path)).map_err(|cause| Error::io("write", &self.named, cause))
    }

    pub(super) fn fill(&self, mut file: &File, content: &[u8]) -> io::Result<()> {
        system::inherit(file, &self.path, self.access)?;
        file.write_all(content)?;
        file.sync_all()
    }

    /// Gives a finished file its name.
    pub(super) fn publish(&self, file: TempPath, overwrite: Overwrite) -> Result<(), Error> {
        let renamed = match overwrite {
            Overwrite::Yes => file.persist(&self.path),
            Overwrite::No => file.persist_noclobber(&self.path),
        };
        renamed.map_err(|failure| not_written(&self.named, failure.error))?;
        sync_name(&self.path);
        Ok(())
    }
}

/// It holds a hash, since the name that it stands for may be as long as a name can be.
pub(super) fn hidden_name(of: &[u8], ending: &str) -> String {
    format!(".kemtls-{}.{ending}", text::hex(&Sha256::digest(of).0[..8]))
}

fn follow(named: &Path) -> io::Result<Option<PathBuf>> {
    let (mut next, mut links) = (named.to_owned(), Vec::new());
    let end = loop {
        // `Path` overlooks a final separator, which asks for a folder.
        let is_folder = next.to_string_lossy().ends_with(std::path::is_separator);
        let name = next.file_name().filter(|_| !is_folder).ok_or(io::ErrorKind::IsADirectory)?;
        let path = folder_of(&next).canonicalize()?.join(name);
        let found = match path.symlink_metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => break Some(path),
            found => found?,
        };
        if is_descriptor(&next) || !(found.is_file() || found.is_symlink()) {
            next = path;
            break None;
        }
        let target = match path.read_link() {
            Ok(target) if !set::leads_to_switch(&target) => target,
            _ => break Some(path),
        };
        if links.len() == MAX_LINKS {
            return Err(io::Error::other("its symbolic links lead round in a circle"));
        }
        next = folder_of(&path).join(target);
        links.push((path, found));
    };
    let last_folder = folder_of(end.as_ref().unwrap_or(&next));
    match links.iter().find(|(link, found)| !system::may_follow(link, found, last_folder)) {
        Some((link, _)) => Err(io::Error::other(format!(
            "the symbolic link {} is another user's, who could have planted it; remove it, or \
             give the path that it leads to",
            link.display()
        ))),
        None => Ok(end),
    }
}

/// `/dev/stdout` is a stream even while it leads to a regular file, which others hold open.
fn is_descriptor(path: &Path) -> bool {
    ["/dev", "/dev/fd", "/proc/self/fd"].map(Path::new).contains(&folder_of(path))
}
