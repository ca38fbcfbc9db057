//! Runs the tests of `peers/bench-kems`, which build liboqs: BIKE against it, and the benchmark
//! against programs of our own.

use anyhow::Result;

use crate::{install, tools};

pub(crate) fn run() -> Result<()> {
    install::system_packages(&["cmake", "libclang-dev"])?;
    let selection = ["--release", "--package=kemtls-bench-kems"];
    tools::test(tools::cargo("peers", "test").args(selection))
}
