//! Gathers the programs that `peers/interop` needs, and runs it.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{install, tools};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the cases whose names hold all of these, such as OpenSSL "as server" retry
    words: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let openssl = install::openssl()?;
    let go_peer = go_peer().context("Go 1.26 or later is needed on the PATH")?;
    let kemtls = tools::program("bin", "kemtls")?;
    let cases = tools::built(tools::cargo("peers", "build").arg("--package=kemtls-interop"))?;
    let status = Command::new(cases).args([kemtls, openssl, go_peer]).args(args.words).status()?;
    ensure!(status.success(), "the interoperability tests failed");
    Ok(())
}

fn go_peer() -> Result<PathBuf> {
    let go = || {
        let mut command = Command::new("go");
        command.current_dir(tools::repository().join("peers/interop/go"));
        command
    };
    print!("{}", tools::output(go().arg("version"))?);
    let program = tools::path("go-peer");
    tools::output(go().args(["build", "-buildvcs=false", "-o"]).arg(&program))?;
    Ok(program)
}
