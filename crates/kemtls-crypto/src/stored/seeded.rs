//! The three forms of ML-KEM (RFC 9935) and ML-DSA (RFC 9881) private keys.

use kemtls_der::{self as der, Reader};
use kemtls_traits::{CryptoError, CryptoError::InvalidPrivateKey, SecretBytes};
use subtle::ConstantTimeEq;

const SEED: u8 = 0x80;

pub(crate) const WRONG_SEED_LENGTH: CryptoError =
    InvalidPrivateKey("the seed has the wrong length");
pub(crate) const WRONG_EXPANDED_LENGTH: CryptoError =
    InvalidPrivateKey("the expanded key has the wrong length");

pub(crate) enum Form<'a> {
    Seed(&'a [u8]),
    Expanded(&'a [u8]),
    Both { seed: &'a [u8], expanded: &'a [u8] },
}

pub(crate) fn read(stored: &[u8]) -> Result<Form<'_>, CryptoError> {
    // Botan writes the seed without its tag, as the drafts did. No valid form has these lengths.
    if matches!(stored.len(), 32 | 64) {
        return Ok(Form::Seed(stored));
    }
    let both = || {
        let mut fields = Reader::new(der::only(der::SEQUENCE, stored)?);
        let seed = fields.content(der::OCTET_STRING)?;
        Some(Form::Both { seed, expanded: der::only(der::OCTET_STRING, fields.rest())? })
    };
    der::only(SEED, stored)
        .map(Form::Seed)
        .or_else(|| der::only(der::OCTET_STRING, stored).map(Form::Expanded))
        .or_else(both)
        .ok_or(InvalidPrivateKey("it is in none of the seed, expanded and both forms"))
}

pub(crate) fn write_seed(seed: &[u8]) -> SecretBytes {
    der::encode(SEED, &[seed]).into()
}

/// The check of the `both` form: `derived` is what its seed expands to.
pub(crate) fn check_both(derived: &[u8], expanded: &[u8]) -> Result<(), CryptoError> {
    if bool::from(derived.ct_eq(expanded)) {
        Ok(())
    } else {
        Err(InvalidPrivateKey("the expanded key does not come from the seed"))
    }
}
