//! Key files, validation and CRLs through its public API. One binary, since linking takes longer than the tests.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod containers;
mod crls;
mod cross_certificates;
#[allow(dead_code, reason = "the CA's tests use the rest")]
mod encoding;
mod encrypted;
mod files;
mod health;
mod keys;
#[allow(dead_code, reason = "the CA's tests use the rest")]
mod kit;
mod known_issuers;
mod large_keys;
mod lists;
mod long_paths;
mod names;
mod own_algorithm;
mod policies;
mod reloading;
mod unusual;
mod uris;
mod validation;
