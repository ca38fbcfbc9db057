//! What a handshake would find wrong with a leaf, told without a handshake.

use kemtls_crypto::SystemRandom;
use kemtls_traits::{CryptoError, KeyAlgorithm};

use super::{Verified, VerifyError, rules};
use crate::{Identity, Usage};

impl Verified {
    /// Checks that the leaf's key is one that its algorithm takes: a point on its curve, an RSA
    /// modulus of an allowed size, ML-KEM coefficients in range. A handshake finds that out by
    /// using the key, so this is for a chain that is checked without one.
    pub fn check_key(&self) -> Result<(), VerifyError> {
        let (algorithm, key) = (self.public_key().algorithm(), self.public_key().key());
        let outcome = match algorithm {
            KeyAlgorithm::Kem(row) => {
                let mut ciphertext = vec![0; row.kem.sizes().ciphertext];
                row.kem.encapsulate(key, &mut SystemRandom, &mut ciphertext).map(drop)
            }
            // The signature is bound to fail. What matters is whether the key gets the blame.
            KeyAlgorithm::Signature(row) => row.schemes.first().map_or(Ok(()), |scheme| {
                scheme.verifier.verify(key, &[], &vec![0; row.signature_len])
            }),
        };
        match outcome {
            Err(CryptoError::InvalidPublicKey) => Err(VerifyError::InvalidKey(algorithm)),
            _ => Ok(()),
        }
    }
}

impl Identity {
    /// Checks what a peer will check when this identity stands on that `side`: the leaf's key
    /// usage, and its issuer's extended key usage. [`Identity::allows`] covers the leaf's own
    /// extended key usage. A server can call both to refuse a bad certificate at its start.
    pub fn check_usages(&self, side: Usage) -> Result<(), VerifyError> {
        let chain = self.chain().parse().map_err(rules::unreadable)?;
        let (leaf, others) = chain.split_first().ok_or(VerifyError::NoCertificate)?;
        rules::check_leaf_usage(leaf, self.public_key().algorithm())?;
        let issuers = others.iter().filter(|ca| leaf.names_issuer(ca));
        issuers.map(|ca| rules::check_purpose(ca, side.into())).reduce(Result::or).unwrap_or(Ok(()))
    }
}
