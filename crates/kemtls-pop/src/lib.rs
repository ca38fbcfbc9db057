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
//!
//! # How it works
//!
//! A lattice public key is a linear image of a short vector. The prover shows the linear relation
//! by MPC-in-the-head: it splits the vector into shares among N simulated parties, commits to them,
//! and opens all but one. It shows that the vector is short by cut-and-choose: it commits to M
//! short values, a hash picks some of them to be opened, and the rest become the key.
//!
//! The method is that of Güneysu, Hodges, Land, Ounsworth, Stebila and Zaverucha (CCS 2022). In the
//! source, "Algorithm 1" and "Algorithm 2" are the prover and the verifier as their research code
//! sets them out (Chair-for-Security-Engineering/KEM-NIZKPoP, `frodo-zkpop/zkpop/zkpop.tex`). The
//! letters, such as h1, Δ and G, are those of "Format, version 1" in `docs/possession.md`, which
//! defines every byte. Ours differs from theirs in these ways:
//!
//! - The parties' seeds are the leaves of a tree, so log N nodes open all but one.
//! - Every party has a seed, and a public offset Δ corrects the sum of the shares.
//! - The first digest binds the values through Δ, and has no commitment for each value.
//! - The parties sit on a hypercube, and there is a view for each dimension, not for each party.
//! - The digests take two contexts, which bind the proof to a request.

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
pub use options::{Kernel, Options};
pub use parameters::Parameters;
pub use prover::{PendingKey, ProvenKey, generate};
pub use verifier::verify;
