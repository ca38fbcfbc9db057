//! Times KEMs that run in other programs, by the protocol of `docs/external-kems.md`.
//!
//! `kemtls-lab` and the benchmark of HQC and BIKE share this client. A program times its own calls,
//! so neither the pipes nor the hexadecimal count towards its figures. Those times are trusted.
//! Everything else that it prints is checked.

mod child;
mod description;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod process;
mod session;
mod text;

use std::{
    fmt,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use self::process::Process;
pub use self::{
    child::child_command,
    description::Description,
    process::Limits,
    session::{Op, Session},
};

/// An executable file that is said to speak the protocol.
#[derive(Clone, Debug)]
pub struct Program {
    path: PathBuf,
    limits: Limits,
}

impl Program {
    /// A bare name is a file in the current folder: `PATH` is never searched.
    pub fn new(path: &Path, limits: Limits) -> Result<Self> {
        let path = path::absolute(path).with_context(|| format!("{path:?} is not a path"))?;
        Ok(Self { path, limits })
    }

    /// The program's file, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Starts the program, and gives the KEMs that its greeting offers.
    pub fn kems(&self) -> Result<Vec<Description>> {
        Ok(self.start().with_context(|| self.to_string())?.1)
    }

    /// Checks a KEM's sizes and a round trip, and keeps a process ready to time it. On Linux that
    /// process ends with the calling thread, so the session must stay on it.
    pub fn open(&self, kem: &Description) -> Result<Session> {
        Session::open(self.to_string(), kem, || self.start_for(kem))
            .with_context(|| self.to_string())
    }

    fn start(&self) -> Result<(Process, Vec<Description>)> {
        let mut process = Process::start(&self.path, self.limits)?;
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
        self.path.display().fmt(f)
    }
}
