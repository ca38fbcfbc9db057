//! What a file of any kind holds, for people to read.

use std::path::Path;

use kemtls_pki::{CertificateSummary, Crl, Error, LoadOptions, PrivateKey, PublicKey};
use kemtls_x509::{
    Loading,
    input::{self, Item},
};

use crate::Csr;

/// One object of a file, without any secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Summary {
    /// A private key, shown by its public half.
    PrivateKey(PublicKey),
    /// A public key.
    PublicKey(PublicKey),
    /// A certificate, which may use algorithms that the table lacks.
    Certificate(Box<CertificateSummary>),
    /// A CRL, whose signature is not checked.
    Crl(Crl),
    /// A certificate request, which is not verified.
    Request(Csr),
}

impl Summary {
    /// Describes each object of a file, in the file's order.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        Self::load_with(path, LoadOptions::default())
    }

    /// As [`Summary::load`], with another table or other limits.
    pub fn load_with<'a>(
        path: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Vec<Self>, Error> {
        let options = options.into().for_file(path.as_ref());
        input::load(path.as_ref(), options, |bytes| {
            let contents = kemtls_pki::read_contents(bytes, options)?;
            let summaries = contents.0.iter().map(|item| Self::of(item, options));
            let all: Vec<_> = summaries.filter_map(Result::transpose).collect::<Result<_, _>>()?;
            if all.is_empty() { Err(contents.lacks("a key or a certificate")) } else { Ok(all) }
        })
    }

    fn of(item: &Item, options: LoadOptions<'_>) -> Result<Option<Self>, Error> {
        let table = options.algorithms();
        let public_half =
            |der| PrivateKey::from_bytes_with(der, options).map(|key| key.public_key());
        Ok(Some(match item {
            Item::Certificate(der, _) => {
                Self::Certificate(Box::new(CertificateSummary::from_der_with(der, table)?))
            }
            Item::PublicKey(spki) => {
                Self::PublicKey(PublicKey::from_spki(spki, table.key_algorithms())?)
            }
            Item::PrivateKey(_, der) => Self::PrivateKey(public_half(der)?),
            Item::EncryptedKey(Some(der)) => Self::PrivateKey(public_half(der)?),
            Item::EncryptedKey(None) => return Err(input::traditional_encryption()),
            Item::Crl(der) => Self::Crl(Crl::from_der(der, options)?),
            Item::Request(der) => Self::Request(Csr::from_der_with(der, options)?),
            Item::Challenge(_) | Item::Pkcs12(_) | Item::Other(_) => return Ok(None),
        }))
    }
}
