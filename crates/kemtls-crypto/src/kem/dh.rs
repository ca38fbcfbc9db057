//! Bare Diffie-Hellman as a KEM: a TLS group, or the classical half of a hybrid.

use std::any::Any;

use kemtls_traits::{
    CryptoError, DecapsulationKey, EncapsulationKey, EphemeralKey, Kem, KemSizes, Random,
    SecretBytes,
};

use super::deliver;
use crate::{
    curve::{self, Curve, KeyPair},
    stored::ec,
    tuned::KnownPoint,
};

#[derive(Clone, Copy)]
pub(crate) struct Dh {
    pub(super) curve: &'static Curve,
    stored: Stored,
}

#[derive(Clone, Copy)]
enum Stored {
    Scalar,
    EcPrivateKey,
}

pub(crate) static X25519: Dh = Dh { curve: &curve::X25519, stored: Stored::Scalar };
pub(crate) static P256: Dh = Dh { curve: &curve::P256, stored: Stored::Scalar };
pub(crate) static P384: Dh = Dh { curve: &curve::P384, stored: Stored::Scalar };
pub(crate) static P521: Dh = Dh { curve: &curve::P521, stored: Stored::Scalar };

impl Dh {
    /// The same exchange, with private keys as the composite KEM draft stores them.
    pub(crate) const fn with_ec_private_keys(self) -> Self {
        Self { stored: Stored::EcPrivateKey, ..self }
    }

    /// Loads a bare scalar, whatever this row's usual form, and keeps it in that form.
    pub(super) fn load_scalar(
        &self,
        scalar: &[u8],
    ) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
        Ok(Box::new(Self { stored: Stored::Scalar, ..*self }.read(scalar)?))
    }

    fn read(&self, private_key: &[u8]) -> Result<PrivateKey, CryptoError> {
        let pair = match self.stored {
            Stored::Scalar => self.curve.key_pair(private_key.into())?,
            Stored::EcPrivateKey => ec::read(self.curve, private_key)?,
        };
        Ok(PrivateKey { dh: *self, pair })
    }

    fn fresh(&self, random: &mut dyn Random) -> Result<PrivateKey, CryptoError> {
        Ok(PrivateKey { dh: *self, pair: self.curve.generate(random)? })
    }
}

impl Kem for Dh {
    fn sizes(&self) -> KemSizes {
        KemSizes::new(self.curve.point_len, self.curve.point_len)
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(self.fresh(random)?.private_key())
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(self.read(private_key)?.pair.point().to_vec())
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.curve.exchange(public_key, random, ciphertext, &mut ())
    }

    fn encapsulate_beside(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        self.curve.exchange(public_key, random, ciphertext, pending)
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.read(private_key)?.agree(ciphertext)
    }

    fn load_private(
        &'static self,
        private_key: &[u8],
    ) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
        Ok(Box::new(self.read(private_key)?))
    }

    fn load_public(
        &'static self,
        public_key: &[u8],
    ) -> Result<Box<dyn EncapsulationKey>, CryptoError> {
        if !self.curve.is_valid_point(public_key) {
            return Err(CryptoError::InvalidPublicKey);
        }
        Ok(match self.curve.keep(public_key) {
            Some(point) => Box::new(KnownKey(point)),
            None => Box::new(PublicKey { dh: self, point: public_key.to_vec() }),
        })
    }

    fn ephemeral(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        let key = Box::new(self.fresh(random)?);
        deliver(key.pair.point(), public_key)?;
        Ok(key)
    }
}

struct PrivateKey {
    dh: Dh,
    pair: KeyPair,
}

impl PrivateKey {
    fn agree(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.pair.agree(ciphertext).ok_or(CryptoError::InvalidCiphertext)
    }
}

impl DecapsulationKey for PrivateKey {
    fn public_key(&self) -> &[u8] {
        self.pair.point()
    }

    fn private_key(&self) -> SecretBytes {
        match self.dh.stored {
            Stored::Scalar => self.pair.scalar().into(),
            Stored::EcPrivateKey => ec::write_with_curve(self.dh.curve, &self.pair),
        }
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.agree(ciphertext)
    }

    fn begin_decapsulation(&self, ciphertext: &[u8]) -> Option<Box<dyn Any>> {
        Some(self.pair.begin_agreement(ciphertext)?)
    }

    fn finish_decapsulation(
        &self,
        ciphertext: &[u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        self.pair.agree_beside(ciphertext, pending).ok_or(CryptoError::InvalidCiphertext)
    }
}

impl EphemeralKey for PrivateKey {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.agree(ciphertext)
    }

    fn decapsulate_beside(
        self: Box<Self>,
        ciphertext: &[u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        self.finish_decapsulation(ciphertext, pending)
    }
}

struct PublicKey {
    dh: &'static Dh,
    point: Vec<u8>,
}

impl EncapsulationKey for PublicKey {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.dh.encapsulate(&self.point, random, ciphertext)
    }
}

struct KnownKey(Box<dyn KnownPoint>);

impl EncapsulationKey for KnownKey {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        curve::x25519_exchange(random, ciphertext, |scalar| self.0.exchange(scalar))
    }
}
