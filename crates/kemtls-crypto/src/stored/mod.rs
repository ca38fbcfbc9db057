//! The forms in which private keys are stored.

pub(crate) mod ec;
pub(crate) mod seeded;

use kemtls_der as der;
use kemtls_traits::{CryptoError, SecretBytes};

/// RFC 8410's CurvePrivateKey around an X25519 or Ed25519 key.
pub(crate) fn write_curve_private_key(key: &[u8]) -> SecretBytes {
    der::encode(der::OCTET_STRING, &[key]).into()
}

pub(crate) fn read_curve_private_key(stored: &[u8]) -> Result<&[u8], CryptoError> {
    der::only(der::OCTET_STRING, stored)
        .ok_or(CryptoError::InvalidPrivateKey("it is not an OCTET STRING"))
}
