//! Holds the dependencies to deny.toml.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{install, tools};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also look up RustSec's advisories, which are fetched from GitHub
    #[arg(long)]
    advisories: bool,
    /// Use the advisories that were fetched before
    #[arg(long, requires = "advisories")]
    no_fetch: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut deny =
        Command::new(install::from_conda_forge("cargo-deny=0.19", "deny", "bin/cargo-deny")?);
    deny.current_dir(tools::repository()).args(["--locked", "--workspace", "check"]);
    deny.args(["bans", "licenses", "sources"]).args(args.advisories.then_some("advisories"));
    ensure!(deny.args(args.no_fetch.then_some("--disable-fetch")).status()?.success(), "denied");
    Ok(())
}
