//! What the two programs of chores share. `xtask` builds in seconds, because it links none of the
//! product. For a chore that calls the product's crates, it builds and runs `xtask-product`.

// A chore reads only the project's own test data, and may stop on a surprise in it.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

pub mod emulator;
pub mod install;
pub mod product;
pub mod tools;
pub mod valgrind;

/// The command line of both programs, which differ in their set of chores.
#[derive(clap::Parser)]
#[command(bin_name = "cargo xtask", about = "The project's chores", long_about = None)]
struct CommandLine<Chore: clap::Subcommand> {
    /// Install missing system packages with apt-get, which needs root
    #[arg(long, global = true)]
    install: bool,
    #[command(subcommand)]
    chore: Chore,
}

/// Reads the command line, puts `--install` into effect, and returns the chore to run.
pub fn chosen_chore<Chore: clap::Subcommand>() -> Chore {
    let CommandLine { install, chore } = clap::Parser::parse();
    install::set_allowed(install);
    chore
}
