//! Gathers the programs that `peers/proxy` needs, and runs it.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{install, tools};

const PACKAGES: [&str; 7] =
    ["chromium", "curl", "groff-base", "haproxy", "libnss3-tools", "postgresql", "systemd"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the trials whose names hold this, such as replicas
    word: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    install::system_packages(&PACKAGES)?;
    let kemtls = tools::program("bin", "kemtls")?;
    let trials = tools::built(tools::cargo("peers", "build").arg("--package=kemtls-proxy-trials"))?;
    let mut trials = Command::new(trials);
    trials.env("EXAMPLE_postgres", tools::program("example", "postgres")?);
    for name in ["grpc_client", "grpc_server"] {
        let mut build = tools::cargo("peers", "build");
        build.args(["--package=kemtls-tonic-example", "--bin", name]);
        trials.env(format!("EXAMPLE_{name}"), tools::built(&mut build)?);
    }
    let status = trials.arg(kemtls).args(args.word).status()?;
    ensure!(status.success(), "the proxy's trials failed");
    Ok(())
}
