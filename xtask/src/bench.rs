//! Runs the benchmark in `peers/bench-NAME`, built as the product is shipped.

use anyhow::{Result, ensure};

use crate::{install, tools};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Which benchmark
    #[arg(value_parser = ["handshake", "kems", "proxy", "possession"])]
    name: String,
    /// Print one JSON object of ratios, above 1 where kemtls is better
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    install::system_packages(match args.name.as_str() {
        "kems" => &["cmake", "libclang-dev"],
        "proxy" => &["haproxy", "stunnel4"],
        _ => &[],
    })?;
    let package = format!("kemtls-bench-{}", args.name);
    let status = tools::cargo("peers", "run")
        .args(["--release", "--package", &package, "--bin", &package, "--"])
        .args(args.json.then_some("--json"))
        .status()?;
    ensure!(status.success(), "the benchmark failed");
    Ok(())
}
