//! The PKI through its public API. One binary, since linking takes longer than the tests.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod ca;
mod challenges;
mod crls;
mod cross_certificates;
mod encoding;
mod encrypted;
mod files;
mod keys;
mod kit;
mod large_keys;
mod lists;
mod long_paths;
mod names;
mod outlook;
mod own_algorithm;
mod policies;
mod properties;
mod records;
mod requests;
mod statements;
mod succession;
mod validation;
mod writing;
