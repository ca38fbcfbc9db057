//! A hybrid's curve half, which shows possession by signing once.

#[cfg(feature = "nist-curves")]
mod ecdsa;
mod xeddsa;

use crate::{
    Error,
    oracle::{Oracle, Tag, length_of},
    secret::Buffer,
};

const LABEL: &[u8] = b"kemtls hybrid possession";

#[derive(Clone, Copy)]
pub(crate) enum Curve {
    X25519,
    #[cfg(feature = "nist-curves")]
    Nist(&'static ecdsa::Nist),
}

impl Curve {
    #[cfg(feature = "nist-curves")]
    pub(crate) const P256: Self = Self::Nist(&ecdsa::P256);
    #[cfg(feature = "nist-curves")]
    pub(crate) const P384: Self = Self::Nist(&ecdsa::P384);
    #[cfg(feature = "nist-curves")]
    pub(crate) const P521: Self = Self::Nist(&ecdsa::P521);

    pub(crate) fn scalar_len(self) -> usize {
        match self {
            Self::X25519 => 32,
            #[cfg(feature = "nist-curves")]
            Self::Nist(curve) => curve.bits.div_ceil(8),
        }
    }

    pub(crate) fn point_len(self) -> usize {
        if matches!(self, Self::X25519) { 32 } else { 1 + 2 * self.scalar_len() }
    }

    pub(crate) fn signature_len(self) -> usize {
        2 * self.scalar_len()
    }

    pub(crate) fn verify(
        self,
        point: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), Error> {
        match self {
            Self::X25519 => xeddsa::verify(point, message, signature),
            #[cfg(feature = "nist-curves")]
            Self::Nist(curve) => curve.verify(point, message, signature),
        }
    }
}

pub(crate) struct CurveKey {
    curve: Curve,
    pub(crate) scalar: Buffer<u8>,
    pub(crate) point: Vec<u8>,
}

impl CurveKey {
    pub(crate) fn generate(curve: Curve) -> Result<Self, Error> {
        let (scalar, point) = match curve {
            Curve::X25519 => xeddsa::generate()?,
            #[cfg(feature = "nist-curves")]
            Curve::Nist(curve) => curve.generate()?,
        };
        Ok(Self { curve, scalar, point })
    }

    pub(crate) fn sign(self, message: &[u8]) -> Result<Vec<u8>, Error> {
        match self.curve {
            Curve::X25519 => xeddsa::sign(&self.scalar, message),
            #[cfg(feature = "nist-curves")]
            Curve::Nist(curve) => curve.sign(&self.scalar, &self.point, message),
        }
    }
}

/// What the curve half signs. The lattice proof covers the whole public key and both contexts.
pub(crate) fn message(oracle: &Oracle, ctx2: &[u8], lattice_proof: &[u8]) -> Vec<u8> {
    let hash = oracle.hash(Tag::LatticeProof, &[lattice_proof]);
    [LABEL, &oracle.parameters.identifier(), &length_of(ctx2), ctx2, &hash].concat()
}
