//! `demo`, `serve`, `tunnel` and `connect`, as real processes on loopback.

#![cfg(unix)]
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod bad_peers;
mod code_based;
mod data;
mod devices;
mod kit;
mod limits;
mod negotiation;
mod probe;
mod proxy;
mod reports;
mod smaller_flights;
mod stored_keys;
