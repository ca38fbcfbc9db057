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
