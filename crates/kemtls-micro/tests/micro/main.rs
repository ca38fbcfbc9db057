//! The crate on the host. `cargo xtask firmware` tests the assembly.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod board;
mod client;
mod dialling;
mod hostile;
mod kem;
mod keys;
mod kit;
mod memory;
mod variants;

use rand_core::{TryCryptoRng, TryRng};

/// A random source that has failed.
struct Dead;

impl TryRng for Dead {
    type Error = std::fmt::Error;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        Err(std::fmt::Error)
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        Err(std::fmt::Error)
    }

    fn try_fill_bytes(&mut self, _: &mut [u8]) -> Result<(), Self::Error> {
        Err(std::fmt::Error)
    }
}

impl TryCryptoRng for Dead {}

#[track_caller]
fn assert_says<T>(result: Result<T, impl ToString>, part: &str) {
    let text = result.err().expect("it did not fail").to_string();
    assert!(text.contains(part), "{text:?} does not say {part:?}");
}
