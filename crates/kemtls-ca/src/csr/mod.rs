//! Certificate requests (PKCS#10), and how each shows that its sender holds the private key.
//! docs/requests.md describes the methods.

mod generation;
mod make;
mod names;
mod read;
mod statement;
mod verify;

use std::{fmt, path::Path, sync::Arc};

pub use self::verify::CsrPolicy;
pub(crate) use self::{make::for_issuer, statement::Statement};
use kemtls_pki::{Error, ErrorKind, LoadOptions, PublicKey};
use kemtls_x509::{
    Loading,
    input::{self, Contents, Item},
    pem,
};

/// A certificate request that has been read, and not yet verified.
///
/// Only its key and its names count. Whatever else it asks for, a CA writes its own profile. A CA
/// refuses one that asks for a name which the certificate would lack.
#[derive(Clone)]
pub struct Csr(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    der: Box<[u8]>,
    public_key: PublicKey,
    subject: String,
    common_name: Option<String>,
    names: names::Names,
    possession: Possession,
}

/// How a request shows that its sender holds the private key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Possession {
    /// The key can sign, and signs the request.
    Signature,
    /// The KEM key was made together with a zero-knowledge proof, which covers the request.
    Generation,
    /// The holder of a signing certificate for the same names says so (RFC 9883).
    Statement,
    /// It does not: it is unsigned, and needs a [`Challenge`](crate::Challenge).
    Challenge,
}

impl Csr {
    /// Reads the one request of a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path, LoadOptions::default())
    }

    /// As [`Csr::load`], with another table or other limits.
    pub fn load_with<'a>(
        path: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let options = options.into().for_request();
        input::load(path.as_ref(), options, |bytes| Self::from_bytes_with(bytes, options))
    }

    /// As [`Csr::load`], from a file's content.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_bytes_with(bytes, LoadOptions::default())
    }

    /// As [`Csr::from_bytes`], with another table or other limits.
    pub fn from_bytes_with<'a>(
        bytes: &[u8],
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let options = options.into().for_request();
        let contents = Contents::parse(bytes, options)?;
        let der = contents.one("a certificate request", |item| match item {
            Item::Request(der) => Some(der),
            _ => None,
        })?;
        Self::from_der_with(der, options)
    }

    /// Reads exactly one request in DER, as a protocol carries it.
    pub fn from_der_with<'a>(
        der: &[u8],
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let options = options.into().for_request();
        options.check_size(der.len() as u64)?;
        Ok(Self(Arc::new(read::parse(der, options.algorithms().key_algorithms())?)))
    }

    /// Its encoding.
    pub fn der(&self) -> &[u8] {
        &self.0.der
    }

    /// A `CERTIFICATE REQUEST` block.
    pub fn to_pem(&self) -> String {
        pem::encode_public("CERTIFICATE REQUEST", self.der())
    }

    /// The key to be certified.
    pub fn public_key(&self) -> &PublicKey {
        &self.0.public_key
    }

    /// The DNS names, IP addresses and URIs to be certified, in canonical form and each once: its
    /// subject alternative names, or if it has none, its common name.
    pub fn names(&self) -> &[String] {
        &self.0.names.certified
    }

    /// What else it says of its subject, such as `O=Example`, safe to print. No certificate will
    /// hold that, so whoever signs the request should be told.
    pub fn left_out(&self) -> &[String] {
        &self.0.names.left_out
    }

    /// Its subject, safe to print. A CA does not copy it.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// Its subject's common name: in canonical form if it is a host's, and always safe to print.
    pub fn common_name(&self) -> Option<&str> {
        self.0.common_name.as_deref()
    }

    /// The same request, with each common name that is a host's among its [`names`](Csr::names).
    /// ACME lets a name stand in either place (RFC 8555, section 7.4).
    pub fn with_common_name(mut self) -> Self {
        let names = &mut Arc::make_mut(&mut self.0).names;
        names.add(names.common.clone().into_iter().map(Ok));
        self
    }

    /// The method that it claims.
    pub fn possession(&self) -> Possession {
        self.0.possession
    }

    /// Fails if it asks for a name that a certificate would lack, as every check of it does.
    pub fn check_names(&self) -> Result<(), Error> {
        self.0.names.check()
    }
}

impl fmt::Debug for Csr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Csr")
            .field("public_key", self.public_key())
            .field("names", &self.names())
            .field("possession", &self.possession())
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Possession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Signature => "signature",
            Self::Generation => "generation",
            Self::Statement => "statement",
            Self::Challenge => "challenge",
        })
    }
}

pub(crate) fn refusal(problem: impl fmt::Display) -> Error {
    ErrorKind::BadRequest(problem.to_string()).into()
}
