//! ML-KEM (FIPS 203) in about 3 KB of stack, and a KEMTLS client for 16 KB of RAM.
//!
//! The KEM has no heap, and works in its caller's buffers with its caller's randomness. It is
//! portable Rust, with assembly for the Cortex-M0 and M0+.
//!
//! ```
//! use kemtls_micro::ML_KEM_512;
//! # let mut random = getrandom::SysRng;
//!
//! let mut key_buffer = [0; ML_KEM_512.private_key_len()];
//! let private_key = ML_KEM_512.generate(&mut random, &mut key_buffer)?;
//!
//! // The sender checks the public key as it arrives.
//! let public_key = ML_KEM_512.public_key(private_key.public_key().as_bytes())?;
//! let (mut ciphertext, mut sent) = ([0; ML_KEM_512.ciphertext_len()], [0; 32]);
//! public_key.encapsulate(&mut random, &mut ciphertext, &mut sent)?;
//!
//! let mut received = [0; 32];
//! private_key.decapsulate(&ciphertext, &mut received)?;
//! assert_eq!(sent, received);
//! # Ok::<(), kemtls_micro::Error>(())
//! ```
//!
//! Seeds, polynomials and hash states are wiped before each call returns. The buffers that hold a
//! private key and a shared secret are the caller's to wipe.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `pdk` | The module `pdk`: a client for a server whose key is known |
//! | `async` | That client over `embedded-io-async` |
//! | `std` | For that client on a computer, a lock and threads from the standard library |
//! | `x25519` | To that client, the hybrid of ML-KEM-768 and X25519 |
//! | `study` | The module `study`: round-3 Kyber and its variants, **not for use**, and free to change in any release |

#![no_std]

#[cfg(feature = "pdk")]
extern crate alloc;

#[doc(hidden)]
pub mod chacha;
mod encoding;
mod error;
mod field;
mod fips203;
mod kem;
mod kernel;
#[cfg(feature = "pdk")]
pub mod pdk;
mod pke;
mod poly;
#[doc(hidden)]
pub mod sha256;
mod sponge;
#[cfg(feature = "study")]
pub mod study;
mod symmetric;
pub mod x25519;

pub use error::Error;
pub use fips203::{ML_KEM_512, ML_KEM_768, ML_KEM_1024};
pub use kem::{Kem, PrivateKey, PublicKey};
pub use rand_core;
