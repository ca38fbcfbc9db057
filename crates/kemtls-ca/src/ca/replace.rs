//! Changes a CA's own files, all or nothing: those that belong together change as a [`FileSet`].
//!
//! The records of a CA that is replaced cannot be part of that step, so they stay untouched until
//! the new one is in force, and are set aside then. From start to end the folder has a note with
//! the new issuer's certificate. Whoever finds that note after a kill can tell which CA is in
//! force, and finishes the job before using the records.

use std::{fs, io, path::Path};

use kemtls_pki::{Crl, Error, ErrorKind};
use kemtls_util::file::{
    self, Access, FileSet, Lock, Overwrite, exists, rename, sync_folder, sync_name,
};

use super::{
    folder::{
        self, FORMAT, INDEX, ISSUED, ISSUER, ISSUER_KEY, NEXT_KEY, PLAIN_VERSION, REQUEST, ROOT,
        ROOT_KEY, ROOT_LIST, TRUST, VERSION,
    },
    former,
    issuers::{Issuers, is_same_ca, read_chain},
    trust,
};

const NOTE: &str = ".kemtls-next-issuer.pem";
const LOCK: &str = ".kemtls-ca.lock";

/// The files of each change. `format` comes last, since it marks a folder as a CA's.
const NEW_CA: [&str; 6] = [ROOT_KEY, ISSUER_KEY, ROOT, ISSUER, TRUST, FORMAT];
const NEW_ISSUER: [&str; 5] = [ISSUER_KEY, ROOT, ISSUER, TRUST, FORMAT];
const NEW_ROOT_LIST: [&str; 3] = [ROOT_LIST, TRUST, FORMAT];
const FIRST_REQUEST: [&str; 3] = [ISSUER_KEY, REQUEST, FORMAT];
const NEXT_REQUEST: [&str; 2] = [NEXT_KEY, REQUEST];

/// Puts a new CA into the folder. `keys` are the files of the root's key and the issuer's.
pub(super) fn write(
    folder: &Path,
    keys: [&[u8]; 2],
    issuers: &Issuers,
    overwrite: Overwrite,
) -> Result<(), Error> {
    let _lock = create(folder)?;
    if overwrite == Overwrite::No {
        check_free(folder, NEW_CA.into_iter().rev().chain([ISSUED]))?;
    }
    let is_saved_again =
        read_chain(&folder.join(ISSUER)).is_ok_and(|it| is_same_ca(&it, &issuers.current));
    let is_plain = issuers.path()?.iter().all(|ca| ca.extensions.name_constraints.is_none())
        && !(is_saved_again && exists(&folder.join(ROOT_LIST)));
    let files = with_files(folder, NEW_CA, |files| FileSet::create(files, overwrite))?;
    let public = public_files(folder, issuers, if is_plain { PLAIN_VERSION } else { VERSION });
    let [root_pem, issuer_pem, trust, format] = public.each_ref().map(String::as_bytes);
    let contents = [keys[0], keys[1], root_pem, issuer_pem, trust, format];
    // A CA that is saved over itself keeps its records.
    if is_saved_again {
        return Ok(files.commit(contents)?);
    }
    FileSet::create([(&folder.join(NOTE), Access::Public)], Overwrite::Yes)?
        .commit([issuer_pem])?;
    let replaced = files.commit_with(contents, || set_records_aside(folder));
    replaced.map_err(Error::from).and(finish(folder))
}

/// Puts `issuers.current` in force. This and the next three are for a run that holds the lock.
pub(super) fn write_issuer(folder: &Path, key: &[u8], issuers: &Issuers) -> Result<(), Error> {
    if !exists(&folder.join(FORMAT)) {
        create_index(folder)?;
    }
    let public = public_files(folder, issuers, VERSION);
    let [root, issuer, trust, format] = public.each_ref().map(String::as_bytes);
    commit(folder, NEW_ISSUER, [key, root, issuer, trust, format])
}

pub(super) fn write_root_list(folder: &Path, issuers: &Issuers) -> Result<(), Error> {
    let list: String = issuers.root_list.iter().map(Crl::to_pem).collect();
    let [_, _, trust, format] = public_files(folder, issuers, VERSION);
    commit(folder, NEW_ROOT_LIST, [&list, &trust, &format].map(String::as_bytes))?;
    Ok(file::copy_access(&folder.join(ISSUER), &folder.join(ROOT_LIST), Access::Public)?)
}

pub(super) fn write_first_request(
    folder: &Path,
    key: &[u8],
    request: &str,
    overwrite: Overwrite,
) -> Result<(), Error> {
    check_free(folder, [ISSUED])?;
    if overwrite == Overwrite::No {
        check_free(folder, FIRST_REQUEST)?;
    }
    create_index(folder)?;
    commit(folder, FIRST_REQUEST, [key, request.as_bytes(), format!("{VERSION}\n").as_bytes()])
}

pub(super) fn write_next_request(folder: &Path, key: &[u8], request: &str) -> Result<(), Error> {
    commit(folder, NEXT_REQUEST, [key, request.as_bytes()])
}

/// Fails if a first import, with the key in `key_file`, would overwrite files that are not a CA's.
pub(super) fn check_room_for_import(folder: &Path, key_file: &Path) -> Result<(), Error> {
    let is_own_key = key_file.canonicalize().ok() == folder.join(ISSUER_KEY).canonicalize().ok();
    let names = NEW_ISSUER.into_iter().filter(|&name| name != ISSUER_KEY || !is_own_key);
    match check_free(folder, names.chain([ISSUED])) {
        Err(taken) if !exists(&folder.join(FORMAT)) => {
            let problem = "the import would replace this file; give it a new folder";
            Err(ErrorKind::InvalidRequest(problem).in_file(taken.path().unwrap_or(folder)))
        }
        _ => Ok(()),
    }
}

/// Makes the folder if need be, and locks it.
pub(super) fn create(folder: &Path) -> Result<Lock, Error> {
    // A newer CA is never replaced, since it may keep files of which we know nothing.
    if let Err(error) = folder::check_format(folder)
        && matches!(error.kind(), ErrorKind::NewerCa { .. })
    {
        return Err(error);
    }
    create_private(folder).map_err(|cause| Error::io("create the folder", folder, cause))?;
    lock(folder)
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
    finish(folder)?;
    with_files(folder, NEW_ISSUER, FileSet::settle)?;
    with_files(folder, NEW_ROOT_LIST, FileSet::settle)?;
    with_files(folder, FIRST_REQUEST, FileSet::settle)?;
    with_files(folder, NEXT_REQUEST, FileSet::settle)?;
    Ok(lock)
}

fn finish(folder: &Path) -> Result<(), Error> {
    let note = folder.join(NOTE);
    if !exists(&note) {
        return Ok(());
    }
    with_files(folder, NEW_CA, FileSet::settle)?;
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
        let others = [ROOT_LIST, NEXT_KEY, REQUEST].map(|name| folder.join(name));
        former::files(folder)?.iter().chain(&others).try_for_each(|file| former::remove(file))?;
    }
    former::remove(&note)
}

/// The contents of `root.pem`, `issuer.pem`, `trust.pem` and `format`.
fn public_files(folder: &Path, issuers: &Issuers, version: u64) -> [String; 4] {
    let trust = trust::to_pem(folder, issuers);
    [issuers.root.to_pem(), issuers.current.to_pem(), trust, format!("{version}\n")]
}

fn commit<const N: usize>(
    folder: &Path,
    names: [&str; N],
    contents: [&[u8]; N],
) -> Result<(), Error> {
    Ok(with_files(folder, names, |files| FileSet::create(files, Overwrite::Yes))?
        .commit(contents)?)
}

fn with_files<T, const N: usize>(
    folder: &Path,
    names: [&str; N],
    job: impl FnOnce([(&Path, Access); N]) -> T,
) -> T {
    let access = |name: &str| if name.ends_with(".key") { Access::Private } else { Access::Public };
    let files = names.map(|name| (folder.join(name), access(name)));
    job(files.each_ref().map(|(path, access)| (path.as_path(), *access)))
}

/// A `format` file is reported as the folder itself.
fn check_free<'a>(folder: &Path, names: impl IntoIterator<Item = &'a str>) -> Result<(), Error> {
    match names.into_iter().find(|name| exists(&folder.join(name))) {
        Some(FORMAT) => Err(ErrorKind::Exists.in_file(folder)),
        Some(name) => Err(ErrorKind::Exists.in_file(&folder.join(name))),
        None => Ok(()),
    }
}

fn create_index(folder: &Path) -> Result<(), Error> {
    let index = folder.join(INDEX);
    fs::create_dir_all(&index).map_err(|cause| Error::io("create the folder", &index, cause))?;
    sync_name(&index);
    Ok(())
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
