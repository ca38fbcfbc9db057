//! `kemtls tickets`: the file of ticket keys that replicas share.

use std::{path::PathBuf, time::Duration};

use kemtls::TicketKeys;
use kemtls_util::duration::parse_duration;
use kemtls_util::time::format_time;

use crate::{failure::Failure, output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make the file, or add a key to it and drop those that no session can need
    Rotate {
        /// The file that the replicas share, with mode 0600
        file: PathBuf,
        /// How long the replicas have to get the file before the new key is used
        #[arg(long, value_name = "TIME", default_value = "10m", value_parser = delay)]
        delay: Duration,
    },
}

/// Unlike other times this one may be zero, since a single server needs no delay.
fn delay(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text, Duration::from_secs(1))
}

pub(crate) fn run(Command::Rotate { file, delay }: Command) -> Result<(), Failure> {
    let from = format_time(TicketKeys::rotate(&file, delay)?);
    output::print(&format!("Added a key to {}, in use from {from}\n", file.display()))
}
