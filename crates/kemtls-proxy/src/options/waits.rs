use std::time::Duration;

use super::{TlsOptions, parse_duration};
use crate::{Error, file::Table, relay::Timeouts};

/// The limits that only a proxy has.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub(super) struct Waits {
    /// How long making an onward connection may take [default: as --handshake-timeout]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Limits")]
    connect_timeout: Option<Duration>,
    /// How long a connection that is open both ways may stand still [default: for ever]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Limits")]
    idle_timeout: Option<Duration>,
}

impl Waits {
    pub(super) fn read(table: &mut Table<'_>) -> Result<Self, Error> {
        Ok(Self {
            connect_timeout: table.one("connect-timeout", parse_duration)?,
            idle_timeout: table.one("idle-timeout", parse_duration)?,
        })
    }

    pub(super) fn with(&self, tls: &TlsOptions) -> Timeouts {
        Timeouts {
            handshake: tls.handshake_timeout(),
            connect: self.connect_timeout.unwrap_or(tls.handshake_timeout()),
            idle: self.idle_timeout,
            half_close: tls.half_close_timeout,
        }
    }
}
