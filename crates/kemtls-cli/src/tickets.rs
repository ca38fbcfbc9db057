//! `kemtls tickets`: the file of ticket keys that replicas share.

use std::path::PathBuf;

use kemtls::TicketKeys;
use kemtls_util::time::format_time;

use crate::{failure::Failure, options::values::Delay, output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make the file, or add a key to it and drop those that no session can need
    Rotate {
        /// The file that the replicas share, with mode 0600
        file: PathBuf,
        /// How long the replicas have to get the file before the new key is used
        #[arg(long, value_name = "TIME", default_value = "10m")]
        delay: Delay,
    },
}

pub(crate) fn run(Command::Rotate { file, delay }: Command) -> Result<(), Failure> {
    let from = format_time(TicketKeys::rotate(&file, delay.0)?);
    output::print(&format!("Added a key to {}, in use from {from}\n", file.display()))
}
