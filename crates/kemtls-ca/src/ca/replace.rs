//! Puts a CA into a folder, all or nothing.
//!
//! Its six files change in one step, as a [`FileSet`]. The records of the CA before it cannot, so
//! they stay untouched until the new one is in force, and are set aside then. From start to end
//! the folder has a note with the new issuer's certificate. Whoever finds that note after a kill
//! can tell which CA is in force, and finishes the job before using the records.

use std::{fs, io, path::Path};

use kemtls_pki::{Chain, Error, ErrorKind};
use kemtls_util::file::{
    self, Access, FileSet, Lock, Overwrite, exists, rename, sync_folder, sync_name,
};
use kemtls_x509::certificate::Certificate;

use super::{
    folder::{self, FORMAT, INDEX, ISSUED, ISSUER, ISSUER_KEY, ROOT, ROOT_KEY, TRUST, VERSION},
    trust,
};

const NOTE: &str = ".kemtls-next-issuer.pem";
const LOCK: &str = ".kemtls-ca.lock";

/// `format` comes last, since it marks a folder as a CA's.
const FILES: [(&str, Access); 6] = [
    (ROOT_KEY, Access::Private),
    (ISSUER_KEY, Access::Private),
    (ROOT, Access::Public),
    (ISSUER, Access::Public),
    (TRUST, Access::Public),
    (FORMAT, Access::Public),
];

/// `keys` are the files of the root's key and the issuer's.
pub(super) fn write(
    folder: &Path,
    keys: [&[u8]; 2],
    [root, issuer]: [&Chain; 2],
    overwrite: Overwrite,
) -> Result<(), Error> {
    // A newer CA is never replaced, since it may keep files of which we know nothing.
    if let Err(error) = folder::check_format(folder)
        && matches!(error.kind(), ErrorKind::NewerCa { .. })
    {
        return Err(error);
    }
    create_private(folder).map_err(|cause| Error::io("create the folder", folder, cause))?;
    let _lock = lock(folder)?;
    if overwrite == Overwrite::No {
        let mut names = FILES.iter().rev().map(|(name, _)| *name).chain([ISSUED]);
        if let Some(name) = names.find(|name| exists(&folder.join(name))) {
            let taken = if name == FORMAT { folder.into() } else { folder.join(name) };
            return Err(ErrorKind::Exists.in_file(&taken));
        }
    }

    let files = with_files(folder, |files| FileSet::create(files, overwrite))?;
    let public =
        [root.to_pem(), issuer.to_pem(), trust::to_pem(root, issuer), format!("{VERSION}\n")];
    let [root_pem, issuer_pem, trust, format] = public.each_ref().map(String::as_bytes);
    let contents = [keys[0], keys[1], root_pem, issuer_pem, trust, format];
    // A CA that is saved over itself keeps its records.
    if folder::has_issuer(folder, &Certificate::parse(issuer.leaf())?).unwrap_or(false) {
        return Ok(files.commit(contents)?);
    }
    FileSet::create([(&folder.join(NOTE), Access::Public)], Overwrite::Yes)?
        .commit([issuer_pem])?;
    let replaced = files.commit_with(contents, || set_records_aside(folder));
    replaced.map_err(Error::from).and(finish(folder))
}

/// Waits for a replacement that is under way, or finishes a killed one. Says whether there was one.
pub(super) fn wait(folder: &Path) -> Result<bool, Error> {
    if !exists(&folder.join(NOTE)) {
        return Ok(false);
    }
    lock(folder).map(|_| true)
}

/// Waits until no other run is changing the CA's own files, and finishes what a killed one began.
pub(super) fn lock(folder: &Path) -> Result<Lock, Error> {
    let lock = Lock::take(folder.join(LOCK), folder)?;
    finish(folder).map(|()| lock)
}

fn finish(folder: &Path) -> Result<(), Error> {
    let note = folder.join(NOTE);
    if !exists(&note) {
        return Ok(());
    }
    with_files(folder, FileSet::settle)?;
    let read = |path: &Path| match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|cause| Error::io("read", path, cause)),
    };
    if read(&folder.join(ISSUER))? == read(&note)? {
        set_records_aside(folder)?;
        let index = folder.join(INDEX);
        let action = "empty the index, though the new CA is in force";
        empty(&index).map_err(|cause| Error::io(action, &index, cause))?;
        sync_name(&index);
    }
    fs::remove_file(&note).map_err(|cause| Error::io("remove", &note, cause))?;
    sync_name(&note);
    Ok(())
}

fn with_files<T>(folder: &Path, job: impl FnOnce([(&Path, Access); 6]) -> T) -> T {
    let files = FILES.map(|(name, access)| (folder.join(name), access));
    job(files.each_ref().map(|(path, access)| (path.as_path(), *access)))
}

/// The old CA's certificates must not pass for the new one's.
fn set_records_aside(folder: &Path) -> Result<(), file::Error> {
    let issued = folder.join(ISSUED);
    let mut names = (1..u32::MAX).map(|number| folder.join(format!("{}{number}", folder::ASIDE)));
    match names.find(|name| !exists(name)) {
        Some(free) if exists(&issued) => {
            rename(&issued, &free).map_err(|cause| file::Error::io("rename", &issued, cause))
        }
        _ => Ok(()),
    }
}

/// The folder itself stays, since it may belong to the user that a server runs as.
fn empty(index: &Path) -> io::Result<()> {
    fs::create_dir_all(index)?;
    for entry in fs::read_dir(index)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => fs::remove_dir_all(entry.path())?,
            false => fs::remove_file(entry.path())?,
        }
    }
    sync_folder(index);
    Ok(())
}

/// A folder that holds other files already keeps its mode, which is not ours to change.
fn create_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    sync_name(folder);
    #[cfg(unix)]
    if fs::read_dir(folder)?.next().is_none() {
        fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::time::{Duration, SystemTime};

    use kemtls_crypto::ALGORITHMS;

    use super::*;
    use crate::{Ca, Request};
    use kemtls_pki::{Identity, PrivateKey, Reason};
    use kemtls_util::file::kill;

    fn new_ca() -> Ca {
        let row = ALGORITHMS.signature("Ed25519").unwrap();
        Ca::new(row, row).unwrap()
    }

    fn revoked(ca: &Ca) -> Result<usize, Error> {
        ca.crl(&[], Duration::from_secs(60)).map(|crl| crl.len())
    }

    fn assert_whole_and_tidy(folder: &Path, ca: &Ca) {
        Identity::new(ca.root().clone(), PrivateKey::load(folder.join(ROOT_KEY)).unwrap()).unwrap();
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            assert!(!entry.path().is_symlink(), "{entry:?}");
            let is_hidden = entry.file_name().to_str().unwrap().starts_with('.');
            assert!(!is_hidden || !fs::read_to_string(entry.path()).unwrap().contains("KEY"));
        }
    }

    #[test]
    fn killed_at_any_point_it_leaves_the_old_ca_with_its_revocations_or_the_new_one_with_none() {
        let mut outcomes = Vec::new();
        for changes in 0.. {
            let (folder, new) = (tempfile::tempdir().unwrap(), new_ca());
            let old = new_ca().save(&folder, Overwrite::No).unwrap();
            let request = Request::new(&["a"], ALGORITHMS.key_algorithm("X25519").unwrap());
            let issued = old.issue(&request).unwrap();
            old.revoke(issued.chain().leaf(), Reason::KeyCompromise, SystemTime::now()).unwrap();
            if !kill::after(changes, || drop(new.save(&folder, Overwrite::Yes).unwrap())) {
                break;
            }
            // A server that had the old one open signs its whole list, or none.
            let by_old = revoked(&old).ok();
            let found = Ca::open(&folder).unwrap();
            let is_new = found.root() == new.root();
            let expected = if is_new { (None, 0, 0) } else { (Some(1), 1, 1) };
            assert_eq!((by_old, revoked(&found).unwrap(), found.list().unwrap().len()), expected);
            assert_eq!(folder.path().join("issued.old1").exists(), is_new);
            assert_whole_and_tidy(folder.path(), &found);
            outcomes.push(is_new);
        }
        outcomes.dedup();
        assert_eq!(outcomes, [false, true]);
    }

    #[test]
    fn a_killed_first_save_leaves_a_whole_ca_or_room_for_one() {
        for changes in 0.. {
            let (folder, first) = (tempfile::tempdir().unwrap(), new_ca());
            if !kill::after(changes, || drop(first.save(&folder, Overwrite::No).unwrap())) {
                break;
            }
            let second = new_ca().save(&folder, Overwrite::No);
            let found = Ca::open(&folder).unwrap();
            assert_eq!(found.root(), second.as_ref().unwrap_or(&first).root());
            assert_eq!(revoked(&found).unwrap(), 0);
            assert_whole_and_tidy(folder.path(), &found);
        }
    }
}
