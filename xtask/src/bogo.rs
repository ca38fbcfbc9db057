//! Builds `peers/bogo`, and has it start a BoGo runner that was built elsewhere.

use std::{path::PathBuf, process::Command};

use anyhow::{Result, ensure};

use crate::tools;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The runner of BoringSSL's test suite, as a program
    #[arg(long, value_name = "PATH")]
    runner: PathBuf,
    /// Run only the cases that match one of these, such as 'KeyUpdate-*'
    patterns: Vec<String>,
}

pub(crate) fn run(Args { runner, patterns }: Args) -> Result<()> {
    ensure!(runner.is_file(), "there is no runner at {}", runner.display());
    let mut build = tools::cargo("peers", "build");
    // Beside the interop tests, the dependencies get the same features and are not built again.
    build.args(["--package=kemtls-bogo", "--package=kemtls-interop", "--bin=kemtls-bogo"]);
    let mut suite = Command::new(tools::built(&mut build)?);
    ensure!(suite.arg("--runner").arg(runner).args(patterns).status()?.success(), "BoGo failed");
    Ok(())
}
