//! Verifiable generation of ML-KEM, FrodoKEM and hybrid keys: a key is made together with a
//! zero-knowledge proof that its maker knows it, which stands in for the signature that a KEM key
//! cannot put on its certificate request.
//!
//! **The construction has had no outside review, and a flaw in it could leak the key. It is not
//! FIPS 203 key generation**: the keys have no seed. `docs/possession.md` gives the format, and
//! what a proof does and does not show.
//!
//! ```
//! use kemtls_pop::{Options, Parameters, generate, verify};
//!
//! let parameters = Parameters::new("MLKEM768-X25519", Parameters::DEFAULT_PARTIES)?;
//! let pending = generate(parameters, b"example.com", Options::default())?;
//! let request = [b"example.com", pending.public_key()].concat();
//! let key = pending.prove(&request)?;
//!
//! verify(parameters, key.public_key(), b"example.com", &request, key.proof(), Options::default())?;
//! # Ok::<(), kemtls_pop::Error>(())
//! ```

#![allow(
    clippy::indexing_slicing,
    reason = "every index follows from the parameters, to which input lengths are held first"
)]

mod challenge;
mod curve;
mod error;
mod kernel;
mod lattice;
mod options;
mod oracle;
mod pack;
mod parameters;
mod prover;
mod secret;
mod shares;
#[cfg(test)]
mod tests;
mod tree;
mod verifier;
mod views;

pub use error::Error;
// For this project's own checks and benchmarks: no part of the stable interface.
#[doc(hidden)]
pub use kemtls_simd::Kernel;
pub use options::Options;
pub use parameters::Parameters;
pub use prover::{PendingKey, ProvenKey, generate};
pub use verifier::verify;
