//! A [`Kem`] for any scheme whose stored private key is the bare seed of key generation.

use kemtls_traits::{
    CryptoError, DecapsulationKey, EncapsulationKey, EphemeralKey, Kem, KemSizes, Random,
    SecretBytes,
};

use super::deliver;
use crate::stored::seeded::WRONG_SEED_LENGTH;

pub(crate) trait Scheme: Sync + 'static {
    type Private: ExpandedKey;
    type Public: EncapsulationKey + 'static;

    fn sizes(&self) -> KemSizes;

    fn seed_len(&self) -> usize;

    /// `seed` has [`Scheme::seed_len`] bytes.
    fn expand_private(&self, seed: &[u8]) -> Result<Self::Private, CryptoError>;

    /// Checks a stored key that is not of a seed's length.
    fn read_seedless(&self, _stored: &[u8]) -> Result<Self::Private, CryptoError> {
        Err(WRONG_SEED_LENGTH)
    }

    fn expand_public(&self, public_key: &[u8]) -> Result<Self::Public, CryptoError>;
}

pub(crate) trait ExpandedKey: Send + Sync + 'static {
    fn public_key(&self) -> &[u8];

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError>;
}

pub(crate) struct Seeded<S>(pub(super) S);

impl<S: Scheme> Seeded<S> {
    fn expand(&self, stored: &[u8]) -> Result<PrivateKey<S::Private>, CryptoError> {
        let expanded = match stored.len() == self.0.seed_len() {
            true => self.0.expand_private(stored)?,
            false => self.0.read_seedless(stored)?,
        };
        Ok(PrivateKey { stored: stored.into(), expanded })
    }
}

impl<S: Scheme> Kem for Seeded<S> {
    fn sizes(&self) -> KemSizes {
        self.0.sizes()
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        draw(random, self.0.seed_len())
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(self.expand(private_key)?.public_key().to_vec())
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.0.expand_public(public_key)?.encapsulate(random, ciphertext)
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.expand(private_key)?.expanded.decapsulate(ciphertext)
    }

    fn load_private(
        &'static self,
        private_key: &[u8],
    ) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
        Ok(Box::new(self.expand(private_key)?))
    }

    fn load_public(
        &'static self,
        public_key: &[u8],
    ) -> Result<Box<dyn EncapsulationKey>, CryptoError> {
        Ok(Box::new(self.0.expand_public(public_key)?))
    }

    fn ephemeral(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        let key = self.expand(&self.generate(random)?)?;
        deliver(key.public_key(), public_key)?;
        Ok(Box::new(key))
    }
}

pub(super) fn draw(random: &mut dyn Random, len: usize) -> Result<SecretBytes, CryptoError> {
    let mut bytes = SecretBytes::zeroed(len);
    random.fill(&mut bytes)?;
    Ok(bytes)
}

struct PrivateKey<K> {
    stored: SecretBytes,
    expanded: K,
}

impl<K: ExpandedKey> DecapsulationKey for PrivateKey<K> {
    fn public_key(&self) -> &[u8] {
        self.expanded.public_key()
    }

    fn private_key(&self) -> SecretBytes {
        self.stored.clone()
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.expanded.decapsulate(ciphertext)
    }
}

impl<K: ExpandedKey> EphemeralKey for PrivateKey<K> {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.expanded.decapsulate(ciphertext)
    }
}
