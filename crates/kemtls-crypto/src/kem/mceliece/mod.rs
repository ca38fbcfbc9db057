//! Classic McEliece, round 4. The stored key is the specification's private key.

mod bindings;
mod keys;
mod parameters;

use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPrivateKey, InvalidPublicKey},
    Kem, KemSizes, Random, SecretBytes,
};

use self::{
    bindings::Library,
    parameters::{Parameters, SECRET_LEN, SEED_LEN},
};
use super::{WRONG_BUFFER, seeded::draw};

pub(crate) static MCELIECE_348864: McEliece = McEliece(Parameters::N3488);
pub(crate) static MCELIECE_460896: McEliece = McEliece(Parameters::N4608);
pub(crate) static MCELIECE_6688128: McEliece = McEliece(Parameters::N6688);

const WRONG_LENGTH: CryptoError = InvalidPrivateKey("it has the wrong length");

pub(crate) struct McEliece(Parameters);

impl Kem for McEliece {
    fn sizes(&self) -> KemSizes {
        KemSizes::new(self.0.public_key_len(), self.0.ciphertext_len())
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        keys::generate(Library::fastest(self.0), draw(random, SEED_LEN)?)
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        keys::public_key(Library::fastest(self.0), private_key)
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        _: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        if public_key.len() != self.0.public_key_len() {
            return Err(InvalidPublicKey);
        }
        let mut secret = SecretBytes::zeroed(SECRET_LEN);
        Library::fastest(self.0)
            .encapsulate(public_key, ciphertext, &mut secret)
            .ok_or(WRONG_BUFFER)?;
        Ok(secret)
    }

    /// Every row is a hybrid, which loads its halves first, so the key's content was checked.
    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        if ciphertext.len() != self.0.ciphertext_len() {
            return Err(InvalidCiphertext);
        }
        let mut secret = SecretBytes::zeroed(SECRET_LEN);
        Library::fastest(self.0)
            .decapsulate(private_key, ciphertext, &mut secret)
            .ok_or(WRONG_LENGTH)?;
        Ok(secret)
    }
}
