//! Runs `xtask/constant-time-pop`, built as the product is shipped, under valgrind.

use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::{constant_time::findings, tools};

pub(super) fn check() -> Result<()> {
    tools::from_debian(&["valgrind"])?;
    let mut build = tools::cargo(".", "build");
    build.args(["--release", "--package=constant-time-pop", "--features=kemtls-pop/memcheck"]);
    let program = tools::built(&mut build)?;

    // Valgrind has no AVX-512, so it is asked which kernels it can run.
    let kernels = tools::output(Command::new("valgrind").arg("--quiet").arg(&program))?;
    ensure!(!kernels.is_empty(), "there is no kernel to check");
    for kernel in kernels.lines() {
        if let Some(report) = findings(&program, kernel)? {
            bail!("with the {kernel} kernel, the prover leaks\n{report}");
        }
        println!("{kernel:<36}no branch or address of the prover depends on a secret");
    }
    for leak in ["planted-branch", "planted-address"] {
        let report = findings(&program, leak)?.unwrap_or_default();
        ensure!(report.contains(&leak.replace('-', "_")), "valgrind missed the {leak}\n{report}");
        println!("{leak:<36}caught");
    }
    Ok(())
}
