//! Replaces a key and its certificate in one step, which no two renames can.
//!
//! For a moment both names become symbolic links through one more link, `current`, to copies of
//! the old files. One rename turns `current` to the new files. These are then moved over the
//! links, so that at rest both are plain files. Killed at any point, the two names hold a pair.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink},
    path::{Path, PathBuf},
};

use zeroize::Zeroizing;

use crate::Error;

pub(super) struct Pair {
    pub(super) key: PathBuf,
    pub(super) certificate: PathBuf,
    /// A folder beside them that exists only during a replacement.
    pub(super) stage: PathBuf,
}

/// Called between any two changes, so that a test can stop there.
type Checkpoint<'a> = &'a mut dyn FnMut() -> io::Result<()>;

impl Pair {
    /// Files that are replaced hand on their owner and mode.
    pub(super) fn replace(&self, key: &[u8], certificate: &[u8]) -> Result<(), Error> {
        let switched = self.switch([key, certificate], &mut || Ok(()));
        let settled = self.settle();
        switched.map_err(Error::file("replace", &self.certificate)).and(settled)
    }

    /// Turns the links into plain files, whether they lead to the old pair or the new.
    pub(super) fn settle(&self) -> Result<(), Error> {
        self.unlink(&mut || Ok(())).map_err(Error::file("clear up", &self.stage))
    }

    fn members(&self) -> [(&Path, &str, u32); 2] {
        [(&self.key, "key", 0o600), (&self.certificate, "pem", 0o644)]
    }

    fn switch(&self, contents: [&[u8]; 2], checkpoint: Checkpoint<'_>) -> io::Result<()> {
        let [old, new, current] = ["old", "new", "current"].map(|name| self.stage.join(name));
        for folder in [&self.stage, &old, &new] {
            fs::create_dir(folder)?;
            // Whoever may read a file must be able to reach it here too.
            fs::set_permissions(folder, PermissionsExt::from_mode(0o711))?;
        }
        for ((path, name, mode), content) in self.members().into_iter().zip(contents) {
            let before = if path.exists() { Some(path.metadata()?) } else { None };
            if before.is_some() {
                write(&old.join(name), &Zeroizing::new(fs::read(path)?), mode, before.as_ref())?;
            }
            write(&new.join(name), content, mode, before.as_ref())?;
            checkpoint()?;
        }
        self.put_link(Path::new("old"), &current)?;
        sync_folder_of(&self.stage)?;
        for (path, name, _) in self.members() {
            checkpoint()?;
            self.put_link(&self.link_target(name), path)?;
        }
        checkpoint()?;
        self.put_link(Path::new("new"), &current)
    }

    fn unlink(&self, checkpoint: Checkpoint<'_>) -> io::Result<()> {
        if !self.stage.exists() {
            return Ok(());
        }
        for (path, name, _) in self.members() {
            checkpoint()?;
            if !path.read_link().is_ok_and(|target| target == self.link_target(name)) {
                continue;
            }
            let file = self.stage.join("current").join(name);
            match file.try_exists()? {
                true => fs::rename(file, path)?,
                // There was no old file, and the new one never came into force.
                false => fs::remove_file(path)?,
            }
            sync_folder_of(path)?;
        }
        checkpoint()?;
        fs::remove_dir_all(&self.stage)
    }

    fn link_target(&self, name: &str) -> PathBuf {
        Path::new(self.stage.file_name().unwrap_or_default()).join("current").join(name)
    }

    fn put_link(&self, target: &Path, at: &Path) -> io::Result<()> {
        let link = self.stage.join("link");
        symlink(target, &link)?;
        fs::rename(link, at)?;
        sync_folder_of(at)
    }
}

fn write(path: &Path, content: &[u8], mode: u32, like: Option<&fs::Metadata>) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    // A server may read its key as another user or group. A key is never left open to all.
    if let Some(like) = like
        && fchown(&file, Some(like.uid()), Some(like.gid())).is_ok()
    {
        file.set_permissions(PermissionsExt::from_mode(like.mode() & (mode | 0o060)))?;
    }
    file.write_all(content)?;
    file.sync_all()?;
    sync_folder_of(path)
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair_in(folder: &Path) -> Pair {
        Pair {
            key: folder.join("a.key"),
            certificate: folder.join("a.pem"),
            stage: folder.join(".a.stage"),
        }
    }

    fn read(pair: &Pair) -> [String; 2] {
        [&pair.key, &pair.certificate].map(|path| fs::read_to_string(path).unwrap_or_default())
    }

    #[test]
    fn stopped_at_any_point_the_names_hold_a_pair_which_the_next_run_keeps() {
        for before in [["", ""], ["old key", "old certificate"]] {
            let after = ["new key", "new certificate"];
            let mut outcomes = Vec::new();
            for steps in 0.. {
                let folder = tempfile::tempdir().unwrap();
                let pair = pair_in(folder.path());
                if !before[0].is_empty() {
                    pair.replace(before[0].as_bytes(), before[1].as_bytes()).unwrap();
                }
                let mut left = 0..steps;
                let mut kill = || left.next().map(drop).ok_or(io::Error::other("killed"));
                let run = pair
                    .switch(after.map(str::as_bytes), &mut kill)
                    .and_then(|()| pair.unlink(&mut kill));
                let seen = read(&pair);
                assert!(seen == before || seen == after, "{seen:?} after {steps} steps");

                pair.settle().unwrap();
                assert_eq!(read(&pair), seen);
                let kinds = fs::read_dir(folder.path())
                    .unwrap()
                    .map(|entry| entry.unwrap().file_type().unwrap().is_file());
                assert_eq!(
                    kinds.collect::<Vec<_>>(),
                    vec![true; if seen[0].is_empty() { 0 } else { 2 }]
                );
                outcomes.push(seen == after);
                if run.is_ok() {
                    break;
                }
            }
            assert_eq!(outcomes, [[false; 5].as_slice(), &[true; 4]].concat());
        }
    }

    #[test]
    fn a_key_stays_open_to_its_group_but_not_to_all() {
        let folder = tempfile::tempdir().unwrap();
        let pair = pair_in(folder.path());
        let mode = || pair.key.metadata().unwrap().mode() & 0o777;
        pair.replace(b"1", b"1").unwrap();
        assert_eq!(mode(), 0o600);
        fs::set_permissions(&pair.key, PermissionsExt::from_mode(0o644)).unwrap();
        pair.replace(b"2", b"2").unwrap();
        assert_eq!(mode(), 0o640);
    }
}
