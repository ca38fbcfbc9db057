//! Files that appear whole or not at all.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Error, ErrorKind};

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Whoever the umask allows: mode 0644 at most.
    Public,
    /// The owner alone: mode 0600.
    Private,
}

/// Whether what is there already may be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overwrite {
    /// Fail with [`ErrorKind::Exists`].
    No,
    /// Replace it.
    Yes,
}

/// A file that is yet to be written. Dropping it leaves nothing behind.
///
/// ```no_run
/// # use kemtls_pki::{Access, AtomicFile, Overwrite};
/// AtomicFile::create("report.json", Access::Public, Overwrite::Yes)?.commit(b"{}\n")?;
/// # Ok::<(), kemtls_pki::Error>(())
/// ```
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    overwrite: Overwrite,
    target: Target,
}

#[derive(Debug)]
enum Target {
    Temporary(NamedTempFile),
    Stream(File),
}

impl AtomicFile {
    /// Checks that `path` can be written, so that a caller learns of trouble before doing work.
    ///
    /// A pipe or a device, such as `/dev/stdout`, is never replaced: public data is written to
    /// it, and private data refused. A file that is replaced keeps its owner and group where the
    /// system allows it, unless its folder can be written by more than its owner.
    pub fn create(
        path: impl AsRef<Path>,
        access: Access,
        overwrite: Overwrite,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let failed = |cause| Error::io("write", path, cause);
        let target = if is_special(path) {
            if access == Access::Private {
                return Err(failed(io::Error::other("it is not a regular file")));
            }
            Target::Stream(File::options().append(true).open(path).map_err(failed)?)
        } else if overwrite == Overwrite::No && path.symlink_metadata().is_ok() {
            return Err(ErrorKind::Exists.in_file(path));
        } else {
            let file = temporary(folder_of(path), access).map_err(failed)?;
            #[cfg(unix)]
            keep_owner(file.as_file(), path);
            Target::Temporary(file)
        };
        Ok(Self { path: path.into(), overwrite, target })
    }

    /// Writes `content`, makes it durable, and gives it its name.
    pub fn commit(self, content: &[u8]) -> Result<(), Error> {
        Self::commit_all([(self, content)])
    }

    /// Commits files that belong together. None gets its name before all are on disk, and if one
    /// then fails, those that replaced nothing are removed again.
    pub fn commit_all<'a>(files: impl IntoIterator<Item = (Self, &'a [u8])>) -> Result<(), Error> {
        let written = files.into_iter().map(|(file, content)| file.write(content));
        let mut created: Vec<PathBuf> = Vec::new();
        for file in written.collect::<Result<Vec<_>, _>>()? {
            let is_new = file.path.symlink_metadata().is_err();
            match file.publish() {
                Ok(path) => created.extend(is_new.then_some(path)),
                Err(error) => {
                    // The first error is the one to report.
                    created.iter().for_each(|path| drop(fs::remove_file(path)));
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn write(mut self, content: &[u8]) -> Result<Self, Error> {
        let written = match &mut self.target {
            Target::Temporary(file) => {
                file.as_file_mut().write_all(content).and_then(|()| file.as_file().sync_all())
            }
            Target::Stream(file) => file.write_all(content),
        };
        written.map_err(|cause| Error::io("write", &self.path, cause))?;
        Ok(self)
    }

    fn publish(self) -> Result<PathBuf, Error> {
        let Target::Temporary(file) = self.target else { return Ok(self.path) };
        let renamed = match self.overwrite {
            Overwrite::Yes => file.persist(&self.path),
            Overwrite::No => file.persist_noclobber(&self.path),
        };
        renamed.map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => ErrorKind::Exists.in_file(&self.path),
            _ => Error::io("write", &self.path, failure.error),
        })?;
        sync_name(&self.path);
        Ok(self.path)
    }
}

/// Makes a new name durable, where the system can open and sync a folder.
pub(crate) fn sync_name(path: &Path) {
    if let Ok(folder) = File::open(folder_of(path)) {
        let _ = folder.sync_all();
    }
}

/// A service must still be able to read a key that root has renewed. But in a shared folder anybody
/// could have put a file there, in order to be given the secret.
#[cfg(unix)]
fn keep_owner(new: &File, path: &Path) {
    use std::os::unix::fs::{MetadataExt, fchown};
    let is_shared = !folder_of(path).metadata().is_ok_and(|folder| folder.mode() & 0o022 == 0);
    if let Some(old) = path.symlink_metadata().ok().filter(|old| old.is_file() && !is_shared) {
        // Only root may give a file away.
        let _ = fchown(new, Some(old.uid()), Some(old.gid()));
    }
}

/// Anything but a regular file. `/dev/stdout` counts even while it leads to one, since a rename
/// would replace the system's link.
fn is_special(path: &Path) -> bool {
    let is_descriptor =
        ["/dev", "/dev/fd", "/proc/self/fd"].map(Path::new).contains(&folder_of(path));
    path.metadata().is_ok_and(|metadata| is_descriptor || !metadata.is_file())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn temporary(folder: &Path, access: Access) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        if access == Access::Private { 0o600 } else { 0o644 },
    );
    tempfile::Builder::new().prefix(".kemtls-").make_in(folder, |path| options.open(path))
}
