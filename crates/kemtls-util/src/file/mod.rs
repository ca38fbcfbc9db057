//! Reading files within a limit, and writing them so that they appear whole or not at all, alone
//! ([`AtomicFile`]) or together ([`FileSet`]).

mod destination;
mod error;
pub mod kill;
mod lock;
mod read;
mod set;
#[cfg_attr(not(unix), path = "portable.rs")]
mod system;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use self::destination::Destination;
pub use self::{error::Error, lock::Lock, read::read, set::FileSet};

/// Who may read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A new file is for whoever the umask allows: mode 0644 at most.
    Public,
    /// A new file has mode 0600. One that is replaced stays open to its group, but never to all.
    Private,
}

/// Whether what is there already may be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overwrite {
    /// Fail, and leave it as it is.
    No,
    /// Replace it.
    Yes,
}

/// A file that is yet to be written. Nothing of it is on disk before it is committed.
///
/// ```no_run
/// # use kemtls_util::file::{Access, AtomicFile, Overwrite};
/// AtomicFile::create("report.json", Access::Public, Overwrite::Yes)?.commit(b"{}\n")?;
/// # Ok::<(), kemtls_util::file::Error>(())
/// ```
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    overwrite: Overwrite,
    target: Target,
}

#[derive(Debug)]
enum Target {
    /// The many writers of a cache or of a CA's records need no lock.
    Public(Destination),
    /// A set of one, whose lock lets the next run remove a secret that a killed one left.
    Locked(FileSet<1>),
    Stream(File),
}

impl AtomicFile {
    /// Checks that `path` can be written, so that a caller learns of trouble before doing work.
    ///
    /// A symbolic link is followed, and the file that is replaced hands on its owner, group and
    /// mode, unless another user could have planted either. A pipe or a device, such as
    /// `/dev/stdout`, is never replaced: public data is written to it, and private data refused.
    pub fn create(
        path: impl AsRef<Path>,
        access: Access,
        overwrite: Overwrite,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let failed = |cause| Error::io("write", path, cause);
        let target = match (access, Destination::find(path, access)?) {
            (Access::Public, None) => {
                Target::Stream(File::options().append(true).open(path).map_err(failed)?)
            }
            (Access::Public, Some(destination)) if !set::is_switching(&destination) => {
                destination.check_free(overwrite)?;
                destination.temporary().map_err(failed)?;
                Target::Public(destination)
            }
            _ => Target::Locked(FileSet::create([(path, access)], overwrite)?),
        };
        Ok(Self { path: path.into(), overwrite, target })
    }

    /// Writes `content`, makes it durable, and gives it its name.
    pub fn commit(self, content: &[u8]) -> Result<(), Error> {
        let failed = |cause| Error::io("write", &self.path, cause);
        match self.target {
            Target::Public(destination) => {
                let temporary = destination.temporary().map_err(failed)?;
                destination.fill(temporary.as_file(), content).map_err(failed)?;
                destination.publish(temporary.into_temp_path(), self.overwrite)
            }
            Target::Locked(set) => set.commit([content]),
            Target::Stream(mut file) => file.write_all(content).map_err(failed),
        }
    }
}

/// Gives a new file the owner, group and permissions of `model`, as if it had replaced that one.
pub fn copy_access(model: &Path, file: &Path, access: Access) -> Result<(), Error> {
    let copied =
        model.canonicalize().and_then(|model| system::inherit(&File::open(file)?, &model, access));
    copied.map_err(|cause| Error::io("set the permissions of", file, cause))
}

/// Makes a new name durable.
pub fn sync_name(path: &Path) {
    sync_folder(folder_of(path));
}

/// Makes a folder's entries durable, where the system can open and sync it.
pub fn sync_folder(folder: &Path) {
    kill::point();
    if let Ok(folder) = File::open(folder) {
        let _ = folder.sync_all();
    }
}

/// Renames durably.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to).map(|()| sync_name(to))
}

/// The paths of a folder's entries, in order.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let paths = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(|cause| Error::io("list", folder, cause))?;
    paths.sort();
    Ok(paths)
}

/// Whether the name is taken, be it by a link that leads nowhere.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// A removal has done its job if there was nothing to remove.
fn or_absent(removed: io::Result<()>) -> io::Result<()> {
    match removed {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Names the file that could not be made, or is there already.
fn not_written(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::AlreadyExists => Error::Exists(path.into()),
        _ => Error::io("write", path, cause),
    }
}
