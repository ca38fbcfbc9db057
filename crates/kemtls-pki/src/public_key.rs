//! Public keys, from whichever kind of file holds one.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use kemtls_der::Reader;
use kemtls_traits::{Algorithms, CryptoError, KeyAlgorithm};
use kemtls_x509::{
    algorithm::{self, Identifier},
    certificate::Certificate,
    foreign::Unsupported,
    input::{Contents, Item},
    loaders, pem,
    signed::Signed,
    spki::{encode_spki, sha256, split_spki},
};

use crate::{Chain, Error, ErrorKind, LoadOptions, PrivateKey};

/// A public key of a known algorithm. Two are equal when their algorithms and keys are, even if
/// their OIDs, and so their fingerprints, differ.
#[derive(Clone)]
pub struct PublicKey(Arc<Inner>);

struct Inner {
    algorithm: KeyAlgorithm,
    spki: Box<[u8]>,
    /// The key is the end of `spki`.
    key_start: usize,
    fingerprint: OnceLock<[u8; 32]>,
}

impl PublicKey {
    loaders! {
        /// Reads the key of a chain's leaf, a public key, a request's key, or the public half of a
        /// private key: the first of these that the file has.
        Self, crate::read_contents
    }

    /// The key in one DER certificate. Nothing about the certificate is validated.
    pub fn from_certificate(der: &[u8], algorithms: &Algorithms) -> Result<Self, Error> {
        Self::from_spki(Certificate::parse(der)?.spki, algorithms.key_algorithms())
    }

    /// The key's row in the table.
    pub fn algorithm(&self) -> KeyAlgorithm {
        self.0.algorithm
    }

    /// The raw key: the content of the BIT STRING.
    pub fn key(&self) -> &[u8] {
        self.0.spki.get(self.0.key_start..).unwrap_or_default()
    }

    /// The DER SubjectPublicKeyInfo, exactly as it was read.
    pub fn spki(&self) -> &[u8] {
        &self.0.spki
    }

    /// The SHA-256 of [`PublicKey::spki`], computed on first use.
    pub fn fingerprint(&self) -> [u8; 32] {
        *self.0.fingerprint.get_or_init(|| sha256(self.spki()))
    }

    /// The SubjectPublicKeyInfo as a `PUBLIC KEY` block.
    pub fn to_pem(&self) -> String {
        pem::encode_public("PUBLIC KEY", self.spki())
    }

    fn from_contents(contents: &Contents, options: LoadOptions<'_>) -> Result<Self, Error> {
        if contents.certificates().next().is_some() {
            let chain = Chain::from_contents(contents, options)?;
            return Self::from_certificate(chain.leaf(), options.algorithms());
        }
        if contents.0.iter().any(|item| matches!(item, Item::PublicKey(_))) {
            let spki = contents.one("one public key", |item| match item {
                Item::PublicKey(spki) => Some(spki),
                _ => None,
            })?;
            return Self::from_spki(spki, options.algorithms().key_algorithms());
        }
        if contents.0.iter().any(|item| matches!(item, Item::Request(_))) {
            let request = contents.one("a certificate request", |item| match item {
                Item::Request(der) => Some(der),
                _ => None,
            })?;
            let spki =
                spki_of_request(request).ok_or(ErrorKind::Malformed("certificate request"))?;
            return Self::from_spki(spki, options.algorithms().key_algorithms());
        }
        Ok(PrivateKey::find(contents, options, "a key or a certificate")?.public_key())
    }

    /// Refuses a key whose size or form no handshake could use, with the remedy.
    pub(crate) fn check_form(&self) -> Result<(), Error> {
        let form = Unsupported::key_form(self.algorithm(), self.key());
        form.map_or(Ok(()), |form| Err(ErrorKind::UnsupportedAlgorithm(form.to_string()).into()))
    }

    pub(crate) fn new(algorithm: KeyAlgorithm, key: &[u8]) -> Result<Self, Error> {
        let identifier = algorithm::encode(algorithm::key_identifier(algorithm))?;
        Self::from_spki(&encode_spki(&identifier, key), [algorithm].into_iter())
    }

    /// Reads a DER SubjectPublicKeyInfo whose algorithm is one of `rows`.
    pub fn from_spki(spki: &[u8], rows: impl Iterator<Item = KeyAlgorithm>) -> Result<Self, Error> {
        let (identifier, key) = split_spki(spki).ok_or(ErrorKind::Malformed("public key"))?;
        let algorithm = Identifier::parse(identifier)?.key_algorithm(rows)?;
        if matches!(algorithm, KeyAlgorithm::Kem(row) if row.kem.sizes().public_key != key.len()) {
            return Err(
                ErrorKind::Crypto { algorithm, cause: CryptoError::InvalidPublicKey }.into()
            );
        }
        let key_start = spki.len() - key.len();
        let fingerprint = OnceLock::new();
        Ok(Self(Arc::new(Inner { algorithm, spki: spki.into(), key_start, fingerprint })))
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.algorithm() == other.algorithm() && self.key() == other.key()
    }
}

impl Eq for PublicKey {}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", self.algorithm())
    }
}

/// The third field of a CertificationRequestInfo (RFC 2986, section 4.1).
fn spki_of_request(der: &[u8]) -> Option<&[u8]> {
    Some(Reader::new(Signed::parse(der)?.body.content).nth(2)?.encoded)
}
