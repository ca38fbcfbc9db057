//! The errors of both schemes. They depend only on lengths and public keys, never on a secret.

use core::fmt;

/// Why an input was refused. A damaged ciphertext of the right length is never an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A seed does not have [`Kem::seed_len`](crate::Kem::seed_len) bytes.
    SeedLength,
    /// The randomness does not have [`Kem::randomness_len`](crate::Kem::randomness_len) bytes.
    RandomnessLength,
    /// A ciphertext, or the buffer for one, does not have
    /// [`Kem::ciphertext_len`](crate::Kem::ciphertext_len) bytes.
    CiphertextLength,
    /// A public key has the wrong length, or a spare bit of its last byte is set.
    InvalidPublicKey,
    /// Two values inside the crate differ in length where they must not. That would be a bug here.
    Internal,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SeedLength => "the seed has the wrong length",
            Self::RandomnessLength => "the randomness has the wrong length",
            Self::CiphertextLength => "the ciphertext has the wrong length",
            Self::InvalidPublicKey => "the public key has the wrong length or a spare bit set",
            Self::Internal => {
                "two internal values differ in length, which is a bug in kemtls-codes"
            }
        })
    }
}

impl core::error::Error for Error {}
