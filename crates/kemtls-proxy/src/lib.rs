//! The proxy behind `kemtls serve` and `kemtls tunnel`.
//!
//! The command turns its flags or its configuration file into a [`plan::Plan`], and passes that to
//! [`run()`] or [`check()`]. This crate is internal: its interface may change in any release, and
//! programs use the crate `kemtls`.
//!
//! - `load` reads the files that a plan names into one `Service` for each listener, `reload` does
//!   so again when they change, and `status` judges whether clients could connect.
//! - `upkeep` fetches CRLs and renews certificates, through the [`Agent`] that the command gives.
//! - `life` gets the listening sockets, and handles signals, upgrades and the drain.
//! - `run` accepts connections. `serve` or `tunnel` makes the handshake, `routes` picks the
//!   backends, `targets` dials one of them, and `connection` and `relay` carry the data.
//! - `observe` has the log, the metrics and the health check.

#![cfg(unix)]

mod agent;
mod check;
mod connection;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod grant;
mod life;
mod load;
mod net;
mod observe;
pub mod plan;
mod problem;
mod relay;
mod reload;
mod routes;
mod run;
mod serve;
mod service;
mod status;
mod targets;
mod tunnel;
mod upkeep;

use kemtls_util::sync::lock;

pub use self::{
    agent::{Agent, Renewal},
    check::check,
    error::Error,
    load::fetch_crls,
    observe::{Log, Monitored, Page, serve_monitor, summary},
    problem::{Naming, Problem},
    run::run,
    service::Observer,
};
