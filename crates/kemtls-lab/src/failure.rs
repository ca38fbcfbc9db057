//! How the command ends when it does not succeed.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    process::ExitCode,
};

use anyhow::{Result, anyhow};
use kemtls_traits::UnknownAlgorithm;

use crate::terminal;

#[derive(Debug)]
struct Usage(String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// The call was wrong: status 2, as for what clap refuses.
pub(crate) fn usage(message: impl fmt::Display) -> anyhow::Error {
    Usage(message.to_string()).into()
}

/// A library's panic becomes an error. What `work` was using must then be given up.
pub(crate) fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

pub(crate) fn report(error: anyhow::Error) -> ExitCode {
    terminal::note(format_args!("error: {error:#}"));
    let wrong_call =
        error.chain().any(|cause| cause.is::<Usage>() || cause.is::<UnknownAlgorithm>());
    ExitCode::from(if wrong_call { 2 } else { 1 })
}
