//! Lines to and from a program, each within a limit of time and of length.
//!
//! Its three streams are sockets, since those have time limits. Pipes would need threads, whose
//! CPU time would count in the lab's own measurements.

use std::{
    env,
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    process::{Child, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Error, Result, anyhow, ensure};

use super::{number, quoted};
use crate::{child, failure::usage, interrupt};

const PATIENCE_SETTING: &str = "KEMTLS_LAB_PATIENCE";
const DEFAULT_PATIENCE: Duration = Duration::from_secs(120);
/// For an answer after an interrupt, and for an exit after the end of the output.
const GRACE: Duration = Duration::from_secs(5);
/// How often a wait looks at the clock and at standard error.
const TICK: Duration = Duration::from_millis(20);
const KEPT_OF_STDERR: usize = 200;

pub(super) struct Process {
    /// Until it has been waited for.
    child: Option<Child>,
    stdin: UnixStream,
    stdout: BufReader<UnixStream>,
    stderr: UnixStream,
    last_words: Vec<u8>,
    patience: Duration,
    asked: Instant,
}

impl Process {
    pub(super) fn start(program: &Path) -> Result<Self> {
        let patience = patience()?;
        let (stdin, their_stdin) = UnixStream::pair()?;
        let (stdout, their_stdout) = UnixStream::pair()?;
        let (stderr, their_stderr) = UnixStream::pair()?;
        stdin.set_write_timeout(Some(TICK))?;
        stdout.set_read_timeout(Some(TICK))?;
        stderr.set_nonblocking(true)?;
        let child = child::of(program)
            .stdin(OwnedFd::from(their_stdin))
            .stdout(OwnedFd::from(their_stdout))
            .stderr(OwnedFd::from(their_stderr))
            .spawn();
        Ok(Self {
            child: Some(child.context("it cannot be started")?),
            stdin,
            stdout: BufReader::new(stdout),
            stderr,
            last_words: Vec::new(),
            patience,
            asked: Instant::now(),
        })
    }

    /// Sends a line, and gives the next that comes back.
    pub(super) fn ask(&mut self, request: &str, longest: usize) -> Result<String> {
        self.asked = Instant::now();
        let line = format!("{request}\n");
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            self.check_time()?;
            match self.stdin.write(rest) {
                Ok(sent) => rest = rest.get(sent..).unwrap_or_default(),
                Err(error) if is_a_pause(&error) => {}
                // What it printed before it stopped reading says more than this error.
                Err(_) => break,
            }
        }
        self.read_line(longest)
    }

    /// Without its end, which may be CR LF.
    pub(super) fn read_line(&mut self, longest: usize) -> Result<String> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            self.check_time()?;
            let arrived = match self.stdout.fill_buf() {
                Err(error) if is_a_pause(&error) => continue,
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
        ensure!(waited < GRACE || !interrupt::requested(), "interrupted while it worked");
        ensure!(
            waited < self.patience,
            "it gave no answer in {} s ({PATIENCE_SETTING} sets that){}",
            self.patience.as_secs(),
            self.last_words()
        );
        Ok(())
    }

    /// Only so much at once, since a program may print without end.
    fn drain_stderr(&mut self) {
        let _ = (&self.stderr).take(1 << 20).read_to_end(&mut self.last_words);
        self.last_words.drain(..self.last_words.len().saturating_sub(KEPT_OF_STDERR));
    }

    fn last_words(&self) -> String {
        match String::from_utf8_lossy(&self.last_words).trim() {
            "" => String::new(),
            words => format!("; its standard error ends {}", quoted(words)),
        }
    }

    fn ended(&mut self) -> Error {
        let status = self.stop(GRACE);
        self.drain_stderr();
        match status {
            Some(status) => anyhow!("it ended ({status}){}", self.last_words()),
            None => anyhow!("it closed its standard output{}", self.last_words()),
        }
    }

    /// Ends it and all that it started. Gives its status if it ended by itself within `grace`.
    fn stop(&mut self, grace: Duration) -> Option<ExitStatus> {
        let (mut child, since) = (self.child.take()?, Instant::now());
        let status = loop {
            match child.try_wait() {
                Ok(None) if since.elapsed() < grace => thread::sleep(TICK),
                status => break status.ok().flatten(),
            }
        };
        #[allow(unsafe_code, reason = "the standard library cannot signal a process group")]
        // SAFETY: the call takes no pointer. The group is the one that `child::of` made.
        unsafe {
            libc::killpg(child.id() as libc::pid_t, libc::SIGKILL);
        }
        // It may have left that group.
        let _ = child.kill().and_then(|()| child.wait());
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop(Duration::ZERO);
    }
}

fn is_a_pause(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

fn patience() -> Result<Duration> {
    let Some(text) = env::var_os(PATIENCE_SETTING).filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_PATIENCE);
    };
    let seconds = text.to_str().and_then(number).filter(|&seconds| seconds > 0);
    let wrong =
        || usage(format!("{PATIENCE_SETTING} is {text:?}, not a number of seconds above 0"));
    seconds.map(Duration::from_secs).ok_or_else(wrong)
}
