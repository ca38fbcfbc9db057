//! A certificate's key, which is either a KEM's or a signature algorithm's.

use core::fmt;

use crate::{DecapsulationKey, Info, KemAlgorithm, SignatureAlgorithm, SigningKey};

/// The algorithm of a certificate's key. There will be no third kind, so a `match` needs no `_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAlgorithm {
    /// The holder proves who it is by decapsulating.
    Kem(&'static KemAlgorithm),
    /// The holder proves who it is by signing.
    Signature(&'static SignatureAlgorithm),
}

impl KeyAlgorithm {
    /// Names and standing.
    pub const fn info(self) -> &'static Info {
        match self {
            Self::Kem(row) => &row.info,
            Self::Signature(row) => &row.info,
        }
    }
}

impl fmt::Display for KeyAlgorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.info().name)
    }
}

/// A certificate's private key, with its row.
#[derive(Clone, Copy)]
pub enum KeyRef<'a> {
    /// For KEMTLS and PDK.
    Kem(&'static KemAlgorithm, &'a dyn DecapsulationKey),
    /// For signed TLS 1.3, and for a CA.
    Signing(&'static SignatureAlgorithm, &'a dyn SigningKey),
}

impl KeyRef<'_> {
    /// The row alone.
    pub const fn algorithm(self) -> KeyAlgorithm {
        match self {
            Self::Kem(row, _) => KeyAlgorithm::Kem(row),
            Self::Signing(row, _) => KeyAlgorithm::Signature(row),
        }
    }
}
