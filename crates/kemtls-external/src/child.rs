//! Child processes that end with their parent.

use std::{os::unix::process::CommandExt, path::Path, process::Command};

/// A command whose process gets a process group of its own. Ctrl-C then reaches only the parent,
/// which decides when the child ends. On Linux the child cannot outlive the thread that spawns it.
pub fn child_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.process_group(0);
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code, reason = "only the child can ask for this signal")]
    // SAFETY: between fork and exec the closure makes one system call, and allocates nothing.
    unsafe {
        use rustix::process::{Signal, set_parent_process_death_signal};
        command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    command
}
