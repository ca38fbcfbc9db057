//! A trace lacks the randomness of its encapsulations, so those alone are played back.

use anyhow::Result;
use kemtls_traits::{CryptoError, DecapsulationKey, Kem, KemSizes, Random, SecretBytes};

use crate::vectors::suite::same;

pub(super) struct Encapsulation {
    pub(super) recipient: Box<dyn DecapsulationKey>,
    pub(super) ciphertext: Vec<u8>,
    pub(super) secret: Vec<u8>,
}

impl Encapsulation {
    /// Checks that the real KEM could have made this encapsulation.
    pub(super) fn check(&self) -> Result<()> {
        same("the secret", &self.recipient.decapsulate(&self.ciphertext)?, &self.secret)
    }
}

/// The real KEM, except that it replays the trace's encapsulations, and makes no others.
pub(super) struct RecordedKem {
    pub(super) real: &'static dyn Kem,
    pub(super) encapsulations: &'static [Encapsulation],
}

impl Kem for RecordedKem {
    fn sizes(&self) -> KemSizes {
        self.real.sizes()
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        self.real.generate(random)
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        self.real.public_key(private_key)
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        _: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let recorded = self.encapsulations.iter().find(|e| e.recipient.public_key() == public_key);
        let recorded = recorded.ok_or(CryptoError::Failed("the trace has no such recipient"))?;
        ciphertext.copy_from_slice(&recorded.ciphertext);
        Ok(recorded.secret.as_slice().into())
    }

    fn decapsulate(&self, key: &[u8], ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.real.decapsulate(key, ciphertext)
    }
}
