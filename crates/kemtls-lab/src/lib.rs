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

// The modules stand in layers, from the top down. Each uses only those that follow it, or that are
// in its own layer and do not use it in turn. `tests/lab/layers.rs` checks that no circle forms.

// The command, and the reports.
mod cli;
#[cfg(all(target_os = "linux", any(test, fuzzing)))]
pub mod fuzzing;
mod report;

// The experiments. Each measures, stores rows in the results, and makes a section of stored rows.
mod algorithms;
#[cfg(target_os = "linux")]
mod choose;
mod cpu;
mod firmware;
#[cfg(target_os = "linux")]
mod handshakes;
#[cfg(target_os = "linux")]
mod load;
#[cfg_attr(not(target_os = "linux"), path = "network_elsewhere.rs")]
mod network;
mod possession;
#[cfg(target_os = "linux")]
mod reproduce;

// What the experiments measure, and what they measure it with.
mod archive;
mod external;
#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod server;
#[cfg(target_os = "linux")]
mod setup;
mod timing;

// A run, and its files.
mod draw;
mod folder;
mod machine;
mod noise;
mod results;
mod run;

// The process and its terminal.
mod child;
mod clock;
mod failure;
mod interrupt;
mod progress;
mod terminal;

// Figures, tables and charts, as plain data.
mod samples;
mod stats;
mod status;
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
