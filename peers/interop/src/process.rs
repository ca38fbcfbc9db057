//! A child process that is never waited for without a limit, and never outlives its handle.

use std::{
    io::{Read, Write},
    process::{Child, ChildStdin, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

use crate::PATIENCE;

pub struct Process {
    child: Child,
    stdin: Option<Sender<Vec<u8>>>,
    chunks: Receiver<(Pipe, Vec<u8>)>,
    pub output: Output,
}

/// All that a process has printed so far.
#[derive(Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

#[derive(Clone, Copy)]
enum Pipe {
    Stdout,
    Stderr,
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let (sender, chunks) = mpsc::channel();
        drain(child.stdout.take().unwrap(), Pipe::Stdout, sender.clone());
        drain(child.stderr.take().unwrap(), Pipe::Stderr, sender);
        let stdin = Some(feed(child.stdin.take().unwrap()));
        Ok(Self { child, stdin, chunks, output: Output::default() })
    }

    /// Runs a command that must succeed, and gives its standard output.
    pub fn run(command: &mut Command) -> Result<String> {
        let mut process = Self::start(command)?;
        let status = process.finish()?;
        ensure!(status.success(), "{command:?} failed: {}", process.output.stderr);
        Ok(process.output.text())
    }

    /// A process that has stopped reading shows that by what it prints, so this cannot fail.
    pub fn send(&self, bytes: &[u8]) {
        if let Some(stdin) = &self.stdin {
            let _ = stdin.send(bytes.to_vec());
        }
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Waits until `found` finds something in the output; `None` if the process ends first.
    pub fn watch<T>(&mut self, mut found: impl FnMut(&Output) -> Option<T>) -> Result<Option<T>> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(value) = found(&self.output) {
                return Ok(Some(value));
            }
            let left = deadline.checked_duration_since(Instant::now());
            let first = match left.map(|left| self.chunks.recv_timeout(left)) {
                Some(Ok(chunk)) => chunk,
                Some(Err(RecvTimeoutError::Disconnected)) => return Ok(None),
                _ => bail!("timed out; {}", self.output.stderr),
            };
            // Output may come byte by byte, and `found` reads all of it each time.
            for (pipe, bytes) in [first].into_iter().chain(self.chunks.try_iter()) {
                match pipe {
                    Pipe::Stdout => self.output.stdout.extend(bytes),
                    Pipe::Stderr => self.output.stderr += &String::from_utf8_lossy(&bytes),
                }
            }
        }
    }

    /// As [`watch`](Self::watch), where the end of the process is an error.
    pub fn expect<T>(&mut self, found: impl FnMut(&Output) -> Option<T>) -> Result<T> {
        self.watch(found)?.with_context(|| format!("ended early; {}", self.output.stderr))
    }

    /// Closes its input, and waits for it to end.
    pub fn finish(&mut self) -> Result<ExitStatus> {
        self.close_stdin();
        self.watch(|_| None::<()>)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            ensure!(Instant::now() < deadline, "closed its output, but did not end");
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }
}

/// The rest of the first complete line that holds `label`.
pub fn after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    Some(text.split_once(label)?.1.split_once('\n')?.0.trim())
}

fn drain(mut from: impl Read + Send + 'static, pipe: Pipe, to: Sender<(Pipe, Vec<u8>)>) {
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            let _ = to.send((pipe, buffer[..len].to_vec()));
        }
    });
}

/// A write to a full pipe has no time limit, so a thread does the writing.
fn feed(mut stdin: ChildStdin) -> Sender<Vec<u8>> {
    let (sender, receiver) = mpsc::channel::<Vec<u8>>();
    thread::spawn(move || receiver.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
    sender
}
