//! Hybrids of a curve and a KEM from elsewhere.

use kemtls_traits::Kem;

use super::{
    dh::{self, Dh},
    hybrid::Hybrid,
};

/// The classical half of a hybrid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Curve {
    /// Curve25519.
    X25519,
    /// NIST's P-256.
    P256,
    /// NIST's P-384.
    P384,
    /// NIST's P-521.
    P521,
}

impl Curve {
    const fn exchange(self) -> &'static Dh {
        match self {
            Self::X25519 => &dh::X25519,
            Self::P256 => &dh::P256,
            Self::P384 => &dh::P384,
            Self::P521 => &dh::P521,
        }
    }
}

/// For a [`Group`](kemtls_traits::Group): shares and secrets are the curve's, then the KEM's.
/// Only the handshake's transcript binds them, so this is no certificate key.
pub const fn hybrid_group(curve: Curve, kem: &'static dyn Kem) -> impl Kem {
    Hybrid::curve_first(curve.exchange(), kem)
}

/// For the [`KemAlgorithm`](kemtls_traits::KemAlgorithm) with this scheme number. Its combiner
/// binds both keys and both ciphertexts, so it is sound for any KEM.
pub const fn hybrid_kem(curve: Curve, kem: &'static dyn Kem, scheme: u16) -> impl Kem {
    Hybrid::arc(scheme, curve.exchange(), kem)
}
