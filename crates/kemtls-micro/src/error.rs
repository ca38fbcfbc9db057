//! Why the KEM refuses a key, a ciphertext or a buffer, or the client a setting.

use core::fmt;

#[cfg(feature = "pdk")]
use kemtls_traits::Plain;

/// Why a key, a ciphertext or a setting was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A key, a ciphertext or the buffer for one has the wrong length.
    #[non_exhaustive]
    Length {
        /// Which it is.
        what: &'static str,
        /// Its length.
        len: usize,
        /// The length at this level.
        expected: usize,
    },
    /// A public key holds a coefficient that is not below q (FIPS 203, section 7.2).
    InvalidPublicKey,
    /// A private key's hash is not that of its public key (FIPS 203, section 7.3).
    InvalidPrivateKey,
    /// An X25519 point has a small order, so its shared secret would be zero.
    SmallOrder,
    /// An X25519 table is damaged, or was made for another key.
    InvalidTable,
    /// The random source failed.
    NoRandomness,
    /// A client cannot work with what it was given; the text says why.
    Config(&'static str),
    /// The bytes are not a device's keys. Erased flash gives this.
    NoKeys,
    /// A device's keys are cut short, or do not match their checksum.
    DamagedKeys,
    /// A device's keys are in the format of a later release.
    NewerKeys,
    /// New server keys need more memory than the device has for a connection.
    KeysTooLarge,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Length { what, len, expected } => {
                #[cfg(feature = "pdk")]
                let (what, len, expected) = (Plain(*what), Plain(*len), Plain(*expected));
                return write!(f, "the {what} has {len} bytes, and must have {expected}");
            }
            Self::InvalidPublicKey => "the public key holds a coefficient that is out of range",
            Self::InvalidPrivateKey => "the private key does not hold the hash of its public key",
            Self::SmallOrder => "the X25519 point has a small order",
            Self::InvalidTable => "the X25519 table is damaged, or is for another key",
            Self::NoRandomness => "the random source failed",
            Self::Config(why) => why,
            Self::NoKeys => "there are no keys: `kemtls device keys` writes them",
            Self::DamagedKeys => "the keys are damaged",
            Self::NewerKeys => "the keys are for a newer program",
            Self::KeysTooLarge => "the new server keys need more memory than the device has",
        })
    }
}

impl core::error::Error for Error {}
