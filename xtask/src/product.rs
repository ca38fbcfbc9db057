//! The command lines of the chores that `xtask-product` runs. They are declared here, so that
//! `--help` and a wrong call are answered before anything is built.

use std::{env, os::unix::process::CommandExt, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::tools;

/// The chores that call the product's crates.
#[derive(clap::Subcommand)]
pub enum Chore {
    /// Check the published test vectors in ../shared/vectors
    Vectors,
    /// Run the AVX-512 kernels in an emulator
    Avx512(Avx512),
    /// Test verifiable key generation from C and Go, with OpenSSL 4, and under valgrind
    Possession(Possession),
    /// Try each limit under caps on memory and time, and measure growth at ten times the size
    Limits(Limits),
    /// Build ML-KEM and the PDK client for a Cortex-M0+, then test and measure them in emulators
    Firmware(Firmware),
}

/// Builds `xtask-product`, and replaces this process by it, with the same command line.
pub fn hand_over() -> Result<()> {
    let program = tools::program("bin", "xtask-product")?;
    Err(Command::new(program).args(env::args_os().skip(1)).exec())
        .context("cannot run xtask-product")
}

/// The options of `cargo xtask avx512`.
#[derive(clap::Args)]
pub struct Avx512 {
    /// How many of each KEM's 100 known answers to make
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=100))]
    pub answers: u8,
}

/// The options of `cargo xtask possession`.
#[derive(clap::Args)]
pub struct Possession {
    /// Measure instead: times, the largest proof's memory, and what the Go package costs
    #[arg(long)]
    pub figures: bool,
}

/// The options of `cargo xtask limits`.
#[derive(clap::Args)]
pub struct Limits {
    /// Run only the trials whose names hold this, such as growth
    pub word: Option<String>,
    /// Try this program, such as a release build, in place of the tests' build
    #[arg(long, value_name = "FILE")]
    pub program: Option<PathBuf>,
}

/// The options of `cargo xtask firmware`.
#[derive(clap::Args)]
pub struct Firmware {
    /// Print the figures as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Build core and alloc from source even if the target is installed
    #[arg(long)]
    pub build_std: bool,
}
