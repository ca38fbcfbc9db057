//! A server in a process of its own, and what it has used. It may have started more processes.

use std::{
    fs,
    process::{Child, Command, Stdio},
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use kemtls_util::sync::lock;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::link::sys;

/// Looking through all processes takes a millisecond or more, so it is not done for each handshake.
const BETWEEN_SEARCHES: Duration = Duration::from_secs(2);

/// The leader of a process group, which ends when this is dropped.
pub(crate) struct Process {
    pub(crate) child: Child,
    /// The group's members, and when they were looked for.
    members: Mutex<Option<(Vec<i32>, Instant)>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) cpu: Duration,
    /// The sum of each member's peak since the last reading.
    pub(crate) peak_resident_bytes: u64,
}

impl Process {
    /// The command must come from `child_command`, which gives it a group of its own.
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).spawn().context("cannot start a server")?;
        Ok(Self { child, members: Mutex::default() })
    }

    pub(crate) fn cpu(&self) -> Duration {
        let each = self.members().into_iter();
        each.filter_map(|id| Some(sys::process_cpu(id)? + ended_children_cpu(id)?)).sum()
    }

    pub(crate) fn usage(&self) -> Usage {
        let peaks = self.members().into_iter().filter_map(|id| {
            let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
            // This resets the peak. If it may not, the peak is that since the start, so never too low.
            let _ = fs::write(format!("/proc/{id}/clear_refs"), "5");
            let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
            peak.strip_suffix("kB")?.trim().parse::<u64>().ok()
        });
        Usage { peak_resident_bytes: peaks.sum::<u64>() << 10, cpu: self.cpu() }
    }

    /// Whether anything in its network namespace listens on this port.
    pub(super) fn listens_on(&self, port: u16) -> bool {
        const LISTENING: &str = "0A";
        let port = format!(":{port:04X}");
        let tables = ["tcp", "tcp6"].map(|table| format!("/proc/{}/net/{table}", self.child.id()));
        tables.iter().filter_map(|table| fs::read_to_string(table).ok()).any(|sockets| {
            sockets.lines().any(|line| {
                let mut fields = line.split_whitespace();
                fields.nth(1).is_some_and(|local| local.ends_with(&port))
                    && fields.nth(1) == Some(LISTENING)
            })
        })
    }

    fn members(&self) -> Vec<i32> {
        let mut known = lock(&self.members);
        known.take_if(|(_, searched)| searched.elapsed() > BETWEEN_SEARCHES);
        let search = || {
            let names = fs::read_dir("/proc").into_iter().flatten().flatten();
            let ids = names.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            let group_of = |id: &i32| stat_fields(*id, GROUP_FIELD, 1);
            let leader = u64::from(self.child.id());
            (ids.filter(|id| group_of(id) == Some(leader)).collect(), Instant::now())
        };
        known.get_or_insert_with(search).0.clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

/// That of a server which forks for each connection. The kernel gives it only in ticks.
fn ended_children_cpu(id: i32) -> Option<Duration> {
    let ticks = stat_fields(id, CHILDREN_CPU_FIELDS, 2)?;
    Some(Duration::from_millis(ticks * MS_PER_TICK))
}

/// The unit of `/proc`, whatever the kernel's own tick is.
const MS_PER_TICK: u64 = 10;
/// Fields of `/proc/ID/stat`, numbered as in proc(5).
const GROUP_FIELD: usize = 5;
const CHILDREN_CPU_FIELDS: usize = 16;

/// The sum of `count` fields from `first` on.
fn stat_fields(id: i32, first: usize, count: usize) -> Option<u64> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The second field is the program's name, which may hold anything.
    let rest = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    rest.split_whitespace().skip(first - 3).take(count).map(|field| field.parse::<u64>().ok()).sum()
}
