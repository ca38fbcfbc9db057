//! The proxy behind `kemtls serve` and `kemtls tunnel`.
//!
//! Its interface is those commands' flags and their configuration file, and each option is defined
//! once, here, for both. It has no Rust API: the hidden items are for `kemtls-cli` of the same
//! version, and may change in any release. Programs use the crate `kemtls`.

#![cfg(unix)]

mod command;
mod connection;
mod error;
mod file;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gate;
mod grant;
mod lanes;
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
mod status;
mod tunnel;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[doc(hidden)]
pub use self::{
    command::{Serve, Tunnel},
    error::Error,
    observe::{Log, facts, summary},
    options::{ClientOptions, parse_duration, parse_size},
};

/// Nothing that we guard is left half-changed by a panic, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
