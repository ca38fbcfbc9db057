//! `cpu`: what hybrid key exchange costs over classical, after Intel's study of s2n-tls.

mod handshake;
mod meter;
mod present;
mod profile;
mod study;

use anyhow::Result;
use kemtls_traits::Algorithms;

pub(crate) use self::{
    handshake::Kind,
    present::{details, finding, present},
    profile::{Args as ProfileArgs, run as run_profiler},
    study::{Plan, Study},
};
use crate::run::{self, Finished, Lab};

const KEY: &str = "cpu";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The group to compare with
    #[arg(long, value_name = "GROUP", default_value = "X25519")]
    classical: String,
    /// The group whose extra cost is measured
    #[arg(long, value_name = "GROUP", default_value = "X25519MLKEM768")]
    hybrid: String,
    /// The server's key, the same for both. A KEM makes the handshake KEMTLS
    #[arg(long, value_name = "ALG", default_value = "ECDSA-P256")]
    auth: String,
    /// Handshakes with each group [default: 2000, or 200 with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    runs: Option<u32>,
    /// CPU time for each flame graph, or 0 for none [default: 10, or 1 with --quick]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(..=600))]
    profile: Option<u32>,
    /// Take fewer samples
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    output: run::Options,
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let plan = Plan {
        kind: Kind::Engine,
        groups: [table.group(&args.classical)?, table.group(&args.hybrid)?],
        authentication: table.key_algorithm(&args.auth)?,
        runs: args.runs.unwrap_or(if args.quick { 200 } else { 2000 }),
        handshakes: 1,
        profile_seconds: args.profile.unwrap_or(if args.quick { 1 } else { 10 }),
    };
    Lab::run(table, &args.output, |lab| plan.carry_out(lab, KEY))
}
