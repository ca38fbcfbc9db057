//! Owners, modes and links on Unix, and whose files are not to be trusted.

pub(super) use std::os::unix::fs::symlink;
use std::{
    fs::{File, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    path::Path,
};

use rustix::fs::OFlags;

use super::{Access, folder_of};

const STICKY: u32 = 0o1000;
const WRITABLE_BY_OTHERS: u32 = 0o022;

pub(super) fn create_new(path: &Path, access: Access) -> io::Result<File> {
    let mode = if access == Access::Private { 0o600 } else { 0o644 };
    File::options().write(true).create_new(true).mode(mode).open(path)
}

/// Makes a folder through which anybody can reach a file, whatever the umask.
pub(super) fn create_public_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir(path)?;
    let flags = OFlags::NOFOLLOW | OFlags::DIRECTORY;
    let folder = File::options().read(true).custom_flags(flags.bits() as i32).open(path)?;
    folder.set_permissions(Permissions::from_mode(0o755))
}

pub(super) fn open_lock(path: &Path) -> io::Result<File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let mut options = File::options();
    options.write(true).create(true).mode(0o600).custom_flags(flags.bits() as i32);
    let file = options.open(path)?;
    match is_planted(&file.metadata()?, &folder_of(path).metadata()?, Access::Public) {
        true => Err(io::Error::other("it is another user's")),
        false => Ok(file),
    }
}

pub(super) fn is_at(file: &File, path: &Path) -> bool {
    let id = |found: io::Result<Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
    id(file.metadata()) == id(path.symlink_metadata())
}

/// Another user's link must not turn our write against a file that they cannot write themselves,
/// nor fetch a secret out of a shared folder. So they must own the folders at both of its ends.
pub(super) fn may_follow(link: &Path, found: &Metadata, last_folder: &Path) -> bool {
    let is_theirs = |folder: &Path| folder.metadata().is_ok_and(|it| it.uid() == found.uid());
    is_ours_or_roots(found) || (is_theirs(folder_of(link)) && is_theirs(last_folder))
}

/// Gives a new file the owner, group and permissions of the one at `path`, if there is one: a
/// service must still be able to read a key that root has renewed.
pub(super) fn inherit(new: &File, path: &Path, access: Access) -> io::Result<()> {
    let Some(old) = path.symlink_metadata().ok().filter(Metadata::is_file) else { return Ok(()) };
    if is_planted(&old, &folder_of(path).metadata()?, access) {
        return Ok(());
    }
    // Only root may give a file away, and others only to a group of theirs.
    let has_group = fchown(new, Some(old.uid()), Some(old.gid()))
        .or_else(|_| fchown(new, None, Some(old.gid())))
        .is_ok();
    let has_acl = has_group && copy_acl(new, path).is_ok();
    let kept = match access {
        Access::Public => 0o777,
        Access::Private if has_acl => 0o770,
        // The group's bits would open the key to people whom the old file kept out.
        Access::Private => 0o700,
    };
    let mode = old.mode() & kept;
    match new.set_permissions(Permissions::from_mode(mode)) {
        // Some file systems, such as FAT, have one mode for all files.
        Err(cause) if super::set::is_unsupported(&cause) => Ok(()),
        outcome => outcome,
    }
}

/// Whether a stranger could have put the file there in order to own what replaces it. That gains
/// them a secret in any shared folder, and in a sticky one also the right to alter a public file.
fn is_planted(file: &Metadata, folder: &Metadata, access: Access) -> bool {
    let is_strangers = !is_ours_or_roots(file) && file.uid() != folder.uid();
    let would_gain = access == Access::Private || folder.mode() & STICKY != 0;
    is_strangers && would_gain && folder.mode() & WRITABLE_BY_OTHERS != 0
}

fn is_ours_or_roots(file: &Metadata) -> bool {
    [0, rustix::process::geteuid().as_raw()].contains(&file.uid())
}

/// With an ACL, the group's bits of a mode are its mask, and mean something else without it.
#[cfg(target_os = "linux")]
fn copy_acl(new: &File, old: &Path) -> io::Result<()> {
    use rustix::{fs, io::Errno};
    const NAME: &str = "system.posix_acl_access";
    const MAX_LEN: usize = 64 << 10;
    let mut acl = vec![0; MAX_LEN];
    let copied = match fs::lgetxattr(old, NAME, &mut acl[..]) {
        Ok(len) => {
            // The last entry is for all others. Its permissions stay empty until the mode is set,
            // or somebody could open the file meanwhile, and read the key once it is written.
            acl.truncate(len);
            if let Some([_, _, permissions, ..]) = acl.last_chunk_mut::<8>() {
                *permissions = 0;
            }
            fs::fsetxattr(new, NAME, &acl, fs::XattrFlags::empty())
        }
        // The new file may have got one from its folder.
        Err(Errno::NODATA) => fs::fremovexattr(new, NAME),
        Err(cause) => Err(cause),
    };
    match copied {
        Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
        copied => Ok(copied?),
    }
}

#[cfg(not(target_os = "linux"))]
fn copy_acl(_: &File, _: &Path) -> io::Result<()> {
    Ok(())
}
