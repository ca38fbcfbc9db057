//! One case: the connections that the runner's flags describe, through the library's public API.

mod checks;
mod config;
mod exchange;
mod flags;
mod socket;

use std::{panic, process::ExitCode};

use anyhow::Result;

use config::Shared;
use flags::Flags;
use socket::Socket;

/// Our own flag: an unknown flag fails the case and is named, since the runner tells nothing of
/// a case that it skips.
pub(crate) const NAME_UNKNOWN_FLAGS: &str = "-name-unknown-flags";
pub(crate) const UNKNOWN_FLAG: &str = "flag not implemented: ";
pub(crate) const PANICKED: &str = "the shim panicked";

/// The runner fails a case, whatever it expects, if anything follows this line on standard error.
const END_OF_ERRORS: &str = "--- DONE ---";
const UNIMPLEMENTED: u8 = 89;

pub(crate) fn run(arguments: &[String]) -> ExitCode {
    if arguments.iter().any(|flag| flag == "-is-handshaker-supported") {
        println!("No");
        return ExitCode::SUCCESS;
    }
    panic::set_hook(Box::new(|cause| eprintln!("{END_OF_ERRORS}\n{PANICKED}: {cause}")));
    let flags = Flags::parse(arguments);
    if !flags.unknown.is_empty() {
        eprintln!("{END_OF_ERRORS}");
        flags.unknown.iter().for_each(|flag| eprintln!("{UNKNOWN_FLAG}{flag}"));
        return if flags.has(NAME_UNKNOWN_FLAGS) { 1 } else { UNIMPLEMENTED }.into();
    }
    let Err(error) = connections(flags) else { return ExitCode::SUCCESS };
    // Only the library's own errors may pass for the failure that a case expects.
    match error.downcast::<std::io::Error>().map(kemtls::Error::from).or_else(|e| e.downcast()) {
        Ok(error) => eprintln!("{error}"),
        Err(error) => eprintln!("{END_OF_ERRORS}\n{error:#}"),
    }
    ExitCode::FAILURE
}

fn connections(mut flags: Flags) -> Result<()> {
    let mut shared = Shared::new();
    for _ in 0..=flags.number("-resume-count")?.unwrap_or(0) {
        let socket = Socket::connect(&flags)?;
        let _until_the_runner_has_read = socket.linger()?;
        exchange::run(&flags, &mut shared, socket)?;
        shared.advance_clock(flags.number("-resumption-delay")?.unwrap_or(0));
        flags.resuming = true;
    }
    Ok(())
}
