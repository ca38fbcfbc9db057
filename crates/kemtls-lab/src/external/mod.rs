//! KEMs in other processes, measured by the protocol of `docs/external-kems.md`.

mod description;
#[cfg(all(target_os = "linux", any(test, fuzzing)))]
pub(crate) mod fuzzing;
mod installed;
mod process;
mod session;

use std::{
    fmt,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use self::process::Process;
pub(crate) use self::{
    description::Description,
    installed::{HOW_TO_GET, known},
    session::{Op, Session},
};

/// A file that is said to speak the protocol. Nothing that it prints is trusted but its times.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Program(PathBuf);

impl Program {
    /// A bare name is a file in the current folder, as any other path that a user gives.
    pub(crate) fn new(path: &Path) -> Result<Self> {
        Ok(Self(path::absolute(path).with_context(|| format!("{path:?} is not a path"))?))
    }

    pub(crate) fn kems(&self) -> Result<Vec<Description>> {
        Ok(self.start().with_context(|| self.to_string())?.1)
    }

    /// Checks a KEM's sizes and a round trip. The session must stay on this thread, with whose
    /// end its process ends.
    pub(crate) fn open(&self, kem: &Description) -> Result<Session> {
        Session::open(self, kem).with_context(|| self.to_string())
    }

    fn start(&self) -> Result<(Process, Vec<Description>)> {
        let mut process = Process::start(&self.0)?;
        let kems = description::greeting(&mut process)?;
        Ok((process, kems))
    }

    fn start_for(&self, kem: &Description) -> Result<Process> {
        let (process, kems) = self.start()?;
        ensure!(kems.contains(kem), "it no longer offers this KEM as it first did");
        Ok(process)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

/// The start of something that a program printed, safe to show.
fn quoted(text: &str) -> String {
    const SHOWN: usize = 200;
    let start: String = text.chars().take(SHOWN).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

/// Digits alone, which `parse` does not insist on.
fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}
