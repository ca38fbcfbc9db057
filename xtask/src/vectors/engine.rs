//! The suites that need the engine's private items. They are its unit tests, behind the feature
//! `vectors`, and print a line for each case.

use std::{env, process::Command};

use anyhow::{Context, Result, ensure};

use super::suite::Suite;

pub(super) fn check_rfc8448(suite: &mut Suite) -> Result<()> {
    run_tests(suite, "vectors::rfc8448::")
}

pub(super) fn check_hpke_exports(suite: &mut Suite) -> Result<()> {
    run_tests(suite, "vectors::hpke::")
}

fn run_tests(suite: &mut Suite, module: &str) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    // Naming xtask too gives the dependencies the features with which they were just built.
    cargo.args(["test", "--quiet", "--package", "kemtls-proto", "--package", "xtask", "--lib"]);
    cargo.args(["--features", "kemtls-proto/vectors", "--", module, "--show-output"]);
    // A build script that watches what `cargo run` set for us would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output();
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
