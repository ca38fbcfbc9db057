//! The proxy behind `kemtls serve` and `kemtls tunnel`.
//!
//! Its interface is those commands' flags and their configuration file. Each option is defined
//! once, here, for both; the types are opaque, and are made by `clap`.

#![cfg(unix)]
#![forbid(unsafe_code)]

mod command;
mod connection;
mod error;
mod file;
mod gate;
mod load;
mod net;
mod observe;
mod options;
mod pattern;
mod relay;
mod reload;
mod routes;
mod run;
mod serve;
mod service;
mod succession;
mod tunnel;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use command::{Serve, Tunnel};
pub use error::Error;
pub use observe::{facts, summary};
pub use options::{ClientOptions, parse_duration, parse_size};

/// Nothing that we guard is left half-changed by a panic, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
