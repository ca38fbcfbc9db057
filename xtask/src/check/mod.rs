//! `cargo xtask check` and `cargo xtask lint`, which need only Rust and a C compiler. `.ci/run`
//! adds the linters of the other workspaces and languages, which need more.

mod dependencies;

use std::process::Command;

use anyhow::Result;

use crate::tools;

const WORKSPACES: [&str; 6] = [".", "external", "firmware", "fuzz", "peers", "peers/interop/s2n"];

/// What clippy is run on. Within the whole workspace the commands turn the library's features on,
/// so it is also checked alone, as its users build it.
const SELECTIONS: [&[&str]; 4] = [
    &["--workspace", "--all-targets", "--all-features"],
    &["--package=kemtls", "--no-default-features"],
    &["--package=kemtls"],
    &["--package=kemtls", "--all-features"],
];

pub(crate) fn run() -> Result<()> {
    lint()?;
    tools::test(announced(tools::cargo(".", "test").arg("--workspace")))
}

pub(crate) fn lint() -> Result<()> {
    for workspace in WORKSPACES {
        let manifest = format!("--manifest-path={workspace}/Cargo.toml");
        let mut format = tools::cargo_in(tools::repository());
        tools::run(announced(format.args(["fmt", &manifest, "--all", "--check"])))?;
    }
    for selection in SELECTIONS {
        let mut clippy = tools::cargo(".", "clippy");
        tools::run(announced(clippy.args(selection).args(["--", "--deny=warnings"])))?;
    }
    let mut doc = tools::cargo(".", "doc");
    doc.args(["--no-deps", "--all-features"]).env("RUSTDOCFLAGS", "--deny=warnings");
    tools::run(announced(&mut doc))?;
    dependencies::check()
}

fn announced(command: &mut Command) -> &mut Command {
    eprintln!("$ {}", tools::shown(command));
    command
}
