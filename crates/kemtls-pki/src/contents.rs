//! The objects of a file, including those inside PKCS#12.

use kemtls_x509::input::{Contents, Item};

use crate::{Error, LoadOptions, encrypted};

/// As [`Contents::parse`], with each PKCS#12 file opened. This is for `kemtls-ca`.
pub fn read_contents(bytes: &[u8], options: LoadOptions<'_>) -> Result<Contents, Error> {
    let mut items = Vec::new();
    for item in Contents::parse(bytes, options)?.0 {
        match item {
            Item::Pkcs12(der) => items.extend(encrypted::open_pkcs12(&der, options)?),
            other => items.push(other),
        }
    }
    Ok(Contents(items))
}
