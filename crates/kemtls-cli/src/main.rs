//! The `kemtls` command: arguments and output only, one module for each command.

mod algorithms;
mod ca;
mod connect;
mod csr;
mod demo;
mod failure;
mod inspect;
mod key;
mod options;
mod output;
mod report;
mod serve;
mod tls;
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
    /// Run a handshake of every kind over loopback, and compare them
    Demo(demo::Args),
    /// List the algorithms
    Algorithms(algorithms::Args),
    /// Make a private key, or show a public one
    #[command(subcommand)]
    Key(key::Command),
    /// Run a certificate authority
    #[command(subcommand)]
    Ca(ca::Command),
    /// Ask a CA for a certificate, keeping the key to yourself
    #[command(subcommand)]
    Csr(csr::Command),
    /// Summarise keys, certificates, requests and CRLs
    Inspect(inspect::Args),
    /// Validate a certificate against trusted roots
    Verify(verify::Args),
    /// Accept TLS 1.3, KEMTLS and PDK on one port
    Serve(serve::Args),
    /// Carry standard input to a server, and its answer to standard output
    Connect(connect::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let load = cli.limits.load_options();
    let outcome = match cli.command {
        Command::Demo(args) => demo::run(args),
        Command::Algorithms(args) => algorithms::run(args),
        Command::Key(command) => key::run(command, load),
        Command::Ca(command) => ca::run(command, load),
        Command::Csr(command) => csr::run(command, load),
        Command::Inspect(args) => inspect::run(args, load),
        Command::Verify(args) => verify::run(args, load),
        Command::Serve(args) => serve::run(args, load),
        Command::Connect(args) => connect::run(args, load),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
