//! What earlier releases stored must open whole, and what later ones store must be left alone.
//!
//! The samples are in `v1`, and are never made anew. `tests/acme/formats.rs` opens `v1/acme`.

#![cfg(unix)]
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod authority;
mod handshakes;
mod keys;
#[allow(dead_code, reason = "the tests of connections use the rest")]
#[path = "../connections/kit.rs"]
mod kit;
mod newer;
mod proxy;
mod samples;
