//! Atomic files.

use std::fs;

use kemtls_pki::{Access::*, AtomicFile, ErrorKind, Overwrite};

fn count(folder: &tempfile::TempDir) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn a_file_appears_only_when_it_is_committed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    drop(AtomicFile::create(&path, Public, Overwrite::No).unwrap());
    assert_eq!(count(&folder), 0);
    let file = AtomicFile::create(&path, Public, Overwrite::No).unwrap();
    assert!(!path.exists());
    file.commit(b"whole").unwrap();
    assert_eq!((fs::read(&path).unwrap(), count(&folder)), (b"whole".into(), 1));
}

#[test]
fn a_file_that_appears_meanwhile_is_kept_and_its_partner_withdrawn() {
    let folder = tempfile::tempdir().unwrap();
    let [key, chain] = ["a.key", "a.pem"].map(|name| folder.path().join(name));
    let files = [&key, &chain].map(|path| AtomicFile::create(path, Public, Overwrite::No).unwrap());
    fs::write(&chain, "theirs").unwrap();
    let error = AtomicFile::commit_all(files.map(|file| (file, &b"ours"[..]))).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Exists));
    assert_eq!((fs::read(&chain).unwrap(), count(&folder)), (b"theirs".into(), 1));
}

#[cfg(unix)]
#[test]
fn a_secret_replaces_a_link_and_does_not_follow_it() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, elsewhere] = ["link", "elsewhere"].map(|name| folder.path().join(name));
    symlink(&elsewhere, &link).unwrap();
    assert!(AtomicFile::create(&link, Private, Overwrite::No).is_err());
    AtomicFile::create(&link, Private, Overwrite::Yes).unwrap().commit(b"secret").unwrap();
    assert!(!elsewhere.exists());
    assert_eq!(link.symlink_metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

/// Only root can give the file away, and so only its run could fail.
#[cfg(unix)]
#[test]
fn a_replaced_secret_keeps_its_owner_except_in_a_shared_folder() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("key");
    let owner = || path.metadata().map(|file| (file.uid(), file.gid())).unwrap();
    fs::write(&path, "old").unwrap();
    let ours = owner();
    let theirs = chown(&path, Some(1), Some(2)).map_or(ours, |()| (1, 2));
    for (mode, expected) in [(0o755, theirs), (0o1777, ours)] {
        fs::set_permissions(&folder, PermissionsExt::from_mode(mode)).unwrap();
        AtomicFile::create(&path, Private, Overwrite::Yes).unwrap().commit(b"new").unwrap();
        assert_eq!((owner(), path.metadata().unwrap().mode() & 0o777), (expected, 0o600));
    }
}

#[cfg(unix)]
#[test]
fn a_device_takes_public_data_and_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("null");
    std::os::unix::fs::symlink("/dev/null", &link).unwrap();
    AtomicFile::create(&link, Public, Overwrite::Yes).unwrap().commit(b"report").unwrap();
    assert!(AtomicFile::create(&link, Private, Overwrite::Yes).is_err());
    assert!(link.is_symlink());
}
