//! The log on standard error. A thread of its own writes it, so a reader that is slow or gone
//! costs lines, and never delays a connection.

use std::{
    io::{self, Write},
    mem,
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread,
    time::Duration,
};

use jiff::Timestamp;
use kemtls_util::text::printable;
use serde_json::{Map, Value, json};

use crate::{Naming, Problem, lock, plan::LogFormat};

/// How many bytes may wait for the reader.
const CAPACITY: usize = 4 << 20;
/// Lines that come within this time share one write, and wake nobody.
const BATCH: Duration = Duration::from_millis(10);

/// A handle to the log. Its clones share one queue.
#[derive(Clone)]
pub struct Log {
    pub(super) format: LogFormat,
    naming: Naming,
    queue: Arc<Queue>,
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    filled: Condvar,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    lines: String,
    is_writing: bool,
    dropped: u64,
    /// The dropped lines that no warning has reported yet.
    untold: u64,
}

impl Log {
    /// A log of plain lines, for a server that words them itself.
    pub fn plain() -> io::Result<Self> {
        Self::start(LogFormat::Text, Naming::Flags)
    }

    pub(crate) fn start(format: LogFormat, naming: Naming) -> io::Result<Self> {
        let log = Self { format, naming, queue: Arc::default() };
        let writer = log.clone();
        thread::Builder::new().name("log".into()).spawn(move || writer.write_for_ever())?;
        Ok(log)
    }

    pub(crate) fn note(&self, event: &str, message: impl Into<Problem>) {
        self.event(event, "", message);
    }

    pub(crate) fn warn(&self, message: impl Into<Problem>) {
        self.event("warning", "warning: ", message);
    }

    pub(crate) fn listening(&self, event: &str, label: &str, address: &str) {
        match self.format {
            LogFormat::Text => self.push(&printable(&format!("{label} {address}"))),
            LogFormat::Json => {
                let message = format!("{label} {address}");
                self.push_json(event, json!({ "address": address, "message": message }));
            }
        }
    }

    /// Waits a little for the reader to take what is queued.
    pub fn flush(&self) {
        let (state, limit) = (lock(&self.queue.state), Duration::from_secs(2));
        let is_busy = |state: &mut State| state.is_writing || !state.lines.is_empty();
        drop(self.queue.emptied.wait_timeout_while(state, limit, is_busy));
    }

    pub(super) fn dropped(&self) -> u64 {
        lock(&self.queue.state).dropped
    }

    /// Words a problem so that it stays on one line of the log, its advice included.
    pub(super) fn one_line(&self, problem: Problem) -> String {
        let text = problem.to_text(self.naming);
        printable(&text.split("\n  ").collect::<Vec<_>>().join("; "))
    }

    pub(super) fn push_json(&self, event: &str, fields: Value) {
        let mut line = Map::new();
        line.insert("time".into(), format!("{:.3}", Timestamp::now()).into());
        line.insert("event".into(), event.into());
        if let Value::Object(fields) = fields {
            line.extend(fields);
        }
        self.push(&Value::Object(line).to_string());
    }

    /// Queues a line that is safe to print, or drops it if the queue is full.
    pub fn push(&self, line: &str) {
        let mut state = lock(&self.queue.state);
        if state.lines.len() + line.len() >= CAPACITY {
            state.dropped += 1;
            state.untold += 1;
            return;
        }
        state.lines.extend([line, "\n"]);
        if !mem::replace(&mut state.is_writing, true) {
            drop(state);
            self.queue.filled.notify_one();
        }
    }

    fn event(&self, event: &str, prefix: &str, message: impl Into<Problem>) {
        let message = self.one_line(message.into());
        match self.format {
            LogFormat::Text => self.push(&format!("{prefix}{message}")),
            LogFormat::Json => self.push_json(event, json!({ "message": message })),
        }
    }

    fn write_for_ever(&self) {
        loop {
            let mut state = lock(&self.queue.state);
            while state.lines.is_empty() {
                state.is_writing = false;
                self.queue.emptied.notify_all();
                state = self.queue.filled.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
            let (lines, untold) = (mem::take(&mut state.lines), mem::take(&mut state.untold));
            drop(state);
            if write_all(lines.as_bytes()).is_err() {
                lock(&self.queue.state).dropped += lines.lines().count() as u64;
            } else if untold > 0 {
                self.warn(format!("{untold} lines were dropped: the log is read too slowly"));
            }
            thread::sleep(BATCH);
        }
    }
}

/// Writes to standard error, which another process that shares it may have made non-blocking.
fn write_all(mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match io::stderr().write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(len) => bytes = bytes.get(len..).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(BATCH),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
