//! Finds the programs that hold KEMs which the lab is not linked with (`docs/external-kems.md`).
//! `kemtls-external` speaks to them.

use std::{
    env, fs,
    io::ErrorKind,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use kemtls_external::{Limits, Program};
use kemtls_util::duration::parse_duration;

use crate::{failure::usage, interrupt, view::letters};

pub(crate) const HOW_TO_GET: &str = "To get NewHope, ThreeBears and SIKE, run `cargo xtask \
    external-kems` in the source folder of kemtls.";
const TIMEOUT_VARIABLE: &str = "KEMTLS_LAB_PATIENCE";

/// A family of KEMs that `cargo xtask external-kems` installs.
struct Installable {
    family: &'static str,
    file: &'static str,
    /// What the names of its KEMs have in common. It serves only to explain an unknown name.
    part_of_name: &'static str,
}

const INSTALLABLE: [Installable; 3] = [
    Installable { family: "NewHope", file: "newhope", part_of_name: "newhope" },
    Installable { family: "ThreeBears", file: "threebears", part_of_name: "bear" },
    Installable { family: "SIKE", file: "sike", part_of_name: "sike" },
];

/// The program at `path`, under the lab's timeout.
pub(crate) fn program(path: &Path) -> Result<Program> {
    let timeout = timeout()?.unwrap_or(Limits::default().timeout);
    let timeout_setting = Some(TIMEOUT_VARIABLE);
    Program::new(path, Limits { timeout, timeout_setting, interrupted: interrupt::requested })
}

/// Whether a name that the user typed looks like that of a KEM which the chore installs.
pub(crate) fn looks_installable(name: &str) -> bool {
    INSTALLABLE.iter().any(|family| letters(name).contains(family.part_of_name))
}

/// The programs in the lab's folder, and the installable families that are not among them.
pub(crate) fn installed() -> Result<(Vec<Program>, Vec<&'static str>)> {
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
    let is_there = |one: &&Installable| paths.iter().any(|path| path.ends_with(one.file));
    let missing = INSTALLABLE.iter().filter(|one| !is_there(one)).map(|one| one.family).collect();
    Ok((paths.iter().map(|path| program(path)).collect::<Result<_>>()?, missing))
}

fn timeout() -> Result<Option<Duration>> {
    let Some(text) = env::var_os(TIMEOUT_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let time = text.to_str().and_then(|text| parse_duration(text, Duration::from_secs(1)).ok());
    let wrong =
        || usage(format!("{TIMEOUT_VARIABLE} is {text:?}, not a time above 0, such as 90s"));
    time.filter(|time| !time.is_zero()).map(Some).ok_or_else(wrong)
}

/// A relative home is ignored: what lies in the current folder must not be run unasked.
fn folder() -> Option<PathBuf> {
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let absolute = |name| path(name).filter(|path| path.is_absolute());
    let data =
        || absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")));
    path("KEMTLS_LAB_KEMS").or_else(|| Some(data()?.join("kemtls-lab/kems")))
}
