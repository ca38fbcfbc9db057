//! The interfaces between kemtls and its algorithms.
//!
//! An algorithm is a row: a [`KemAlgorithm`], [`Group`], [`SignatureAlgorithm`] or
//! [`CipherSuite`] that holds its names, numbers and implementation. An [`Algorithms`] table of
//! such rows is a value handed to the engine and the PKI, so a KEM from another crate needs one
//! [`Kem`] implementation and one row.
//!
//! The traits are for others to implement, so a method that one gains will have a default.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod error;
mod info;
mod kem;
mod key;
mod plain;
mod secret;
mod signature;
mod symmetric;
mod table;

pub use error::CryptoError;
pub use info::{Cost, Family, Info, Status};
pub use kem::{
    DecapsulationKey, EncapsulationKey, EphemeralKey, Group, Kem, KemAlgorithm, KemSizes, KeyForm,
};
pub use key::{KeyAlgorithm, KeyRef};
#[doc(hidden)]
pub use plain::Plain;
pub use secret::SecretBytes;
pub use signature::{
    SignatureAlgorithm, SignatureScheme, Signer, SigningKey, Verifier, VerifyingKey,
};
pub use symmetric::{Aead, AeadKey, CipherSuite, Digest, Hash, HashState, HmacKey, TAG_LEN};
pub use table::{Algorithms, LeftOut, UnknownAlgorithm};

/// A source of cryptographically secure random bytes.
pub trait Random {
    /// Fills all of `bytes`.
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError>;

    /// Discards any bytes that were drawn ahead of their use. The engine calls this after each step
    /// of a handshake, so that none waits in memory that a fork or a snapshot could copy.
    fn discard_unused(&mut self) {}
}
