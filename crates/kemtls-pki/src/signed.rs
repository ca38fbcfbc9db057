//! The envelope of certificates, CRLs and requests: a body, an algorithm and a signature.

use kemtls_crypto::SystemRandom;
use kemtls_traits::KeyAlgorithm;

use crate::{
    Error, ErrorKind, PrivateKey,
    algorithm::{self, Identifier},
    asn1::{self, Element, Reader, SEQUENCE},
    text::with_article,
};

#[derive(Clone, Copy)]
pub(crate) struct Signed<'a> {
    pub(crate) body: Element<'a>,
    /// The content of the AlgorithmIdentifier.
    pub(crate) algorithm: &'a [u8],
    pub(crate) signature: &'a [u8],
}

impl<'a> Signed<'a> {
    pub(crate) fn parse(der: &'a [u8]) -> Option<Self> {
        let mut outer = Reader::new(asn1::only(SEQUENCE, der)?);
        let body = outer.element(SEQUENCE)?;
        let (algorithm, signature) = (outer.content(SEQUENCE)?, outer.bits()?);
        outer.end().map(|()| Self { body, algorithm, signature })
    }

    /// Whether the raw key `key` of this row made the signature.
    pub(crate) fn is_by(&self, row: KeyAlgorithm, key: &[u8]) -> Result<bool, Error> {
        let KeyAlgorithm::Signature(row) = row else { return Ok(false) };
        let identifier = Identifier::parse(self.algorithm)?;
        let scheme = identifier.scheme_of(row);
        let scheme =
            scheme.ok_or_else(|| ErrorKind::UnsupportedAlgorithm(identifier.to_string()))?;
        Ok(scheme.verifier.verify(key, self.body.encoded, self.signature).is_ok())
    }
}

/// Signs what `body` makes of the signature's AlgorithmIdentifier.
pub(crate) fn sign(
    key: &PrivateKey,
    body: impl FnOnce(&[u8]) -> Vec<u8>,
) -> Result<Vec<u8>, Error> {
    let algorithm = key.algorithm();
    let failed = |cause| ErrorKind::Crypto { algorithm, cause };
    let (KeyAlgorithm::Signature(row), Some(signer)) = (algorithm, key.signing_key()) else {
        let found = format!("{} key", with_article(algorithm.info().name));
        return Err(ErrorKind::WrongContent { expected: "a key that can sign", found }.into());
    };
    let scheme = row.schemes.first().ok_or(ErrorKind::InvalidRow(row.oid))?;
    let identifier = asn1::sequence(&[&algorithm::encode((scheme.oid, scheme.parameters))?]);
    let body = body(&identifier);
    let signature = signer.sign(scheme, &body, &mut SystemRandom).map_err(failed)?;
    // A signature spoilt by a fault can reveal the key, so none leaves unchecked.
    scheme.verifier.verify(signer.public_key(), &body, &signature).map_err(failed)?;
    Ok(asn1::sequence(&[&body, &identifier, &asn1::bit_string(&signature)]))
}
