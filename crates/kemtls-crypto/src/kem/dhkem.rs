//! DHKEM(X25519, HKDF-SHA256) of RFC 9180, section 4.1.

use std::any::Any;

use kemtls_traits::{
    CryptoError, DecapsulationKey, EncapsulationKey, Hash, Kem, KemSizes, Random, SecretBytes,
};

use super::dh::X25519;
use crate::{
    stored::{read_curve_private_key, write_curve_private_key},
    symmetric::hash::SHA256,
};

pub(crate) struct X25519DhKem;

impl Kem for X25519DhKem {
    fn sizes(&self) -> KemSizes {
        X25519.sizes()
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(write_curve_private_key(&X25519.generate(random)?))
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        X25519.public_key(read_curve_private_key(private_key)?)
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let dh = X25519.encapsulate(public_key, random, ciphertext)?;
        Ok(extract_and_expand(&dh, ciphertext, public_key))
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        Self.load_private(private_key)?.decapsulate(ciphertext)
    }

    fn load_private(
        &'static self,
        private_key: &[u8],
    ) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
        Ok(Box::new(PrivateKey(X25519.load_private(read_curve_private_key(private_key)?)?)))
    }

    fn load_public(
        &'static self,
        public_key: &[u8],
    ) -> Result<Box<dyn EncapsulationKey>, CryptoError> {
        Ok(Box::new(PublicKey { dh: X25519.load_public(public_key)?, point: public_key.to_vec() }))
    }
}

struct PrivateKey(Box<dyn DecapsulationKey>);

impl DecapsulationKey for PrivateKey {
    fn public_key(&self) -> &[u8] {
        self.0.public_key()
    }

    fn private_key(&self) -> SecretBytes {
        write_curve_private_key(&self.0.private_key())
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        Ok(extract_and_expand(&self.0.decapsulate(ciphertext)?, ciphertext, self.public_key()))
    }

    fn begin_decapsulation(&self, ciphertext: &[u8]) -> Option<Box<dyn Any>> {
        self.0.begin_decapsulation(ciphertext)
    }

    fn finish_decapsulation(
        &self,
        ciphertext: &[u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        let dh = self.0.finish_decapsulation(ciphertext, pending)?;
        Ok(extract_and_expand(&dh, ciphertext, self.public_key()))
    }
}

struct PublicKey {
    dh: Box<dyn EncapsulationKey>,
    point: Vec<u8>,
}

impl EncapsulationKey for PublicKey {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let dh = self.dh.encapsulate(random, ciphertext)?;
        Ok(extract_and_expand(&dh, ciphertext, &self.point))
    }
}

fn extract_and_expand(dh: &[u8], enc: &[u8], recipient: &[u8]) -> SecretBytes {
    const SUITE: &[u8] = b"HPKE-v1KEM\x00\x20";
    let eae_prk = SHA256.hmac_key(&[]).sign(&[SUITE, b"eae_prk", dh]);
    let first_block = [&[0, 32], SUITE, b"shared_secret", enc, recipient, &[1]];
    (*SHA256.hmac_key(&eae_prk).sign(&first_block)).into()
}
