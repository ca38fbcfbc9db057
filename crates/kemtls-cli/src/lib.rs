//! The `kemtls` command: its flags, its configuration files and its output, with one module for
//! each subcommand. The work is done by the crates below it.
//!
//! This is a library only so that the fuzzers can reach its parsers. Programs use the crate `kemtls`.

mod acme;
mod algorithms;
mod ca;
mod config;
mod connect;
mod csr;
mod demo;
mod device;
mod failure;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod inspect;
mod key;
mod manual;
mod options;
mod output;
mod probe;
mod proxy;
mod report;
mod runtime;
mod serve;
mod tickets;
mod tunnel;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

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
    /// Show what KEMTLS and PDK save, with real handshakes over loopback
    Demo(demo::Args),
    /// List the algorithms
    Algorithms(algorithms::Args),
    /// Make or convert a private key, or show a public one
    #[command(subcommand)]
    Key(key::Command),
    /// Run a certificate authority
    #[command(subcommand)]
    Ca(ca::Command),
    /// Ask a CA for a certificate, keeping the key to yourself
    #[command(subcommand)]
    Csr(csr::Command),
    /// Get certificates automatically, or issue them (ACME)
    #[command(subcommand)]
    Acme(acme::Command),
    /// Summarise keys, certificates, requests and CRLs
    Inspect(inspect::Args),
    /// Validate a certificate against trusted roots
    Verify(verify::Args),
    /// Accept TLS 1.3, KEMTLS and PDK on one port, in front of a service
    Serve(Box<serve::Args>),
    /// Carry plain connections to a TLS 1.3 or KEMTLS server
    Tunnel(tunnel::Args),
    /// Carry standard input to a server, and its answer to standard output
    Connect(connect::Args),
    /// Find out what servers support, and whether large or split hellos reach them
    Probe(probe::Args),
    /// Keep the ticket keys that replicas share
    #[command(subcommand)]
    Tickets(tickets::Command),
    /// Prepare what a microcontroller needs to connect
    #[command(subcommand)]
    Device(device::Command),
    /// Write a manual page for each command
    Man(manual::Man),
    /// Print a script that completes commands in a shell
    Completions(manual::Completions),
}

/// Runs the command that this process's arguments name.
pub fn run() -> ExitCode {
    if std::env::var_os("KEMTLS_NO_KERNELS").is_some_and(|value| !value.is_empty()) {
        kemtls_crypto::turn_off_kernels();
    }
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let flags = || matches.subcommand().map(|(_, own)| config::Flags::new(own)).unwrap_or_default();
    let (load, passphrases) = cli.limits.load_options();
    let may_write_keys = matches!(
        cli.command,
        Command::Key(_) | Command::Ca(_) | Command::Csr(_) | Command::Acme(_) | Command::Device(_)
    );
    let outcome = match cli.command {
        Command::Demo(args) => demo::run(args),
        Command::Algorithms(args) => algorithms::run(args),
        Command::Key(command) => key::run(command, load, passphrases),
        Command::Ca(command) => ca::run(command, load, passphrases),
        Command::Csr(command) => csr::run(command, load, passphrases),
        Command::Acme(command) => acme::run(command, load, passphrases),
        Command::Inspect(args) => inspect::run(args, load),
        Command::Verify(args) => verify::run(args, load),
        Command::Serve(args) => serve::run(*args, cli.limits, &flags()),
        Command::Tunnel(args) => tunnel::run(args, cli.limits, &flags()),
        Command::Connect(args) => connect::run(args, load),
        Command::Probe(args) => probe::run(args, load),
        Command::Tickets(command) => tickets::run(command),
        Command::Device(command) => device::run(command, load),
        Command::Man(args) => manual::man(args, Cli::command()),
        Command::Completions(args) => manual::completions(args, Cli::command()),
    };
    if may_write_keys && outcome.is_ok() {
        passphrases.warn_if_unused();
    }
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
