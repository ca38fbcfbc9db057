//! ML-KEM from `kemtls-kernels`, for CPUs with AVX-512.

use std::sync::OnceLock;

use kemtls_kernels::{
    Cpu,
    ml_kem::{ML_KEM_512, ML_KEM_768, ML_KEM_1024, Parameters, PrivateKey, PublicKey, WrongLength},
};
use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPublicKey},
    EncapsulationKey, Random, SecretBytes,
};
use zeroize::Zeroizing;

use super::{
    SEED_LEN,
    backend::{Backend, KeyPair},
    deliver, draw,
};
use crate::{kem::WRONG_BUFFER, stored::seeded::WRONG_EXPANDED_LENGTH};

/// The kernel for the parameter set with such public keys, if it can and may run.
pub(super) fn enabled(public_key_len: usize) -> Option<&'static dyn Backend> {
    static KERNELS: OnceLock<[Kernel; 3]> = OnceLock::new();
    let cpu = Cpu::enabled()?;
    let kernels = KERNELS.get_or_init(|| {
        [&ML_KEM_512, &ML_KEM_768, &ML_KEM_1024].map(|parameters| Kernel { cpu, parameters })
    });
    Some(kernels.iter().find(|kernel| kernel.parameters.public_key_len() == public_key_len)?)
}

struct Kernel {
    cpu: Cpu,
    parameters: &'static Parameters,
}

impl Backend for Kernel {
    fn is_reduced(&self, public_key: &[u8]) -> bool {
        self.parameters.is_public_key(self.cpu, public_key)
    }

    fn key_from_seed(&self, seed: &[u8; SEED_LEN]) -> Result<Box<dyn KeyPair>, CryptoError> {
        Ok(Box::new(PrivateKey::from_seed(self.cpu, self.parameters, seed)))
    }

    fn share_from_seed(&self, seed: &[u8; SEED_LEN]) -> Result<Box<dyn KeyPair>, CryptoError> {
        Ok(Box::new(PrivateKey::share_from_seed(self.cpu, self.parameters, seed)))
    }

    fn key_from_expanded(&self, expanded: &[u8]) -> Result<Box<dyn KeyPair>, CryptoError> {
        let key = PrivateKey::from_expanded(self.cpu, self.parameters, expanded);
        Ok(Box::new(key.or(Err(WRONG_EXPANDED_LENGTH))?))
    }

    fn unpack_public_key(&self, key: &[u8]) -> Result<Box<dyn EncapsulationKey>, CryptoError> {
        let key = PublicKey::new(self.cpu, self.parameters, key).or(Err(InvalidPublicKey))?;
        Ok(Box::new(Public(key)))
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        message: &[u8; 32],
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        shared_secret(WRONG_BUFFER, |secret| {
            self.parameters.encapsulate(self.cpu, public_key, message, ciphertext, secret)
        })
    }
}

impl KeyPair for PrivateKey {
    fn write_public_key(&self, out: &mut [u8]) -> Result<(), CryptoError> {
        deliver(self.public_key(), out)
    }

    fn expanded_key(&self) -> Result<SecretBytes, CryptoError> {
        Ok(self.with_expanded(SecretBytes::concat))
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        shared_secret(InvalidCiphertext, |secret| Self::decapsulate(self, ciphertext, secret))
    }
}

struct Public(PublicKey);

impl EncapsulationKey for Public {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let message = draw(random)?;
        shared_secret(WRONG_BUFFER, |secret| self.0.encapsulate(&message, ciphertext, secret))
    }
}

fn shared_secret(
    wrong_length: CryptoError,
    write: impl FnOnce(&mut [u8; 32]) -> Result<(), WrongLength>,
) -> Result<SecretBytes, CryptoError> {
    let mut secret = Zeroizing::new([0; 32]);
    write(&mut secret).or(Err(wrong_length))?;
    Ok(secret.as_slice().into())
}
