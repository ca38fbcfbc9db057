//! ECDSA beside a post-quantum signature, both over the same message. A public key and a signature
//! are each `u16<ECDSA's> | the other's`, which gives the sizes of the published comparisons.

use kemtls_traits::{
    CryptoError::{self, BadSignature, InvalidPublicKey},
    Random, SecretBytes, SignatureAlgorithm, SignatureScheme, Signer, SigningKey, Verifier,
};

use crate::{FAILED, WRONG_LENGTH, signature::Scheme};

pub(crate) struct Hybrid {
    pub(crate) ecdsa: &'static SignatureAlgorithm,
    pub(crate) pq: &'static dyn Scheme,
}

impl Hybrid {
    pub(crate) fn public_key_len(&self) -> usize {
        2 + self.ecdsa.public_key_len + self.pq.public_key_len()
    }

    pub(crate) fn signature_len(&self) -> usize {
        2 + self.ecdsa.signature_len + self.pq.signature_len()
    }

    /// The one with the curve's usual hash.
    fn ecdsa_scheme(&self) -> Result<&'static SignatureScheme, CryptoError> {
        self.ecdsa.schemes.first().ok_or(FAILED)
    }
}

impl Signer for Hybrid {
    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(SecretBytes::concat(&[&self.pq.generate(random)?, &self.ecdsa.signer.generate(random)?]))
    }

    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        let (pq, ecdsa) = private_key.split_at_checked(self.pq.stored_len()).ok_or(WRONG_LENGTH)?;
        let (pq, ecdsa) = (self.pq.load_private(pq)?, self.ecdsa.signer.load_private(ecdsa)?);
        let public = join(ecdsa.public_key(), pq.public_key())?;
        Ok(Box::new(Key { ecdsa, ecdsa_scheme: self.ecdsa_scheme()?, pq, public }))
    }
}

impl Verifier for Hybrid {
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let (ecdsa_key, pq_key) = split(public_key).ok_or(InvalidPublicKey)?;
        let (ecdsa_signature, pq_signature) = split(signature).ok_or(BadSignature)?;
        self.ecdsa_scheme()?.verifier.verify(ecdsa_key, message, ecdsa_signature)?;
        self.pq.verify(pq_key, message, pq_signature)
    }
}

struct Key {
    ecdsa: Box<dyn SigningKey>,
    ecdsa_scheme: &'static SignatureScheme,
    pq: Box<dyn SigningKey>,
    public: Vec<u8>,
}

impl SigningKey for Key {
    fn public_key(&self) -> &[u8] {
        &self.public
    }

    fn private_key(&self) -> SecretBytes {
        SecretBytes::concat(&[&self.pq.private_key(), &self.ecdsa.private_key()])
    }

    fn sign(
        &self,
        scheme: &SignatureScheme,
        message: &[u8],
        random: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        let ecdsa = self.ecdsa.sign(self.ecdsa_scheme, message, random)?;
        join(&ecdsa, &self.pq.sign(scheme, message, random)?)
    }
}

fn join(ecdsa: &[u8], pq: &[u8]) -> Result<Vec<u8>, CryptoError> {
    let len = u16::try_from(ecdsa.len()).map_err(|_| FAILED)?;
    Ok([&len.to_be_bytes(), ecdsa, pq].concat())
}

fn split(whole: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = whole.split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(*len).into())
}
