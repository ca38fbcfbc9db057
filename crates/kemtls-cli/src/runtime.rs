//! The tokio runtime of the commands that have sockets of their own.

use std::io;

use tokio::runtime::{Builder, Runtime};

use crate::failure::Failure;

pub(crate) fn build(mut builder: Builder) -> Result<Runtime, Failure> {
    builder.enable_all().build().map_err(cannot_start)
}

pub(crate) fn cannot_start(error: io::Error) -> Failure {
    Failure::new(format_args!("cannot start: {error}"))
}
