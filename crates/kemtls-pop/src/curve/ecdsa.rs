//! ECDSA with an ECDH key, through AWS-LC. A signature is r and s at their full lengths.

use aws_lc_rs::{
    agreement,
    rand::SystemRandom,
    signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, ParsedPublicKey},
};

use crate::{Error, secret::Buffer};

pub(crate) struct Nist {
    pub(super) bits: usize,
    agreement: &'static agreement::Algorithm,
    signing: &'static EcdsaSigningAlgorithm,
}

pub(super) static P256: Nist = Nist {
    bits: 256,
    agreement: &agreement::ECDH_P256,
    signing: &signature::ECDSA_P256_SHA256_FIXED_SIGNING,
};
pub(super) static P384: Nist = Nist {
    bits: 384,
    agreement: &agreement::ECDH_P384,
    signing: &signature::ECDSA_P384_SHA384_FIXED_SIGNING,
};
pub(super) static P521: Nist = Nist {
    bits: 521,
    agreement: &agreement::ECDH_P521,
    signing: &signature::ECDSA_P521_SHA512_FIXED_SIGNING,
};

impl Nist {
    pub(super) fn generate(&self) -> Result<(Buffer<u8>, Vec<u8>), Error> {
        // A draw is out of range with probability 2^-32 at most.
        for _ in 0..4 {
            let mut scalar = Buffer::random(self.bits.div_ceil(8))?;
            scalar[0] &= 0xff >> (self.bits.wrapping_neg() % 8);
            if let Ok(key) = agreement::PrivateKey::from_private_key(self.agreement, &scalar) {
                let point = key.compute_public_key().map_err(|_| Error::CurveFailed)?;
                return Ok((scalar, point.as_ref().to_vec()));
            }
        }
        Err(Error::CurveFailed)
    }

    pub(super) fn sign(
        &self,
        scalar: &[u8],
        point: &[u8],
        message: &[u8],
    ) -> Result<Vec<u8>, Error> {
        let key = EcdsaKeyPair::from_private_key_and_public_key(self.signing, scalar, point);
        let signature = key.ok().and_then(|key| key.sign(&SystemRandom::new(), message).ok());
        Ok(signature.ok_or(Error::CurveFailed)?.as_ref().to_vec())
    }

    pub(super) fn verify(
        &'static self,
        point: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), Error> {
        // The library takes other encodings too, and the KEM does not.
        let key = ParsedPublicKey::new(&**self.signing, point).ok().filter(|_| point[0] == 4);
        let key = key.ok_or(Error::MalformedPublicKey)?;
        key.verify_sig(message, signature).map_err(|_| Error::CurveSignature)
    }
}
