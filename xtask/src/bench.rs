//! Runs the benchmarks in `peers/bench`, built as the product is shipped.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Which benchmark
    #[arg(value_parser = ["handshake"])]
    name: String,
    /// Print one JSON object of ratios, above 1 where kemtls is better
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let status = Command::new(env!("CARGO"))
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../peers"))
        .args(["run", "--release", "--locked", "--package", "kemtls-bench", "--", &args.name])
        .args(args.json.then_some("--json"))
        .status()?;
    ensure!(status.success(), "the benchmark failed");
    Ok(())
}
