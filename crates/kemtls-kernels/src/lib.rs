//! The default handshake's public-key operations, for x86-64 CPUs with AVX-512. On any other
//! architecture this crate is empty.
//!
//! **Internal to kemtls.** It serves `kemtls-crypto`, which has a library for each of these
//! operations too, and it may change in any release.
//!
//! Every operation takes a [`Cpu`], which proves that its instructions can run.

#![no_std]
#![cfg(target_arch = "x86_64")]
#![allow(clippy::indexing_slicing, reason = "every index follows from the sizes of arrays")]

extern crate alloc;
#[cfg(test)]
extern crate std;

mod cpu;
mod lattice;
pub mod ml_dsa;
pub mod ml_kem;
pub mod sha256;
mod stack;
pub mod x25519;

pub use cpu::{Cpu, turn_off};
pub use stack::wiping_stack;
