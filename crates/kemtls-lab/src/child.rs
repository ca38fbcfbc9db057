//! Starts this program again, as the server or the profiler of an experiment.

use std::process::Command;

use anyhow::{Context, Result};

/// The child has the same table of algorithms, and ends with the thread that spawns it.
pub(crate) fn command() -> Result<Command> {
    let program = std::env::current_exe().context("cannot find this program's file")?;
    Ok(kemtls_external::child_command(&program))
}
