use aws_lc_rs::{
    rand::SystemRandom,
    signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, EcdsaVerificationAlgorithm},
};
use kemtls_traits::{
    CryptoError, Random, SecretBytes, SignatureScheme, Signer, SigningKey, Verifier,
};

use super::{SIGNING_FAILED, WRONG_SCHEME};
use crate::{
    curve::{self, Curve, KeyPair},
    stored::ec,
    tuned::{self, EcdsaKey},
};

/// ECDSA on one curve with one hash.
#[derive(Clone, Copy)]
pub(crate) struct Ecdsa {
    pub(crate) curve: &'static Curve,
    /// The greatest length of a signature.
    pub(crate) signature_len: usize,
    signing: &'static EcdsaSigningAlgorithm,
    verification: &'static EcdsaVerificationAlgorithm,
    tuned: fn(&[u8]) -> Option<Box<dyn EcdsaKey>>,
    in_composite: bool,
}

pub(crate) static P256: Ecdsa = Ecdsa {
    curve: &curve::P256,
    signature_len: 72,
    signing: &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
    verification: &signature::ECDSA_P256_SHA256_ASN1,
    tuned: tuned::p256_signing_key,
    in_composite: false,
};

pub(crate) static P384: Ecdsa = Ecdsa {
    curve: &curve::P384,
    signature_len: 104,
    signing: &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
    verification: &signature::ECDSA_P384_SHA384_ASN1,
    tuned: |_| None,
    in_composite: false,
};

pub(crate) static P521: Ecdsa = Ecdsa {
    curve: &curve::P521,
    signature_len: 139,
    signing: &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
    verification: &signature::ECDSA_P521_SHA512_ASN1,
    tuned: |_| None,
    in_composite: false,
};

impl Ecdsa {
    /// The same algorithm, with private keys as the composite signature draft stores them.
    pub(crate) const fn in_composite(self) -> Self {
        Self { in_composite: true, ..self }
    }

    /// A verifier for this curve with another hash.
    pub(crate) const fn verifier(self, verification: &'static EcdsaVerificationAlgorithm) -> Self {
        Self { verification, ..self }
    }

    fn write(&self, pair: &KeyPair) -> SecretBytes {
        if self.in_composite {
            ec::write_with_curve(self.curve, pair)
        } else {
            ec::write_with_point(pair)
        }
    }
}

impl Signer for Ecdsa {
    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(self.write(&self.curve.generate(random)?))
    }

    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        let pair = ec::read(self.curve, private_key)?;
        let (scalar, point) = (pair.scalar(), pair.point());
        let key = match (self.tuned)(&ec::write_with_point(&pair)) {
            Some(key) => key,
            None => Box::new(
                EcdsaKeyPair::from_private_key_and_public_key(self.signing, scalar, point)
                    .or(Err(CryptoError::InvalidPrivateKey("it is not an ECDSA key")))?,
            ),
        };
        Ok(Box::new(Key { key, point: point.to_vec(), stored: self.write(&pair) }))
    }
}

impl Verifier for Ecdsa {
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        if !self.curve.is_encoded_point(public_key) {
            return Err(CryptoError::InvalidPublicKey);
        }
        super::verify(self.verification, public_key, message, signature)
    }
}

impl EcdsaKey for EcdsaKeyPair {
    fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        Some(Self::sign(self, &SystemRandom::new(), message).ok()?.as_ref().to_vec())
    }
}

struct Key {
    key: Box<dyn EcdsaKey>,
    point: Vec<u8>,
    stored: SecretBytes,
}

impl SigningKey for Key {
    fn public_key(&self) -> &[u8] {
        &self.point
    }

    fn private_key(&self) -> SecretBytes {
        self.stored.clone()
    }

    fn sign(
        &self,
        scheme: &SignatureScheme,
        message: &[u8],
        _: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        if !scheme.signs_handshakes {
            return Err(WRONG_SCHEME);
        }
        self.key.sign(message).ok_or(SIGNING_FAILED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ALGORITHMS, SystemRandom};

    #[test]
    fn both_p256_back_ends_make_fresh_signatures_that_verify() {
        let scheme = &ALGORITHMS.signature("ECDSA-P256").unwrap().schemes[0];
        let stored = P256.generate(&mut SystemRandom).unwrap();
        for signer in [P256, Ecdsa { tuned: |_| None, ..P256 }] {
            let key = signer.load_private(&stored).unwrap();
            let mut seen = std::collections::HashSet::new();
            // Enough to meet an r or s with a leading zero byte, which DER must drop.
            for _ in 0..1000 {
                let signature = key.sign(scheme, b"text", &mut SystemRandom).unwrap();
                assert_eq!(P256.verify(key.public_key(), b"text", &signature), Ok(()));
                assert!(seen.insert(signature));
            }
        }
    }
}
