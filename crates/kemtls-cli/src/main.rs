//! The `kemtls` command: arguments and output only, one module for each command.

mod algorithms;
mod ca;
mod failure;
mod inspect;
mod key;
mod options;
mod output;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Post-quantum TLS 1.3 and KEMTLS.
#[derive(Parser)]
#[command(name = "kemtls", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    limits: options::Limits,
}

#[derive(Subcommand)]
enum Command {
    /// List the algorithms
    Algorithms(algorithms::Args),
    /// Make a private key, or show a public one
    #[command(subcommand)]
    Key(key::Command),
    /// Run a certificate authority
    #[command(subcommand)]
    Ca(ca::Command),
    /// Summarise a key, a certificate or a chain
    Inspect(inspect::Args),
    /// Validate a certificate against trusted roots
    Verify(verify::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let load = cli.limits.load_options();
    let outcome = match cli.command {
        Command::Algorithms(args) => algorithms::run(args),
        Command::Key(command) => key::run(command, load),
        Command::Ca(command) => ca::run(command, load),
        Command::Inspect(args) => inspect::run(args, load),
        Command::Verify(args) => verify::run(args, load),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
