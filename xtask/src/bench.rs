//! Runs the benchmark in `peers/bench-NAME`, or that of the bindings, built as the product is shipped.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};

use crate::{bindings, install, tools};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Which benchmark
    #[arg(value_parser = ["handshake", "kems", "proxy", "possession", "bindings"])]
    name: String,
    /// Print one JSON object of ratios, above 1 where kemtls is better
    #[arg(long)]
    json: bool,
    /// For `kems`: also time this program, which speaks the protocol of docs/external-kems.md
    #[arg(long, value_name = "PROGRAM")]
    peer: Vec<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    ensure!(args.peer.is_empty() || args.name == "kems", "only `bench kems` takes --peer");
    if args.name == "bindings" {
        return bindings::bench::run(args.json);
    }
    install::system_packages(match args.name.as_str() {
        "kems" => &["cmake", "libclang-dev"],
        "proxy" => &["haproxy", "stunnel4"],
        _ => &[],
    })?;
    let package = format!("kemtls-bench-{}", args.name);
    let mut bench = tools::cargo("peers", "run");
    bench.args(["--release", "--package", &package, "--bin", &package, "--"]);
    bench.args(args.json.then_some("--json"));
    for program in args.peer {
        // The benchmark runs in another folder.
        bench.arg("--peer").arg(path::absolute(program)?);
    }
    ensure!(bench.status()?.success(), "the benchmark failed");
    Ok(())
}
