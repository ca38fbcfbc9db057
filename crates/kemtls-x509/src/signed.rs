//! The envelope of certificates, CRLs and requests: a body, an algorithm and a signature.

use kemtls_der::{self as asn1, Element, Reader, SEQUENCE};
use kemtls_traits::KeyAlgorithm;

use crate::{Error, ErrorKind, algorithm::Identifier, foreign::Unsupported};

/// A signed object, whose signature is yet to be checked.
#[derive(Clone, Copy)]
pub struct Signed<'a> {
    /// What the signature covers.
    pub body: Element<'a>,
    /// The content of the AlgorithmIdentifier.
    pub algorithm: &'a [u8],
    /// The raw signature.
    pub signature: &'a [u8],
}

impl<'a> Signed<'a> {
    /// Splits the DER of a certificate, a CRL or a request.
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        let mut outer = Reader::new(asn1::only(SEQUENCE, der)?);
        let body = outer.element(SEQUENCE)?;
        let (algorithm, signature) = (outer.content(SEQUENCE)?, outer.bits()?);
        outer.end().map(|()| Self { body, algorithm, signature })
    }

    /// Whether the raw key `key` of this row made the signature.
    pub fn is_by(&self, row: KeyAlgorithm, key: &[u8]) -> Result<bool, Error> {
        let KeyAlgorithm::Signature(row) = row else { return Ok(false) };
        let identifier = Identifier::parse(self.algorithm)?;
        let scheme = identifier.scheme_of(row);
        let scheme = scheme.ok_or_else(|| {
            ErrorKind::UnsupportedAlgorithm(Unsupported::signature(&identifier).to_string())
        })?;
        Ok(scheme.verifier.verify(key, self.body.encoded, self.signature).is_ok())
    }
}
