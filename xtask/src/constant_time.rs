//! Runs `xtask/constant-time`, built as the product is shipped, under valgrind.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, bail, ensure};

use crate::tools;

/// The status by which valgrind's findings differ from the program's own failure.
const FOUND: i32 = 42;

pub(crate) fn run() -> Result<()> {
    let mut build = tools::cargo(".", "build");
    let program = tools::built(build.args(["--release", "--package", "constant-time"]))?;

    for leak in ["planted-branch", "planted-address"] {
        let report = findings(&program, leak)?.unwrap_or_default();
        ensure!(report.contains(&leak.replace('-', "_")), "valgrind missed the {leak}\n{report}");
        println!("{leak:<16} caught");
    }

    let kernels = tools::output(&mut Command::new(&program))?;
    ensure!(!kernels.is_empty(), "there is no kernel to check");
    for kernel in kernels.lines() {
        if let Some(report) = findings(&program, kernel)? {
            bail!("with the {kernel} kernel, a branch or an address depends on a secret\n{report}");
        }
        println!("{kernel:<16} no branch or address depends on a secret");
    }
    Ok(())
}

/// Valgrind's report, if it found anything.
fn findings(program: &Path, case: &str) -> Result<Option<String>> {
    let output = Command::new("valgrind")
        .current_dir(tools::repository().join("xtask/constant-time"))
        .args(["--quiet", "--leak-check=no", "--suppressions=declassified.supp"])
        .arg(format!("--error-exitcode={FOUND}"))
        .arg(program)
        .arg(case)
        .output()
        .context("cannot run valgrind; is it installed?")?;
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(0) => Ok(None),
        Some(FOUND) => Ok(Some(report)),
        _ => bail!("{case} did not run to its end ({})\n{report}", output.status),
    }
}
