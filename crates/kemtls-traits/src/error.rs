//! How an algorithm fails.

use core::fmt;

use crate::Plain;

/// Why an algorithm refused or failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CryptoError {
    /// A public key has the wrong length or fails the algorithm's checks.
    InvalidPublicKey,
    /// A private key cannot be used; the text says why.
    InvalidPrivateKey(&'static str),
    /// A ciphertext has the wrong length or holds a bad point.
    InvalidCiphertext,
    /// A signature does not verify.
    BadSignature,
    /// An AEAD tag does not verify.
    BadTag,
    /// The random source failed.
    NoRandomness,
    /// The implementation failed for a reason of its own, which the text gives.
    Failed(&'static str),
}

impl fmt::Display for CryptoError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidPublicKey => f.write_str("the public key is not valid"),
            Self::InvalidPrivateKey(why) => {
                write!(f, "the private key is not valid: {}", Plain(*why))
            }
            Self::InvalidCiphertext => f.write_str("the ciphertext is not valid"),
            Self::BadSignature => f.write_str("the signature does not verify"),
            Self::BadTag => f.write_str("the authentication tag does not verify"),
            Self::NoRandomness => f.write_str("the random source failed"),
            Self::Failed(why) => f.write_str(why),
        }
    }
}

impl core::error::Error for CryptoError {}
