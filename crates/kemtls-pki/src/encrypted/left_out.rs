//! Stands in for `mod.rs` in a build without the feature `encrypted-keys`, and names that feature.

use kemtls_traits::SecretBytes;
use kemtls_x509::input::Item;

use crate::{Error, ErrorKind, LoadOptions};

pub(crate) fn encrypt(_pkcs8: &[u8], _passphrase: &[u8]) -> Result<Vec<u8>, Error> {
    Err(ErrorKind::EncryptionLeftOut.into())
}

pub(crate) fn decrypt(_der: Option<&[u8]>, _: LoadOptions<'_>) -> Result<SecretBytes, Error> {
    Err(ErrorKind::EncryptionLeftOut.into())
}

pub(crate) fn open_pkcs12(_der: &[u8], _: LoadOptions<'_>) -> Result<Vec<Item>, Error> {
    Err(ErrorKind::EncryptionLeftOut.into())
}
