//! The algorithms of kemtls: one table of rows, and the system's random source.
//!
//! FrodoKEM, Classic McEliece and SLH-DSA take long to build, so their rows need the features
//! `frodo`, `mceliece` and `slh-dsa`, or `full` for all three.
//!
//! ```
//! use kemtls_crypto::{ALGORITHMS, SystemRandom};
//!
//! let kem = ALGORITHMS.kem("X-Wing")?.kem;
//! let key = kem.load_private(&kem.generate(&mut SystemRandom)?)?;
//!
//! let mut ciphertext = vec![0; kem.sizes().ciphertext];
//! let secret = kem.encapsulate(key.public_key(), &mut SystemRandom, &mut ciphertext)?;
//! assert_eq!(*key.decapsulate(&ciphertext)?, *secret);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(test)]
#[cfg(target_arch = "x86_64")]
mod comparison;
mod curve;
mod kem;
mod kernels;
#[cfg(target_arch = "x86_64")]
mod permit;
mod random;
mod sign;
mod stored;
mod symmetric;
mod table;
mod tuned;
mod wiped;

pub use kem::compose::{Curve, hybrid_group, hybrid_kem};
pub use kernels::{BackEnd, back_ends, turn_off_kernels};
pub use random::{BatchedRandom, SystemRandom};
pub use table::ALGORITHMS;
