//! Gathers the programs that `peers/interop` needs, and runs it.

use std::{
    env,
    path::{self, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::tools;

/// A later release may share more algorithms with us, which the matrix must then gain.
const OPENSSL_PACKAGE: &str = "openssl=4.0";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the cases whose names hold all of these, such as OpenSSL "as server" retry
    words: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let openssl = openssl().context(
        "OpenSSL 4 is needed: set OPENSSL to its `openssl` program, or put micromamba on the PATH",
    )?;
    let go_peer = go_peer().context("Go 1.26 or later is needed on the PATH")?;
    let kemtls = tools::program("bin", "kemtls")?;
    let cases = tools::built(tools::cargo("peers", "build").arg("--package=kemtls-interop"))?;
    let status = Command::new(cases).args([kemtls, openssl, go_peer]).args(args.words).status()?;
    ensure!(status.success(), "the interoperability tests failed");
    Ok(())
}

pub(crate) fn openssl() -> Result<PathBuf> {
    let program = match env::var_os("OPENSSL").filter(|path| !path.is_empty()).map(PathBuf::from) {
        // The cases run it from other folders. A bare name is left to the PATH.
        Some(path) if path.components().count() > 1 => path::absolute(path)?,
        Some(name) => name,
        None => tools::from_conda_forge(OPENSSL_PACKAGE, "openssl", "bin/openssl")?,
    };
    let version = tools::output(Command::new(&program).arg("version"))?;
    ensure!(version.starts_with("OpenSSL 4."), "{} is {}", program.display(), version.trim());
    print!("{version}");
    Ok(program)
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
