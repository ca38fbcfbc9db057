//! The project's chores.

// A chore reads only the project's own test data, and may stop on a surprise in it.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod vectors;

use clap::Parser;

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Check the published test vectors in ../shared/vectors
    Vectors,
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Vectors => vectors::run(),
    }
}
