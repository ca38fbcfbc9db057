//! Atomic files.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

use std::fs;

use kemtls_util::file::{Access::*, AtomicFile, Error, FileSet, Lock, Overwrite};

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
fn a_file_that_appears_meanwhile_is_kept_and_gets_no_partner() {
    let folder = tempfile::tempdir().unwrap();
    let [key, chain] = ["a.key", "a.pem"].map(|name| folder.path().join(name));
    let files = FileSet::create([(&key, Private), (&chain, Public)], Overwrite::No).unwrap();
    fs::write(&chain, "theirs").unwrap();
    let error = files.commit([b"ours", b"ours"]).unwrap_err();
    assert!(matches!(error, Error::Exists(_)));
    assert_eq!((fs::read(&chain).unwrap(), count(&folder)), (b"theirs".into(), 1));
}

#[test]
fn runs_at_once_leave_the_pair_of_one() {
    let folder = tempfile::tempdir().unwrap();
    let [key, chain] = ["a.key", "a.pem"].map(|name| folder.path().join(name));
    let run = |content: [u8; 1]| {
        let files = FileSet::create([(&key, Private), (&chain, Public)], Overwrite::Yes);
        files.unwrap().commit([&content, &content]).unwrap();
    };
    for _ in 0..5 {
        std::thread::scope(|scope| (0..4).for_each(|n| drop(scope.spawn(move || run([n])))));
        assert_eq!((fs::read(&key).unwrap(), count(&folder)), (fs::read(&chain).unwrap(), 2));
    }
}

#[test]
fn updates_under_the_lock_lose_nothing_and_leave_no_file_behind() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("list");
    let append = |byte: u8| {
        let _lock = Lock::for_update(&path).unwrap();
        let content = [fs::read(&path).unwrap_or_default(), vec![byte]].concat();
        AtomicFile::create(&path, Private, Overwrite::Yes).unwrap().commit(&content).unwrap();
    };
    std::thread::scope(|scope| (0..8).for_each(|byte| drop(scope.spawn(move || append(byte)))));
    assert_eq!((fs::read(&path).unwrap().len(), count(&folder)), (8, 1));
}

#[cfg(unix)]
mod unix {
    use std::{
        os::unix::fs::{MetadataExt, PermissionsExt, chown, lchown, symlink},
        path::Path,
    };

    use kemtls_util::file::Access;

    use super::*;

    #[track_caller]
    fn assert_says(error: Error, words: &str) {
        assert!(error.to_string().contains(words), "{error}");
    }

    fn replace(path: &Path, access: Access) -> Result<(), Error> {
        AtomicFile::create(path, access, Overwrite::Yes)?.commit(b"new")
    }

    fn set_mode(path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    }

    fn mode(path: &Path) -> u32 {
        path.metadata().unwrap().mode() & 0o7777
    }

    #[test]
    fn links_are_followed_to_their_end_even_if_nothing_is_there_yet() {
        for access in [Public, Private] {
            let folder = tempfile::tempdir().unwrap();
            let [first, second, end] = ["a", "in/b", "in/c"].map(|name| folder.path().join(name));
            fs::create_dir(folder.path().join("in")).unwrap();
            symlink("in/b", &first).unwrap();
            symlink("c", &second).unwrap();
            let error = AtomicFile::create(&first, access, Overwrite::No).unwrap_err();
            assert!(matches!(error, Error::Exists(_)));
            for _ in 0..2 {
                replace(&first, access).unwrap();
                assert!(first.is_symlink() && second.is_symlink());
                assert_eq!(fs::read(&end).unwrap(), b"new");
                fs::write(&end, "old").unwrap();
            }
        }
    }

    #[test]
    fn a_circle_of_links_a_link_into_no_folder_and_a_pair_of_one_file_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let [circle, lost, key, chain] = ["a", "b", "c", "d"].map(|name| folder.path().join(name));
        for (target, link) in [("a", &circle), ("gone/b", &lost), ("d", &key)] {
            symlink(target, link).unwrap();
        }
        assert_says(replace(&circle, Public).unwrap_err(), "in a circle");
        assert_says(replace(&lost, Private).unwrap_err(), "No such file");
        let pair = FileSet::create([(&key, Private), (&chain, Public)], Overwrite::Yes);
        assert_says(pair.unwrap_err(), "the same file as");
        assert_eq!(count(&folder), 3);
    }

    #[test]
    fn a_replaced_file_keeps_its_mode_but_a_secret_is_never_open_to_all() {
        let folder = tempfile::tempdir().unwrap();
        let [key, chain] = ["a.key", "a.pem"].map(|name| folder.path().join(name));
        let write = || {
            let files = FileSet::create([(&key, Private), (&chain, Public)], Overwrite::Yes);
            files.unwrap().commit([b"new", b"new"]).unwrap();
        };
        write();
        assert_eq!(mode(&key), 0o600);
        for (before, of_key) in [(0o400, 0o400), (0o640, 0o640), (0o666, 0o660)] {
            [&key, &chain].iter().for_each(|path| set_mode(path, before));
            write();
            assert_eq!([mode(&key), mode(&chain)], [of_key, before]);
            replace(&chain, Public).unwrap();
            assert_eq!(mode(&chain), before);
        }
    }

    /// Without its ACL, this key's mode would open it to its group.
    #[cfg(target_os = "linux")]
    #[test]
    fn a_replaced_secret_keeps_its_acl() {
        use rustix::fs::{XattrFlags, getxattr, setxattr};
        const NAME: &str = "system.posix_acl_access";
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        replace(&path, Private).unwrap();
        // user::rw-, user:1:r--, group::---, mask::r--, other::---
        let entries = [(1, 6, !0), (2, 4, 1u32), (4, 0, !0), (0x10, 4, !0), (0x20, 0, !0)];
        let entries = entries.map(|(tag, bits, id)| [[tag, 0, bits, 0], id.to_le_bytes()].concat());
        let acl = [vec![2, 0, 0, 0], entries.concat()].concat();
        let read = || {
            let mut found = [0; 64];
            getxattr(&path, NAME, &mut found).map(|len| found[..len].to_vec())
        };
        // A file system without ACLs gives the same error before and after.
        let _ = setxattr(&path, NAME, &acl, XattrFlags::empty());
        let before = (read(), mode(&path));
        replace(&path, Private).unwrap();
        assert_eq!((read(), mode(&path)), before);
    }

    /// Only root can give the file away, and so only its run could fail.
    #[test]
    fn a_replaced_file_keeps_its_owner_unless_a_stranger_could_have_planted_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        let owner = || path.metadata().map(|file| (file.uid(), file.gid())).unwrap();
        fs::write(&path, "old").unwrap();
        let ours = owner();
        for (mode, access, is_kept) in [
            (0o755, Private, true),
            (0o775, Private, false),
            (0o775, Public, true),
            (0o1777, Private, false),
            (0o1777, Public, false),
        ] {
            let theirs = chown(&path, Some(1), Some(2)).map_or(ours, |()| (1, 2));
            set_mode(&folder, mode);
            replace(&path, access).unwrap();
            assert_eq!(owner(), if is_kept { theirs } else { ours }, "{mode:o} {access:?}");
        }
    }

    /// Only root can make another user's link. For others, this tests that their own is followed.
    #[test]
    fn another_users_link_is_followed_only_between_folders_of_theirs() {
        for (owns_start, owns_end) in [(false, false), (false, true), (true, false), (true, true)] {
            let [start, end] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let (link, target) = (start.path().join("link"), end.path().join("file"));
            fs::write(&target, "old").unwrap();
            symlink(&target, &link).unwrap();
            set_mode(&start, if owns_start { 0o755 } else { 0o1777 });
            let is_theirs = lchown(&link, Some(1), None).is_ok();
            for (folder, _) in [(&start, owns_start), (&end, owns_end)].iter().filter(|it| it.1) {
                let _ = chown(folder, Some(1), None);
            }
            for access in [Public, Private] {
                if is_theirs && !(owns_start && owns_end) {
                    assert_says(replace(&link, access).unwrap_err(), "is another user's");
                    assert_eq!(fs::read(&target).unwrap(), b"old");
                } else {
                    replace(&link, access).unwrap();
                    assert_eq!(fs::read(&target).unwrap(), b"new");
                }
            }
        }
    }

    #[test]
    fn a_device_takes_public_data_and_no_secret() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("null");
        symlink("/dev/null", &link).unwrap();
        replace(&link, Public).unwrap();
        assert_says(replace(&link, Private).unwrap_err(), "not a regular file");
        assert!(link.is_symlink());
    }
}
