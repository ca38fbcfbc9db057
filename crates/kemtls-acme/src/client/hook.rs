//! Running the user's hooks, which get the user's environment and none of our secrets.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use kemtls_traits::SecretBytes;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::signals;
use crate::{Error, ExternalAccount};

/// How long a hook has to clean up between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Hooks {
    time_limit: Duration,
    /// The names of the variables that no hook gets.
    withheld: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Add,
    /// A signal does not cut this short: it is what an interrupted run has left to do.
    Remove,
}

impl Hooks {
    /// A variable that holds one of `secrets` is withheld, whatever its name.
    pub(super) fn new(time_limit: Duration, secrets: &[SecretBytes]) -> Self {
        let variables: Vec<_> = env::vars_os().collect();
        let named = variables.iter().filter(|(name, _)| is_for_a_secret(name));
        let mut secrets: Vec<_> = secrets.iter().map(|secret| &**secret).collect();
        secrets.extend(named.map(|(_, value)| value.as_bytes()));
        let is_secret = |value: &[u8]| {
            let same = aws_lc_rs::constant_time::verify_slices_are_equal;
            !value.is_empty() && secrets.iter().any(|secret| same(secret, value).is_ok())
        };
        let withheld = variables.iter().filter(|(_, value)| is_secret(value.as_bytes()));
        Self { time_limit, withheld: withheld.map(|(name, _)| name.clone()).collect() }
    }

    pub(super) fn run(
        &self,
        program: &Path,
        action: Action,
        record: &str,
        value: &str,
    ) -> Result<(), Error> {
        let verb = if action == Action::Add { "add" } else { "remove" };
        let mut command = Command::new(program);
        command.args([verb, record, value]);
        let what = format!("{verb} {record} with {}", program.display());
        self.execute(command, what, action == Action::Add)
    }

    /// `action` says what the command is to do, in words that follow "cannot".
    pub(super) fn execute(
        &self,
        mut command: Command,
        action: String,
        is_interruptible: bool,
    ) -> Result<(), Error> {
        command.stdin(Stdio::null()).stdout(io::stderr());
        for name in &self.withheld {
            command.env_remove(name);
        }
        // Ours close by themselves, but one that we inherited may lead to a passphrase.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        // In a group of its own, a hook can be stopped with all that it has started. But only our
        // group may use our terminal, as `sudo` and `ssh` do, and there Ctrl-C reaches them all.
        let has_group = File::open("/dev/tty").is_err();
        if has_group {
            command.process_group(0);
        }
        let outcome =
            command.spawn().and_then(|child| self.wait(child, is_interruptible, has_group));
        match outcome.map_err(Error::io(&action))? {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(Error::io(action)(io::Error::other(status.to_string()))),
            None => Err(Error::HookTimeout { action, limit: self.time_limit }),
        }
    }

    /// Gives `None` for a hook that had to be stopped because its time was up.
    fn wait(
        &self,
        mut child: Child,
        is_interruptible: bool,
        has_group: bool,
    ) -> io::Result<Option<ExitStatus>> {
        let is_wanted = || !is_interruptible || signals::check().is_ok();
        let start = Instant::now();
        while start.elapsed() < self.time_limit && is_wanted() {
            match child.try_wait()? {
                None => thread::sleep(signals::POLL),
                ended => return Ok(ended),
            }
        }
        stop(child, has_group)?;
        if is_wanted() { Ok(None) } else { Err(io::ErrorKind::Interrupted.into()) }
    }
}

/// Ends a hook and all that it started, which could otherwise add its record after `remove`.
fn stop(mut child: Child, has_group: bool) -> io::Result<()> {
    let (pid, start) = (Pid::from_child(&child), Instant::now());
    // These fail only if nothing is left to stop, or if it has become another user's.
    let _ = if has_group {
        kill_process_group(pid, Signal::TERM)
    } else {
        kill_process(pid, Signal::TERM)
    };
    while child.try_wait()?.is_none() && start.elapsed() < GRACE {
        thread::sleep(signals::POLL);
    }
    if has_group {
        let _ = kill_process_group(pid, Signal::KILL);
    }
    child.kill().and_then(|()| child.wait()).map(drop)
}

/// Whether any `kemtls` command reads a secret from this variable.
fn is_for_a_secret(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| {
        [ExternalAccount::VARIABLE, "PGPASSWORD"].contains(&name)
            || name.starts_with("KEMTLS_") && name.ends_with("PASSPHRASE")
    })
}
