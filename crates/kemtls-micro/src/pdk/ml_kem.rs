//! Our ML-KEM as the engine sees it. A private key is in FIPS 203's expanded form.

use alloc::boxed::Box;

use kemtls_traits::{CryptoError, DecapsulationKey, EphemeralKey, KemSizes, Random, SecretBytes};

use crate::{Kem, PrivateKey, kernel::words::copy, symmetric::Wiped};

const BAD_PRIVATE_KEY: CryptoError = CryptoError::InvalidPrivateKey("it fails FIPS 203's checks");
pub(super) const NOT_ON_A_DEVICE: CryptoError = CryptoError::Failed("a device loads no keys");

pub(super) struct MlKem(pub(super) Kem);

impl MlKem {
    /// Makes a key, and copies its public key to `public_key`, which has that length.
    pub(super) fn share(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Share, CryptoError> {
        let share = Share { kem: &self.0, bytes: kemtls_traits::Kem::generate(self, random)? };
        let ours = share.key().public_key().as_bytes();
        if public_key.len() != ours.len() {
            return Err(CryptoError::InvalidPublicKey);
        }
        copy(public_key, ours);
        Ok(share)
    }
}

/// The methods of `Kem` that take or load a stored key, which the engine's client never calls. A
/// table of methods links them all, so real ones would cost a kilobyte of flash for each KEM.
macro_rules! refuse_stored_keys {
    () => {
        fn public_key(&self, _: &[u8]) -> Result<alloc::vec::Vec<u8>, CryptoError> {
            Err(super::ml_kem::NOT_ON_A_DEVICE)
        }

        fn decapsulate(&self, _: &[u8], _: &[u8]) -> Result<SecretBytes, CryptoError> {
            Err(super::ml_kem::NOT_ON_A_DEVICE)
        }

        fn load_private(&self, _: &[u8]) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
            Err(super::ml_kem::NOT_ON_A_DEVICE)
        }

        fn load_public(
            &self,
            _: &[u8],
        ) -> Result<Box<dyn kemtls_traits::EncapsulationKey>, CryptoError> {
            Err(super::ml_kem::NOT_ON_A_DEVICE)
        }
    };
}
#[cfg(feature = "x25519")]
pub(super) use refuse_stored_keys;

impl kemtls_traits::Kem for MlKem {
    refuse_stored_keys!();

    fn sizes(&self) -> KemSizes {
        KemSizes::new(self.0.public_key_len(), self.0.ciphertext_len())
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let (mut seed, mut key) = (Wiped::EMPTY, SecretBytes::zeroed(self.0.private_key_len()));
        random.fill(&mut seed.0)?;
        self.0.generate_from_seed(&seed.0, &mut key).or(Err(BAD_PRIVATE_KEY))?;
        Ok(key)
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let key = self.0.public_key(public_key).or(Err(CryptoError::InvalidPublicKey))?;
        let mut seed = Wiped::EMPTY;
        random.fill(&mut seed.0)?;
        shared(&mut |secret| key.encapsulate_from_seed(&seed.0, ciphertext, secret))
    }

    fn ephemeral(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        Ok(Box::new(self.share(random, public_key)?))
    }
}

/// A key that we made ourselves, and so need not check.
pub(super) struct Share {
    kem: &'static Kem,
    bytes: SecretBytes,
}

impl Share {
    pub(super) fn key(&self) -> PrivateKey<'_> {
        PrivateKey { kem: self.kem, bytes: &self.bytes }
    }
}

impl EphemeralKey for Share {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        decapsulate(self.key(), ciphertext)
    }
}

/// The client's own key, where it lies.
pub(super) struct StaticKey<'a>(pub(super) PrivateKey<'a>);

impl DecapsulationKey for StaticKey<'_> {
    fn public_key(&self) -> &[u8] {
        self.0.public_key().as_bytes()
    }

    fn private_key(&self) -> SecretBytes {
        self.0.as_bytes().into()
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        decapsulate(self.0, ciphertext)
    }
}

pub(super) fn decapsulate(key: PrivateKey<'_>, sent: &[u8]) -> Result<SecretBytes, CryptoError> {
    shared(&mut |secret| key.decapsulate(sent, secret))
}

type MakeSecret<'a> = &'a mut dyn FnMut(&mut [u8; 32]) -> Result<(), crate::Error>;

fn shared(make: MakeSecret<'_>) -> Result<SecretBytes, CryptoError> {
    let mut secret = SecretBytes::zeroed(32);
    let made = secret.first_chunk_mut().is_some_and(|secret| make(secret).is_ok());
    if made { Ok(secret) } else { Err(CryptoError::InvalidCiphertext) }
}
