//! Exchanges lines with a running program, each within a limit of time and of length.
//!
//! The program's three streams are sockets, which have timeouts. Pipes would need threads, whose
//! CPU time would count in the caller's own measurements.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    process::{Child, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Error, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{child::child_command, text::quoted};

/// How long to wait for an answer after an interrupt, and for an exit after the output has ended.
const GRACE: Duration = Duration::from_secs(5);
/// How often a wait looks at the clock and at standard error.
const TICK: Duration = Duration::from_millis(20);
const KEPT_OF_STDERR: usize = 200;

/// When to stop waiting for a program.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The longest wait for the greeting, and for each answer. The default is 120 seconds.
    pub timeout: Duration,
    /// The name under which users can change `timeout`, for the error message.
    pub timeout_setting: Option<&'static str>,
    /// Whether the user has asked to stop. A program then has five seconds to answer.
    pub interrupted: fn() -> bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(120), timeout_setting: None, interrupted: || false }
    }
}

/// A running program. Dropping it kills the program's process group.
pub(crate) struct Process {
    /// `None` once it has been waited for.
    child: Option<Child>,
    stdin: UnixStream,
    stdout: BufReader<UnixStream>,
    stderr: UnixStream,
    stderr_tail: Vec<u8>,
    limits: Limits,
    asked: Instant,
}

impl Process {
    pub(crate) fn start(program: &Path, limits: Limits) -> Result<Self> {
        let (stdin, their_stdin) = UnixStream::pair()?;
        let (stdout, their_stdout) = UnixStream::pair()?;
        let (stderr, their_stderr) = UnixStream::pair()?;
        stdin.set_write_timeout(Some(TICK))?;
        stdout.set_read_timeout(Some(TICK))?;
        stderr.set_nonblocking(true)?;
        let child = child_command(program)
            .stdin(OwnedFd::from(their_stdin))
            .stdout(OwnedFd::from(their_stdout))
            .stderr(OwnedFd::from(their_stderr))
            .spawn();
        Ok(Self {
            child: Some(child.context("it cannot be started")?),
            stdin,
            stdout: BufReader::new(stdout),
            stderr,
            stderr_tail: Vec::new(),
            limits,
            asked: Instant::now(),
        })
    }

    /// Sends a line, and gives the next that comes back.
    pub(crate) fn ask(&mut self, request: &str, longest: usize) -> Result<String> {
        self.asked = Instant::now();
        let line = format!("{request}\n");
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            self.check_time()?;
            match self.stdin.write(rest) {
                Ok(sent) => rest = rest.get(sent..).unwrap_or_default(),
                Err(error) if is_transient(&error) => {}
                // What it printed before it stopped reading says more than this error.
                Err(_) => break,
            }
        }
        self.read_line(longest)
    }

    /// The next line, without its LF or CR LF.
    pub(crate) fn read_line(&mut self, longest: usize) -> Result<String> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            self.check_time()?;
            let arrived = match self.stdout.fill_buf() {
                Err(error) if is_transient(&error) => continue,
                Ok([]) | Err(_) => return Err(self.ended()),
                Ok(arrived) => arrived,
            };
            let part = arrived.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
            line.extend(part);
            let len = part.len();
            self.stdout.consume(len);
            ensure!(
                line.len() <= longest,
                "it printed a line of more than {longest} bytes: {}",
                quoted(&String::from_utf8_lossy(&line))
            );
        }
        String::from_utf8(line.trim_ascii_end().into()).map_err(|_| {
            anyhow!(
                "it printed a line that is not UTF-8: {}",
                quoted(&String::from_utf8_lossy(&line))
            )
        })
    }

    fn check_time(&mut self) -> Result<()> {
        self.drain_stderr();
        let waited = self.asked.elapsed();
        let Limits { timeout, timeout_setting, interrupted } = self.limits;
        ensure!(waited < GRACE || !interrupted(), "interrupted while it worked");
        ensure!(
            waited < timeout,
            "it gave no answer in {} s{}{}",
            timeout.as_secs_f64(),
            timeout_setting.map(|name| format!(" ({name} sets that)")).unwrap_or_default(),
            self.stderr_note()
        );
        Ok(())
    }

    /// Reads a bounded amount, since a program may print without end.
    fn drain_stderr(&mut self) {
        let _ = (&self.stderr).take(1 << 20).read_to_end(&mut self.stderr_tail);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(KEPT_OF_STDERR));
    }

    fn stderr_note(&self) -> String {
        match String::from_utf8_lossy(&self.stderr_tail).trim() {
            "" => String::new(),
            words => format!("; its standard error ends {}", quoted(words)),
        }
    }

    fn ended(&mut self) -> Error {
        let status = self.stop(GRACE);
        self.drain_stderr();
        match status {
            Some(status) => anyhow!("it ended ({status}){}", self.stderr_note()),
            None => anyhow!("it closed its standard output{}", self.stderr_note()),
        }
    }

    /// Kills the program and all that it started. Gives its status if it exited within `grace`.
    fn stop(&mut self, grace: Duration) -> Option<ExitStatus> {
        let (mut child, since) = (self.child.take()?, Instant::now());
        let status = loop {
            match child.try_wait() {
                Ok(None) if since.elapsed() < grace => thread::sleep(TICK),
                status => break status.ok().flatten(),
            }
        };
        // This fails only if the group is empty. The program itself may have left the group.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let _ = child.kill().and_then(|()| child.wait());
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop(Duration::ZERO);
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}
