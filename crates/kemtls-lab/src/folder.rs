//! The output folder. Nothing in it that cannot be drawn again is replaced without `--force`.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use kemtls_util::file::{Access, AtomicFile, Overwrite};

use crate::{results, terminal};

/// Reports and charts carry this, and so are known as ours when they are drawn again.
pub(crate) const MARKER: &str = "<!-- Drawn by kemtls-lab, which may replace this file. -->";

pub(crate) struct Folder {
    path: PathBuf,
    force: bool,
    is_new: bool,
    holds_our_results: bool,
}

impl Folder {
    /// Makes the folder, or without `out` a new one named after the time.
    pub(crate) fn open(out: Option<&Path>, force: bool) -> Result<Self> {
        let path = out.map_or_else(named_after_the_time, Path::to_path_buf);
        let is_new = !path.exists();
        ensure!(is_new || path.is_dir(), "{} is not a folder", path.display());
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Self { path, force, is_new, holds_our_results: false })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Finds out before any work whether results can be stored.
    pub(crate) fn check_room_for_results(&self) -> Result<()> {
        self.results_file().map(drop)
    }

    pub(crate) fn write_results(&mut self, json: &str) -> Result<()> {
        self.results_file()?.commit(json.as_bytes())?;
        self.holds_our_results = true;
        Ok(())
    }

    /// Writes a file that follows from the results. If a file of the user's has its name, it
    /// gets a number.
    pub(crate) fn write_drawn(&self, stem: &str, extension: &str, text: &str) -> Result<PathBuf> {
        let wanted = self.path.join(format!("{stem}.{extension}"));
        let parent = wanted.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
        let (mut path, mut number) = (wanted.clone(), 1);
        while !(self.force || may_replace(&path, text)) {
            number += 1;
            path = self.path.join(format!("{stem}-{number}.{extension}"));
        }
        if path != wanted {
            let (kept, written) = (wanted.display(), path.display());
            terminal::note(format_args!("note: kept {kept}, which differs, and wrote {written}"));
        }
        AtomicFile::create(&path, Access::Public, Overwrite::Yes)?.commit(text.as_bytes())?;
        Ok(path)
    }

    fn results_file(&self) -> Result<AtomicFile> {
        let path = self.path.join(results::FILE_NAME);
        let replace = self.force || self.holds_our_results;
        ensure!(
            replace || path.symlink_metadata().is_err(),
            "{} exists; choose another --out, or replace it with --force",
            path.display()
        );
        if !self.holds_our_results
            && path.is_file()
            && let Ok(old) = results::read_json(&path)
        {
            results::refuse_newer(&old).with_context(|| format!("{} stays", path.display()))?;
        }
        let overwrite = if replace { Overwrite::Yes } else { Overwrite::No };
        Ok(AtomicFile::create(path, Access::Public, overwrite)?)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_new {
            // This fails, as it should, once anything has been written.
            let _ = fs::remove_dir(&self.path);
        }
    }
}

fn may_replace(path: &Path, new: &str) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return true };
    // On a line of its own at the top, where no name of a user's can put it.
    let is_ours = |old: &str| old.lines().take(2).any(|line| line == MARKER);
    metadata.is_file() && fs::read_to_string(path).is_ok_and(|old| old == new || is_ours(&old))
}

fn named_after_the_time() -> PathBuf {
    let time = kemtls_util::time::format_time(SystemTime::now()).replace(['-', ':', 'Z'], "");
    let name = format!("kemtls-lab-{}", time.replace('T', "-"));
    let mut numbered = (2..).map(|number| PathBuf::from(format!("{name}-{number}")));
    let first = PathBuf::from(&name);
    if first.exists() { numbered.find(|path| !path.exists()).unwrap_or(first) } else { first }
}
