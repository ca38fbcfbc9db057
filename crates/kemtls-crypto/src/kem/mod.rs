pub(crate) mod codes;
pub(crate) mod combiner;
pub(crate) mod compose;
pub(crate) mod dh;
pub(crate) mod dhkem;
#[cfg(feature = "frodo")]
pub(crate) mod frodo;
pub(crate) mod hybrid;
#[cfg(feature = "mceliece")]
pub(crate) mod mceliece;
pub(crate) mod ml_kem;
pub(crate) mod seeded;

use kemtls_traits::CryptoError;

pub(crate) const WRONG_BUFFER: CryptoError =
    CryptoError::Failed("the buffer does not have the KEM's stated size");

/// Copies a public key or a ciphertext to the caller's buffer.
pub(crate) fn deliver(value: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
    if value.len() != buffer.len() {
        return Err(WRONG_BUFFER);
    }
    buffer.copy_from_slice(value);
    Ok(())
}
