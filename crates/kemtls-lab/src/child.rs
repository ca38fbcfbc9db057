//! Child processes that end with the lab.

use std::{os::unix::process::CommandExt, path::Path, process::Command};

use anyhow::{Context, Result};

/// This program again, so that the child has the same table of algorithms.
pub(crate) fn command() -> Result<Command> {
    Ok(of(&std::env::current_exe().context("cannot find this program's file")?))
}

/// The child is in a process group of its own, so Ctrl-C reaches only the parent, which decides
/// when it ends. On Linux it cannot outlive the thread that spawns it.
pub(crate) fn of(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.process_group(0);
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code, reason = "the standard library has no safe way to set this")]
    // SAFETY: between fork and exec the closure makes one system call, and allocates nothing.
    unsafe {
        command.pre_exec(|| {
            match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        });
    }
    command
}
