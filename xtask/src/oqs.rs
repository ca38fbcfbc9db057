//! Runs the tests of `peers/bench-kems`, which build liboqs.

use anyhow::{Result, ensure};

use crate::tools;

pub(crate) fn run() -> Result<()> {
    tools::from_debian(&["cmake", "libclang-dev"])?;
    let mut test = tools::cargo("peers", "test");
    let status = test.args(["--release", "--package=kemtls-bench-kems", "--test=oqs"]).status()?;
    ensure!(status.success(), "the tests against liboqs failed");
    Ok(())
}
