//! Starts this program again, so that a child has the same table of algorithms.

use std::{os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result};

/// The child is in a process group of its own, so Ctrl-C reaches only the parent, which decides
/// when it ends. On Linux it cannot outlive the thread that spawns it.
pub(crate) fn command() -> Result<Command> {
    let program = std::env::current_exe().context("cannot find this program's file")?;
    let mut command = Command::new(program);
    command.process_group(0);
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code, reason = "the standard library has no safe way to set this")]
    // SAFETY: between fork and exec the closure makes one system call, and allocates nothing.
    unsafe {
        command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
    }
    Ok(command)
}
