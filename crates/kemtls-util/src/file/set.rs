//! Replaces several files in one step, which a series of renames cannot do.
//!
//! 1. Beside each file go its new content, `.kemtls-HASH.new`, and a hard link to the old, `….old`.
//!    So a key never leaves its folder, and the files may be on different file systems.
//! 2. Beside the last goes a switch: a folder with links `old/N` and `new/N` to those, and a link
//!    `current`, to `old`.
//! 3. Each file's name becomes a link to `current/N`, which changes nothing for a reader.
//! 4. One rename turns `current` to `new`.
//! 5. Each name is settled: the file that it leads to is moved over it, and the other is removed.
//!
//! Killed at any point, the names hold all the old files or all the new ones. The next run that
//! writes one of them does step 5 for it first.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use tempfile::TempPath;

use super::{
    Access, Error, Lock, Overwrite,
    destination::{Destination, hidden_name},
    exists, folder_of, not_written, or_absent, rename, sync_name, system,
};

const OLD: &str = "old";
const NEW: &str = "new";
const CURRENT: &str = "current";
const SWITCH: &str = "switch";

/// Files that belong together, such as a key and its certificate, and are yet to be written. Each
/// is treated as an [`AtomicFile`](super::AtomicFile), but must be a regular file.
///
/// ```no_run
/// # use kemtls_util::file::{Access, FileSet, Overwrite};
/// let files = [("db.key".as_ref(), Access::Private), ("db.pem".as_ref(), Access::Public)];
/// FileSet::create(files, Overwrite::Yes)?.commit([b"a key", b"its certificate"])?;
/// # Ok::<(), kemtls_util::file::Error>(())
/// ```
#[derive(Debug)]
pub struct FileSet<const N: usize> {
    members: Vec<Destination>,
    /// Beside the last member.
    switch: PathBuf,
    overwrite: Overwrite,
}

impl<const N: usize> FileSet<N> {
    /// Clears up after a killed run, and checks that the files can be written. A public file
    /// should come last, since readers of the others pass through its folder for a moment.
    pub fn create(files: [(&Path, Access); N], overwrite: Overwrite) -> Result<Self, Error> {
        let set = Self::find(files, overwrite)?;
        set.begin()?;
        Ok(set)
    }

    /// Only clears up after a killed run. The names keep the content that they have.
    pub fn settle(files: [(&Path, Access); N]) -> Result<(), Error> {
        let set = Self::find(files, Overwrite::Yes)?;
        let has_leftover = |member: &Destination| {
            ["lock", OLD, NEW].into_iter().any(|ending| exists(&member.sibling(ending)))
                || is_switching(member)
        };
        match exists(&set.switch) || set.members.iter().any(has_leftover) {
            true => set.begin().map(drop),
            false => Ok(()),
        }
    }

    /// Writes all of the files durably, or none. Runs that share a file take turns.
    pub fn commit(self, contents: [&[u8]; N]) -> Result<(), Error> {
        self.commit_with(contents, || Ok(()))
    }

    /// Runs `last_step` once the new files are in force, and puts the old ones back if it fails.
    pub fn commit_with(
        self,
        contents: [&[u8]; N],
        last_step: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let _locks = self.begin()?;
        let replaced = self.replace(contents, last_step);
        replaced.and(self.clear_up("clear up, though the new files are in force"))
    }

    fn find(files: [(&Path, Access); N], overwrite: Overwrite) -> Result<Self, Error> {
        let mut members: Vec<Destination> = Vec::new();
        for (path, access) in files {
            let refuse = |why: String| Error::io("write", path, io::Error::other(why));
            let member = Destination::find(path, access)?
                .ok_or_else(|| refuse("it is not a regular file".into()))?;
            if let Some(twin) = members.iter().find(|other| other.path == member.path) {
                return Err(refuse(format!("it is the same file as {}", twin.named.display())));
            }
            members.push(member);
        }
        // It is named after all the members, so that a set with only some of them leaves it alone.
        let folder = members.last().map_or(Path::new("."), |last| folder_of(&last.path));
        let paths: PathBuf = members.iter().map(|one| relative(folder, &one.path)).collect();
        let switch = folder.join(hidden_name(paths.as_os_str().as_encoded_bytes(), SWITCH));
        Ok(Self { members, switch, overwrite })
    }

    fn begin(&self) -> Result<Vec<Lock>, Error> {
        // All runs lock in one order, so that none waits for another that waits for it.
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|member| &member.path);
        let locks = members.iter().map(|member| Lock::take(member.sibling("lock"), &member.named));
        let locks = locks.collect::<Result<_, _>>()?;
        self.clear_up("clear up after an earlier run")?;
        self.members.iter().try_for_each(|member| member.check_free(self.overwrite))?;
        Ok(locks)
    }

    fn replace(
        &self,
        contents: [&[u8]; N],
        last_step: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        for (member, content) in self.members.iter().zip(contents) {
            member.stage(&member.sibling(NEW), content)?;
        }
        let failed = |cause| Error::io("write", &self.switch, cause);
        match (N > 1).then(|| self.make_switch()) {
            Some(Ok(())) => {}
            Some(Err(cause)) if !is_unsupported(&cause) => return Err(failed(cause)),
            // One file needs no switch, and a file system without links allows nothing better.
            _ => return self.rename_in_turn().and_then(|()| last_step()),
        }
        for (number, member) in self.members.iter().enumerate() {
            let target = self.switch.join(CURRENT).join(number.to_string());
            let target = relative(folder_of(&member.path), &target);
            let linked = match self.overwrite {
                Overwrite::Yes => put_link(&target, &member.sibling("link"), &member.path),
                Overwrite::No => link(&target, &member.path),
            };
            linked.map_err(|cause| not_written(&member.named, cause))?;
        }
        self.turn_to(NEW).map_err(failed)?;
        last_step().or_else(|error| self.turn_to(OLD).map_err(failed).and(Err(error)))
    }

    fn make_switch(&self) -> io::Result<()> {
        for member in self.members.iter().filter(|member| exists(&member.path)) {
            fs::hard_link(&member.path, member.sibling(OLD))?;
            sync_name(&member.path);
        }
        system::create_public_folder(&self.switch)?;
        sync_name(&self.switch);
        for side in [OLD, NEW] {
            let folder = self.switch.join(side);
            system::create_public_folder(&folder)?;
            for (number, member) in self.members.iter().enumerate() {
                link(&relative(&folder, &member.sibling(side)), &folder.join(number.to_string()))?;
            }
        }
        self.turn_to(OLD)
    }

    fn turn_to(&self, side: &str) -> io::Result<()> {
        put_link(Path::new(side), &self.switch.join("link"), &self.switch.join(CURRENT))
    }

    fn rename_in_turn(&self) -> Result<(), Error> {
        self.members.iter().try_for_each(|member| {
            let staged = TempPath::try_from_path(member.sibling(NEW));
            let staged = staged.map_err(|cause| not_written(&member.named, cause))?;
            member.publish(staged, self.overwrite)
        })
    }

    fn clear_up(&self, action: &'static str) -> Result<(), Error> {
        for member in &self.members {
            settle(member).map_err(|cause| Error::io(action, &member.named, cause))?;
        }
        or_absent(fs::remove_dir_all(&self.switch))
            .map_err(|cause| Error::io(action, &self.switch, cause))
    }
}

/// Turns a member's name into a plain file with the content that it has, and removes the rest.
fn settle(member: &Destination) -> io::Result<()> {
    let [old, new, link] = [OLD, NEW, "link"].map(|ending| member.sibling(ending));
    if is_switching(member) {
        match member.path.canonicalize() {
            Ok(file) if file == new => rename(&new, &member.path)?,
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ if exists(&old) => rename(&old, &member.path)?,
            // There was no old file, and the new one never came into force.
            _ => fs::remove_file(&member.path).map(|()| sync_name(&member.path))?,
        }
    }
    [old, new, link].iter().try_for_each(|leftover| or_absent(fs::remove_file(leftover)))
}

/// Whether a run, at work or killed, has put its link in the place of this file.
pub(super) fn is_switching(file: &Destination) -> bool {
    file.path.read_link().is_ok_and(|target| leads_to_switch(&target))
}

pub(super) fn leads_to_switch(target: &Path) -> bool {
    let switch = target.iter().nth_back(2).and_then(|name| name.to_str()?.strip_prefix(".kemtls-"));
    switch.is_some_and(|name| name.ends_with(SWITCH))
}

/// Linux also says "not permitted" for what a file system lacks.
pub(super) fn is_unsupported(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::Unsupported | io::ErrorKind::PermissionDenied)
}

fn link(target: &Path, at: &Path) -> io::Result<()> {
    system::symlink(target, at).map(|()| sync_name(at))
}

/// A link cannot be made over an existing name, so it is made at `spare` and moved.
fn put_link(target: &Path, spare: &Path, at: &Path) -> io::Result<()> {
    system::symlink(target, spare)?;
    rename(spare, at)
}

/// The way from a folder to a path, both canonical. Such a link also works for a reader who sees
/// the folders elsewhere, as in a container.
fn relative(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use crate::file::{AtomicFile, kill};

    /// The key is behind a user's link, in a folder of its own.
    struct Pair(tempfile::TempDir);

    impl Pair {
        fn new([key, certificate]: [&str; 2]) -> Self {
            let pair = Self(tempfile::tempdir().unwrap());
            fs::create_dir(pair.path("private")).unwrap();
            system::symlink("private/key", pair.path("a.key")).unwrap();
            if !key.is_empty() {
                fs::write(pair.path("a.key"), key).unwrap();
                fs::write(pair.path("a.pem"), certificate).unwrap();
            }
            pair
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn set(&self) -> FileSet<2> {
            let [key, certificate] = ["a.key", "a.pem"].map(|name| self.path(name));
            let files = [(&*key, Access::Private), (&*certificate, Access::Public)];
            FileSet::create(files, Overwrite::Yes).unwrap()
        }

        fn killed_after(&self, changes: u32) -> bool {
            kill::after(changes, || self.set().commit(AFTER.map(str::as_bytes)).unwrap())
        }

        fn read(&self) -> [String; 2] {
            ["a.key", "a.pem"].map(|name| fs::read_to_string(self.path(name)).unwrap_or_default())
        }

        fn list(&self, folder: &str) -> Vec<String> {
            let names = fs::read_dir(self.path(folder)).unwrap().map(|it| it.unwrap().file_name());
            let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
            names.sort();
            names
        }
    }

    const BEFORE: [&str; 2] = ["old key", "old certificate"];
    const AFTER: [&str; 2] = ["new key", "new certificate"];

    #[test]
    fn killed_at_any_point_the_names_hold_a_pair_which_the_next_run_keeps_and_tidies() {
        for before in [["", ""], BEFORE] {
            let mut outcomes = Vec::new();
            for changes in 0.. {
                let pair = Pair::new(before);
                if !pair.killed_after(changes) {
                    break;
                }
                let seen = pair.read();
                assert!(seen == before || seen == AFTER, "{seen:?} after {changes} changes");
                outcomes.push(seen == AFTER);

                pair.set();
                assert_eq!(pair.read(), seen);
                let left = [pair.list(""), pair.list("private")].concat();
                match seen[0].is_empty() {
                    true => assert_eq!(left, ["a.key", "private"]),
                    false => assert_eq!(left, ["a.key", "a.pem", "private", "key"]),
                }
                assert!(!pair.path("a.pem").is_symlink() && !pair.path("private/key").is_symlink());
            }
            outcomes.dedup();
            assert_eq!(outcomes, [false, true]);
        }
    }

    #[test]
    fn writing_one_file_of_a_killed_pair_leaves_the_other_as_it_was() {
        for (number, name, access) in [(0, "a.key", Access::Private), (1, "a.pem", Access::Public)]
        {
            for changes in 0.. {
                let pair = Pair::new(BEFORE);
                if !pair.killed_after(changes) {
                    break;
                }
                let mut expected = pair.read();
                expected[number] = "third".into();
                let file = AtomicFile::create(pair.path(name), access, Overwrite::Yes).unwrap();
                file.commit(b"third").unwrap();
                assert_eq!(pair.read(), expected);
                pair.set();
                assert_eq!(pair.read(), expected);
            }
        }
    }

    #[test]
    fn a_lone_key_that_a_killed_run_left_is_cleared_by_the_next() {
        let pair = Pair::new(["", ""]);
        let key = || AtomicFile::create(pair.path("private/key"), Access::Private, Overwrite::No);
        assert!(kill::after(0, || key().unwrap().commit(b"lost").unwrap()));
        assert_eq!(pair.list("private").len(), 1);
        key().unwrap().commit(b"kept").unwrap();
        assert_eq!(pair.list("private"), ["key"]);
    }
}
