use std::{
    fs,
    process::{Child, Command, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::eventually;

/// A child that logs to a file, and does not outlive this handle.
pub struct Daemon {
    child: Child,
    log: NamedTempFile,
    /// The signal that ends it.
    pub ends_on: i32,
}

impl Daemon {
    pub(crate) fn start(command: &mut Command, log: NamedTempFile) -> Result<Self> {
        let child = command.stderr(log.reopen()?).spawn();
        let child = child.with_context(|| format!("cannot start {command:?}"))?;
        Ok(Self { child, log, ends_on: libc::SIGKILL })
    }

    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log)?).into())
    }

    /// Waits until `found`, given the log, finds something. The process must run meanwhile.
    pub fn until<T>(&mut self, mut found: impl FnMut(&str) -> Option<T>) -> Result<T> {
        let waited = eventually("a server", || {
            ensure!(self.child.try_wait()?.is_none(), "it has ended");
            Ok(found(&self.log()?))
        });
        waited.with_context(|| self.log().unwrap_or_default())
    }

    pub fn port_after(&mut self, label: &str) -> Result<u16> {
        self.until(|log| log.split_once(label)?.1.split_once(['\n', '"'])?.0.parse().ok())
    }

    /// The connections in a JSON log, once `is_enough` of them.
    pub fn connections(&mut self, is_enough: impl Fn(&[Value]) -> bool) -> Result<Vec<Value>> {
        self.until(|log| {
            let lines = log.lines().filter_map(|line| line.parse::<Value>().ok());
            let lines: Vec<_> = lines.filter(|line| line["event"] == "connection").collect();
            is_enough(&lines).then_some(lines)
        })
    }

    pub fn finish(&mut self) -> Result<ExitStatus> {
        eventually("a command to end", || Ok(self.child.try_wait()?))
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.count())
    }

    /// All its resident memory, in bytes.
    pub fn memory(&self) -> Result<usize> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kibibytes =
            status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next());
        Ok(kibibytes.context("no VmRSS")?.parse::<usize>()? * 1024)
    }

    /// That of all its threads, in the kernel too.
    pub fn cpu_time(&self) -> Result<Duration> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each pointer is to a live value of the type that the call writes.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.child.id().cast_signed(), &raw mut clock) == 0
                && libc::clock_gettime(clock, &raw mut time) == 0
        };
        ensure!(is_read, "cannot read a child's CPU clock");
        Ok(Duration::new(time.tv_sec.try_into()?, time.tv_nsec.try_into()?))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: the call takes no pointer. The child is not yet reaped, so the id is its own.
            unsafe { libc::kill(self.child.id().cast_signed(), self.ends_on) };
            let _ = self.child.wait();
        }
    }
}
