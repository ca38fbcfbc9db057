//! Verifiable generation, as other languages, other KEM libraries and valgrind see it.

mod constant_time;
mod decapsulation;
mod languages;

use anyhow::{Result, ensure};

use self::languages::Library;
use crate::tools;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Measure instead: times, the largest proof's memory, and what the Go package costs
    #[arg(long)]
    figures: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    if args.figures {
        return figures();
    }
    let library = Library::build(&[])?;
    library.test_from_c()?;
    library.test_from_go()?;
    decapsulation::check(&languages::exchange(&library.go_program()?)?)?;
    constant_time::check()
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
