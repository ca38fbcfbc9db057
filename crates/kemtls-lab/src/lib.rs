//! Which post-quantum set-up should I use, on my machine and my network?
//!
//! The `kemtls-lab` command answers that by measuring the engine. This library is the same
//! command over a table of your own, so that a KEM from another crate takes part in every
//! experiment. `examples/own_kem.rs` is a whole program.
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     let algorithms = kemtls::ALGORITHMS.clone();
//!     // Push your rows onto `algorithms.groups`, `.kems` or `.signatures`.
//!     kemtls_lab::run(algorithms)
//! }
//! ```

mod algorithms;
mod archive;
mod child;
mod cli;
mod clock;
mod cpu;
mod draw;
mod external;
mod failure;
mod firmware;
mod folder;
#[cfg(all(target_os = "linux", any(test, fuzzing)))]
pub mod fuzzing;
mod interrupt;
mod machine;
mod noise;
mod possession;
mod progress;
mod report;
mod results;
mod run;
mod stats;
mod status;
mod terminal;
mod timing;
mod view;

use std::process::ExitCode;

use kemtls_traits::Algorithms;

/// Runs the lab's command line, with this process's arguments, over `algorithms` and the
/// archive of withdrawn ones. A row of yours replaces one of the archive with its name or number.
///
/// Call it from `main`, before any thread is started, and with the same table each time: some
/// experiments start this program again as their server, link or profiler.
///
/// With glibc, linking this crate wraps `malloc` and its relatives, so that the heap of C
/// libraries can be measured. A program that sets another global allocator hides its own heap.
pub fn run(mut algorithms: Algorithms) -> ExitCode {
    if std::env::var_os("KEMTLS_NO_KERNELS").is_some_and(|value| !value.is_empty()) {
        kemtls_crypto::turn_off_kernels();
    }
    archive::add_to(&mut algorithms);
    cli::run(Box::leak(Box::new(algorithms))).map_or_else(failure::report, |()| ExitCode::SUCCESS)
}

// The experiments over a network.
#[cfg(target_os = "linux")]
mod choose;
#[cfg(target_os = "linux")]
mod handshakes;
#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod load;
#[cfg_attr(not(target_os = "linux"), path = "network_elsewhere.rs")]
mod network;
#[cfg(target_os = "linux")]
mod reproduce;
#[cfg(target_os = "linux")]
mod server;
#[cfg(target_os = "linux")]
mod setup;
