//! The folder of programs that the lab runs without being told their paths.

use std::{env, fs, io::ErrorKind, os::unix::fs::PermissionsExt, path::PathBuf};

use anyhow::{Context, Result};

use super::Program;

pub(crate) const HOW_TO_GET: &str = "To get NewHope, ThreeBears and SIKE, run `cargo xtask \
    external-kems` in the source folder of kemtls.";

/// The families that the chore installs, each with its file.
const OURS: [(&str, &str); 3] =
    [("NewHope", "newhope"), ("ThreeBears", "threebears"), ("SIKE", "sike")];

/// The programs in the folder, and those of our families that are not among them.
pub(crate) fn known() -> Result<(Vec<Program>, Vec<&'static str>)> {
    let mut paths = Vec::new();
    if let Some(folder) = folder() {
        let listing = fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let entries = match listing {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other.with_context(|| format!("cannot list {}", folder.display()))?,
        };
        let is_program = |entry: &&fs::DirEntry| {
            let runs =
                |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
            !entry.file_name().as_encoded_bytes().starts_with(b".")
                && fs::metadata(entry.path()).is_ok_and(runs)
        };
        paths.extend(entries.iter().filter(is_program).map(fs::DirEntry::path));
    }
    paths.sort();
    let missing = OURS.iter().filter(|(_, file)| !paths.iter().any(|path| path.ends_with(file)));
    let missing = missing.map(|&(family, _)| family).collect();
    Ok((paths.iter().map(|path| Program::new(path)).collect::<Result<_>>()?, missing))
}

/// A relative home is ignored: what lies in the current folder must not be run unasked.
fn folder() -> Option<PathBuf> {
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let absolute = |name| path(name).filter(|path| path.is_absolute());
    let data =
        || absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")));
    path("KEMTLS_LAB_KEMS").or_else(|| Some(data()?.join("kemtls-lab/kems")))
}
