use aws_lc_rs::signature::{self, Ed25519KeyPair, KeyPair};
use kemtls_traits::{
    CryptoError, Random, SecretBytes, SignatureScheme, Signer, SigningKey, Verifier,
};

use super::SIGNING_FAILED;
use crate::stored::{read_curve_private_key, seeded::WRONG_SEED_LENGTH, write_curve_private_key};

pub(crate) const PUBLIC_KEY_LEN: usize = 32;
pub(crate) const SIGNATURE_LEN: usize = 64;
const SEED_LEN: usize = 32;

#[derive(Clone, Copy)]
pub(crate) enum Ed25519 {
    /// Private keys are RFC 8410's CurvePrivateKey.
    Standalone,
    /// Private keys are bare seeds.
    InComposite,
}

impl Ed25519 {
    fn write(self, seed: &[u8]) -> SecretBytes {
        match self {
            Self::Standalone => write_curve_private_key(seed),
            Self::InComposite => seed.into(),
        }
    }
}

impl Signer for Ed25519 {
    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let mut seed = SecretBytes::zeroed(SEED_LEN);
        random.fill(&mut seed)?;
        Ok(self.write(&seed))
    }

    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        let seed = match self {
            Self::Standalone => read_curve_private_key(private_key)?,
            Self::InComposite => private_key,
        };
        if seed.len() != SEED_LEN {
            return Err(WRONG_SEED_LENGTH);
        }
        let pair = Ed25519KeyPair::from_seed_unchecked(seed).or(Err(WRONG_SEED_LENGTH))?;
        Ok(Box::new(Key { pair, stored: self.write(seed) }))
    }
}

impl Verifier for Ed25519 {
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        if public_key.len() != PUBLIC_KEY_LEN {
            return Err(CryptoError::InvalidPublicKey);
        }
        super::verify(&signature::ED25519, public_key, message, signature)
    }
}

struct Key {
    pair: Ed25519KeyPair,
    stored: SecretBytes,
}

impl SigningKey for Key {
    fn public_key(&self) -> &[u8] {
        self.pair.public_key().as_ref()
    }

    fn private_key(&self) -> SecretBytes {
        self.stored.clone()
    }

    fn sign(
        &self,
        _: &SignatureScheme,
        message: &[u8],
        _: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        Ok(self.pair.try_sign(message).or(Err(SIGNING_FAILED))?.as_ref().to_vec())
    }
}
