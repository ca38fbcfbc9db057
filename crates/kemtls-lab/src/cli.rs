//! The command line: it runs an experiment, and then has `report` show the results.

use anyhow::Result;
use clap::{Parser, Subcommand};
use kemtls_traits::Algorithms;

use crate::{algorithms, cpu, network, possession, report};

/// Which post-quantum set-up should I use, on my machine and my network?
#[derive(Parser)]
#[command(name = "kemtls-lab", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Measure the time, sizes and memory of each algorithm
    Algorithms(algorithms::Args),
    #[command(flatten)]
    Network(Box<network::Command>),
    /// Measure what hybrid key exchange costs over classical, with flame graphs
    Cpu(cpu::Args),
    /// Measure the time and size of proofs of possession
    Possession(possession::Args),
    /// Draw stored results again, or compare several runs
    Report(report::Args),
    #[command(hide = true)]
    CpuProfile(cpu::ProfileArgs),
}

pub(crate) fn run(table: &'static Algorithms) -> Result<()> {
    let finished = match Cli::parse().command {
        Command::Algorithms(args) => algorithms::run(&args, table)?,
        Command::Network(command) => network::run(*command, table)?,
        Command::Cpu(args) => cpu::run(&args, table)?,
        Command::Possession(args) => possession::run(&args, table)?,
        Command::Report(args) => return report::run(&args, table),
        Command::CpuProfile(args) => return cpu::run_profiler(&args, table),
    };
    report::conclude(finished)
}
