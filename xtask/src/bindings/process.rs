//! Programs that run beside the chore, and whose output is awaited for a limited time.

use std::{
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use super::Files;
use crate::tools;

/// The longest wait for a line. It is long enough for a machine that is busy.
const PATIENCE: Duration = Duration::from_secs(120);

/// One language's program in the matrix or the benchmark.
pub(super) struct Program {
    pub(super) language: &'static str,
    path: PathBuf,
    /// What an interpreter is to run.
    pub(super) script: Option<PathBuf>,
}

impl Program {
    pub(super) fn new(language: &'static str, path: PathBuf) -> Self {
        Self { language, path, script: None }
    }

    pub(super) fn command(&self, files: &Files, arguments: &str) -> Command {
        let mut command = files.command(&self.path, "");
        command.args(&self.script).args(arguments.split_whitespace());
        command
    }
}

/// A running program. Dropping it kills it.
pub(super) struct Process {
    child: Child,
    lines: Receiver<String>,
}

impl Process {
    /// Starts it with this input, which must fit a pipe's buffer.
    pub(super) fn start(command: &mut Command, input: &str) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot run {}", tools::shown(command)))?;
        // A program that has failed already need not read.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let (output, (sender, lines)) =
            (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Ok(Self { child, lines })
    }

    pub(super) fn line(&self) -> Result<String> {
        self.lines.recv_timeout(PATIENCE).context("a program has ended, or says nothing")
    }

    /// Waits for its end, and gives its exit code and the rest of its output.
    pub(super) fn finish(mut self) -> Result<(Option<i32>, Vec<String>)> {
        let mut lines = Vec::new();
        loop {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => lines.push(line),
                Err(RecvTimeoutError::Disconnected) => {
                    return Ok((self.child.wait()?.code(), lines));
                }
                Err(RecvTimeoutError::Timeout) => bail!("a program does not end"),
            }
        }
    }

    /// Sends SIGTERM, after which it must succeed.
    pub(super) fn stop(self) -> Result<()> {
        tools::run(Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]))?;
        let (code, _) = self.finish()?;
        ensure!(code == Some(0), "a server ended with {code:?}");
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
