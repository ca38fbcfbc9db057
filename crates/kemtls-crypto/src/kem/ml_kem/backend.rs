//! What ML-KEM needs from the code that does its arithmetic.

use kemtls_traits::{CryptoError, EncapsulationKey, SecretBytes};

use super::{SEED_LEN, is_reduced};

/// One parameter set on one instruction set. Callers have checked the content of keys.
pub(super) trait Backend: Sync {
    /// Whether a public key of the right length passes the modulus check.
    fn is_reduced(&self, public_key: &[u8]) -> bool {
        public_key.split_last_chunk::<32>().is_some_and(|(vector, _)| is_reduced(vector))
    }

    fn key_from_seed(&self, seed: &[u8; SEED_LEN]) -> Result<Box<dyn KeyPair>, CryptoError>;

    /// The same key, if it is known to decapsulate only once.
    fn share_from_seed(&self, seed: &[u8; SEED_LEN]) -> Result<Box<dyn KeyPair>, CryptoError> {
        self.key_from_seed(seed)
    }

    fn key_from_expanded(&self, expanded: &[u8]) -> Result<Box<dyn KeyPair>, CryptoError>;

    fn unpack_public_key(&self, key: &[u8]) -> Result<Box<dyn EncapsulationKey>, CryptoError>;

    fn encapsulate(
        &self,
        public_key: &[u8],
        message: &[u8; 32],
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError>;
}

pub(super) trait KeyPair: Send + Sync {
    fn write_public_key(&self, out: &mut [u8]) -> Result<(), CryptoError>;

    fn expanded_key(&self) -> Result<SecretBytes, CryptoError>;

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError>;
}
