//! Looks for branches and addresses that depend on a secret. The program under test marks its
//! secrets as undefined memory, and valgrind reports each such use of them.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, bail, ensure};

use crate::{install, tools};

/// Cases that leak on purpose. A check that does not catch them proves nothing.
pub const PLANTED_LEAKS: [&str; 2] = ["planted-branch", "planted-address"];

/// The exit status by which valgrind's findings differ from the program's own failure.
const FOUND: i32 = 42;

/// Checks each kernel that `program` lists when it is given `listing` as its arguments. Given the
/// name of a kernel, or of a planted leak, the program must run that.
pub fn follow_secrets(program: &Path, listing: &[&str]) -> Result<()> {
    install::system_packages(&["valgrind"])?;
    for leak in PLANTED_LEAKS {
        let report = findings(program, leak)?.unwrap_or_default();
        ensure!(report.contains(&leak.replace('-', "_")), "valgrind missed the {leak}\n{report}");
    }
    println!("valgrind catches a planted branch and a planted address");

    // Valgrind has no AVX-512, so the list is made under it too.
    let kernels =
        tools::output(Command::new("valgrind").arg("--quiet").arg(program).args(listing))?;
    ensure!(!kernels.is_empty(), "there is no kernel to check");
    for kernel in kernels.lines() {
        if let Some(report) = findings(program, kernel)? {
            bail!("with the {kernel} kernel, a branch or an address depends on a secret\n{report}");
        }
        println!("{kernel:<9}valgrind: no branch or address depends on a secret");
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
        .context("cannot run valgrind")?;
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(0) => Ok(None),
        Some(FOUND) => Ok(Some(report)),
        _ => bail!("{case} did not run to its end ({})\n{report}", output.status),
    }
}
