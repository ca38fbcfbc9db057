//! Tests verifiable key generation from C and Go, with other KEM libraries, and under valgrind.

mod decapsulation;
mod languages;

use anyhow::{Result, ensure};
use xtask::product::Possession;

use self::languages::Library;
use crate::{tools, valgrind};

pub(crate) fn run(args: Possession) -> Result<()> {
    if args.figures {
        return figures();
    }
    let library = Library::build(&[])?;
    library.test_from_c()?;
    library.test_from_go()?;
    decapsulation::check(&languages::exchange(&library.go_program()?)?)?;
    follow_the_provers_secrets()
}

/// Runs `xtask/constant-time-pop`, built as the product is shipped, under valgrind.
fn follow_the_provers_secrets() -> Result<()> {
    let mut build = tools::cargo(".", "build");
    build.args(["--release", "--package=constant-time-pop", "--features=kemtls-pop/memcheck"]);
    valgrind::follow_secrets(&tools::built(&mut build)?, &[])
}

fn figures() -> Result<()> {
    let go_program = Library::build(&["--release", "--no-default-features"])?.go_program()?;
    let status = tools::cargo("peers", "run")
        .args(["--release", "--package=kemtls-bench-possession", "--bin=possession-figures"])
        .arg(go_program)
        .status()?;
    ensure!(status.success(), "the measurement failed");
    Ok(())
}
