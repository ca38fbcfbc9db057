//! The CA and requests through their public API. One binary, since linking takes longer than the
//! tests.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod ca;
mod challenges;
#[path = "../../../kemtls-pki/tests/pki/encoding.rs"]
#[allow(dead_code, reason = "the verifier's tests use the rest")]
mod encoding;
mod external;
mod kills;
#[path = "../../../kemtls-pki/tests/pki/kit.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the verifier's tests use the rest")]
mod kit;
mod permitted;
mod properties;
mod publishing;
mod records;
mod requests;
mod rotation;
mod statements;
