//! The suites that need the engine's private items. They are unit tests of the engine, which
//! `cargo test` ignores, and they print a line for each case.

use anyhow::{Context, Result, ensure};

use super::suite::Suite;
use crate::tools;

pub(super) fn check_rfc8448(suite: &mut Suite) -> Result<()> {
    run_tests(suite, "vectors::rfc8448::")
}

pub(super) fn check_hpke_exports(suite: &mut Suite) -> Result<()> {
    run_tests(suite, "vectors::hpke::")
}

fn run_tests(suite: &mut Suite, module: &str) -> Result<()> {
    let mut cargo = tools::cargo(".", "test");
    // With the whole workspace selected, the dependencies keep the features of the tests' build.
    cargo.args(["--quiet", "--workspace", "--lib"]);
    let output = cargo.args(["--", "--ignored", module, "--show-output"]).output();
    let output = output.context("cannot run cargo")?;

    let mut complaints = String::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        match line.split_once(": ") {
            Some(("case passed", name)) => suite.case(name, || Ok(())),
            Some(("passed over", what)) => suite.pass_over(what),
            _ if line.is_empty() => {}
            _ => complaints += &format!("\n    {line}"),
        }
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the tests in {module}{complaints}\n{errors}");
    Ok(())
}
