use std::{
    fmt,
    path::Path,
    sync::{Arc, OnceLock},
};

use kemtls_traits::{Algorithms, CryptoError, KeyAlgorithm};

use crate::{
    Chain, Csr, Error, ErrorKind, LoadOptions, PrivateKey,
    algorithm::{self, Identifier},
    asn1::{self, Reader},
    certificate::Certificate,
    input::{self, Contents, Item},
    pem,
};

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
    /// Reads the key of a chain's leaf, a public key, a request's key, or the public half of a
    /// private key: the first of these that the file has.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path, LoadOptions::default())
    }

    /// As [`PublicKey::load`], with another table or other limits.
    pub fn load_with<'a>(
        path: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let options = options.into().for_file(path.as_ref());
        input::load(path.as_ref(), options, |bytes| Self::from_bytes_with(bytes, options))
    }

    /// As [`PublicKey::load`], from a file's content.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_bytes_with(bytes, LoadOptions::default())
    }

    /// As [`PublicKey::from_bytes`], with another table or other limits.
    pub fn from_bytes_with<'a>(
        bytes: &[u8],
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let options = options.into();
        let contents = Contents::parse(bytes, options)?;
        if contents.certificates().next().is_some() {
            let chain = Chain::from_contents(&contents, options)?;
            return Self::from_certificate(chain.leaf(), options.algorithms);
        }
        if contents.0.iter().any(|item| matches!(item, Item::PublicKey(_))) {
            let spki = contents.one("one public key", |item| match item {
                Item::PublicKey(spki) => Some(spki),
                _ => None,
            })?;
            return Self::from_spki(spki, options.algorithms.key_algorithms());
        }
        if contents.0.iter().any(|item| matches!(item, Item::Request(_))) {
            return Ok(Csr::from_bytes_with(bytes, options)?.public_key().clone());
        }
        Ok(PrivateKey::from_contents(&contents, options, "a key or a certificate")?.public_key())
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

    pub(crate) fn new(algorithm: KeyAlgorithm, key: &[u8]) -> Result<Self, Error> {
        let identifier = algorithm::encode(algorithm::key_identifier(algorithm))?;
        Self::from_spki(&encode_spki(&identifier, key), [algorithm].into_iter())
    }

    pub(crate) fn from_spki(
        spki: &[u8],
        rows: impl Iterator<Item = KeyAlgorithm>,
    ) -> Result<Self, Error> {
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

/// The content of a SubjectPublicKeyInfo's AlgorithmIdentifier, and its key.
pub(crate) fn split_spki(spki: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut reader = Reader::new(asn1::only(asn1::SEQUENCE, spki)?);
    let parts = (reader.content(asn1::SEQUENCE)?, reader.bits()?);
    reader.end().map(|()| parts)
}

/// The reverse of [`split_spki`].
pub(crate) fn encode_spki(identifier: &[u8], key: &[u8]) -> Vec<u8> {
    asn1::sequence(&[&asn1::sequence(&[identifier]), &asn1::bit_string(key)])
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    let digest = kemtls_crypto::ALGORITHMS.sha256.hash(&[bytes]);
    let mut out = [0; 32];
    out.iter_mut().zip(digest.iter()).for_each(|(to, from)| *to = *from);
    out
}
