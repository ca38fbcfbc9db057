//! The code-based KEMs HQC (v5.1) and BIKE (round 4), in constant time.
//!
//! The crate has no random source of its own. Seeds and randomness must be fresh output of a
//! cryptographically secure generator, and the caller wipes them.
//!
//! ```
//! use kemtls_codes::Kem;
//! # let random_bytes = |len: usize| vec![7; len];
//!
//! let kem = Kem::HQC_1;
//! let private_key = kem.private_key(&random_bytes(kem.seed_len()))?;
//!
//! let public_key = kem.public_key(private_key.public_key())?;
//! let mut ciphertext = vec![0; kem.ciphertext_len()];
//! let secret = public_key.encapsulate(&random_bytes(kem.randomness_len()), &mut ciphertext)?;
//!
//! assert_eq!(private_key.decapsulate(&ciphertext)?.as_bytes(), secret.as_bytes());
//! # Ok::<(), kemtls_codes::Error>(())
//! ```
//!
//! # Kernels
//!
//! Both schemes work in GF(2)\[X\] / (X^n - 1), and share the arithmetic of a [`Kernel`]. The
//! fastest that the CPU can run is chosen at run time. Each splits a product by Toom-3 and
//! Karatsuba.
//!
//! | Kernel | Needs | Shortest products |
//! | --- | --- | --- |
//! | `avx512` | AVX-512 with VBMI2, VPCLMULQDQ and GFNI: Ice Lake, Zen 4 or later | Nine 128-bit blocks, four products to a vector |
//! | `avx2` | AVX2, BMI2 and PCLMULQDQ | Nine 128-bit blocks |
//! | `portable` | An integer multiplier that takes constant time | Integer products of every fifth bit |
//!
//! # Resistance to timing leaks
//!
//! | Step | Method |
//! | --- | --- |
//! | Ring products | Sparse factors are multiplied as dense ones |
//! | Setting secret positions | Every word is visited for every position |
//! | Sampling errors and BIKE's keys | The number of draws is fixed, and a repeat is replaced by mask |
//! | Reed-Muller decoding | The whole transform is computed, and its maximum is found without a branch |
//! | Reed-Solomon decoding | There are no log tables, and Berlekamp-Massey takes all 2t steps |
//! | BIKE's decoder | All seven passes run. Counters lie in bit planes, and a barrel shifter reads every candidate |
//! | BIKE's inversion | The ring's length fixes the chain of products and permutations |
//! | Implicit rejection | A mask chooses between the accepted and the rejected value |
//!
//! No secret is divided. Masks pass through `black_box`, which discourages the compiler from
//! turning them into branches but promises nothing, so `cargo xtask constant-time` checks the
//! compiled code.
//!
//! One thing is public on purpose. HQC's key generation samples by rejection, and its time shows
//! which candidates were dropped. That says nothing of the positions that were kept.
//!
//! Keys, shared secrets, hash states and heap buffers with secrets are wiped when they are dropped.
//! Registers and temporaries on the stack are not.

#![no_std]

extern crate alloc;

mod bike;
mod error;
mod hash;
mod hqc;
mod kem;
mod kernel;
mod ring;
mod secret;
#[cfg(test)]
mod seeded;

pub use error::Error;
pub use kem::{Kem, PrivateKey, PublicKey, SharedSecret};
pub use kernel::Kernel;
