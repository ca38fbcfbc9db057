//! HQC and BIKE, from `kemtls-codes`.

use kemtls_codes::{Kem, PrivateKey, PublicKey};
use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPublicKey},
    EncapsulationKey, KemSizes, Random, SecretBytes,
};

use super::{
    WRONG_BUFFER,
    seeded::{ExpandedKey, Scheme, Seeded, draw},
};
use crate::stored::seeded::WRONG_SEED_LENGTH;

pub(crate) static HQC_1: Seeded<Kem> = Seeded(Kem::HQC_1);
pub(crate) static HQC_3: Seeded<Kem> = Seeded(Kem::HQC_3);
pub(crate) static HQC_5: Seeded<Kem> = Seeded(Kem::HQC_5);
pub(crate) static BIKE_L1: Seeded<Kem> = Seeded(Kem::BIKE_L1);
pub(crate) static BIKE_L3: Seeded<Kem> = Seeded(Kem::BIKE_L3);
pub(crate) static BIKE_L5: Seeded<Kem> = Seeded(Kem::BIKE_L5);

impl Scheme for Kem {
    type Private = PrivateKey;
    type Public = Recipient;

    fn sizes(&self) -> KemSizes {
        KemSizes::new(self.public_key_len(), self.ciphertext_len())
    }

    fn seed_len(&self) -> usize {
        Kem::seed_len(self)
    }

    fn expand_private(&self, seed: &[u8]) -> Result<PrivateKey, CryptoError> {
        self.private_key(seed).map_err(|_| WRONG_SEED_LENGTH)
    }

    fn expand_public(&self, public_key: &[u8]) -> Result<Recipient, CryptoError> {
        let key = self.public_key(public_key).map_err(|_| InvalidPublicKey)?;
        Ok(Recipient { key, randomness_len: self.randomness_len() })
    }
}

impl ExpandedKey for PrivateKey {
    fn public_key(&self) -> &[u8] {
        PrivateKey::public_key(self)
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        let secret = PrivateKey::decapsulate(self, ciphertext).map_err(|_| InvalidCiphertext)?;
        Ok(secret.as_bytes().into())
    }
}

pub(crate) struct Recipient {
    key: PublicKey,
    randomness_len: usize,
}

impl EncapsulationKey for Recipient {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let randomness = draw(random, self.randomness_len)?;
        let secret = self.key.encapsulate(&randomness, ciphertext).map_err(|_| WRONG_BUFFER)?;
        Ok(secret.as_bytes().into())
    }
}
