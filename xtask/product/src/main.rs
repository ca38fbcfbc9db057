//! The chores that call the product's crates. `cargo xtask` builds this program as the tests are
//! built, and hands it the command line, which `xtask::product` declares.

// A chore reads only the project's own test data, and may stop on a surprise in it.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod avx512;
mod firmware;
mod limits;
mod possession;
mod vectors;

use xtask::{emulator, install, product::Chore, tools, valgrind};

fn main() -> anyhow::Result<()> {
    match xtask::chosen_chore() {
        Chore::Vectors => vectors::run(),
        Chore::Avx512(args) => avx512::run(args),
        Chore::Possession(args) => possession::run(args),
        Chore::Limits(args) => limits::run(args),
        Chore::Firmware(args) => firmware::run(args),
    }
}
