//! The requests that we write.

use std::sync::Arc;

use kemtls_der::{self as asn1, encode, sequence};
use kemtls_pki::{Error, ErrorKind, Identity, PrivateKey, PublicKey};
use kemtls_traits::KeyAlgorithm;
use kemtls_x509::{
    algorithm,
    certificate::{KeyUsage, oid},
    extension,
};

use super::{
    Csr,
    read::{self, EXTENSION_REQUEST, STATEMENT, UNSIGNED},
    statement,
};
use crate::{signing, subject};

impl Csr {
    /// The usual request: signed by its key, or for a KEM's, unsigned, for a
    /// [`Challenge`](crate::Challenge).
    pub fn new(names: &[&str], key: &PrivateKey) -> Result<Self, Error> {
        let info = Draft::new(names, key.algorithm(), None)?.info(key.public_key().spki());
        let der = match key.algorithm() {
            KeyAlgorithm::Signature(_) => signing::sign(key, |_| info)?,
            KeyAlgorithm::Kem(_) => {
                let identifier = sequence(&[&algorithm::encode((UNSIGNED, &[]))?]);
                sequence(&[&info, &identifier, &asn1::bit_string(&[])])
            }
        };
        Self::made(&der, key.algorithm())
    }

    /// A request for a KEM key, which the holder of a signing certificate for the same names
    /// signs as its statement of possession (RFC 9883).
    pub fn with_statement(
        names: &[&str],
        key: &PublicKey,
        signer: &Identity,
    ) -> Result<Self, Error> {
        if let KeyAlgorithm::Signature(_) = key.algorithm() {
            let problem = "a statement is for a KEM key; a signing key signs its own request";
            return Err(ErrorKind::InvalidRequest(problem).into());
        }
        let statement = statement::encode(signer.chain().leaf())?;
        let info = Draft::new(names, key.algorithm(), Some(&statement))?.info(key.spki());
        let csr = Self::made(&signing::sign(signer.key(), |_| info)?, key.algorithm())?;
        statement::check_coverage(signer.names(), csr.names())?;
        Ok(csr)
    }

    pub(super) fn made(der: &[u8], algorithm: KeyAlgorithm) -> Result<Self, Error> {
        Ok(Self(Arc::new(read::parse(der, [algorithm].into_iter())?)))
    }
}

/// A request that lacks its key.
pub(super) struct Draft {
    subject: Vec<u8>,
    attributes: Vec<u8>,
}

impl Draft {
    pub(super) fn new(
        names: &[&str],
        algorithm: KeyAlgorithm,
        statement: Option<&[u8]>,
    ) -> Result<Self, Error> {
        let names = subject::canonical_names(names)?;
        let subject = subject::name_for(&names);
        let extensions = sequence(&[
            &extension::encode(
                oid::KEY_USAGE,
                true,
                &KeyUsage::encode(KeyUsage::of_leaf(algorithm).bit),
            ),
            &extension::encode(
                oid::SUBJECT_ALT_NAME,
                subject.is_empty(),
                &subject::alt_names(&names),
            ),
        ]);
        let mut attributes = vec![attribute(EXTENSION_REQUEST, &extensions)];
        attributes.extend(statement.map(|statement| attribute(STATEMENT, statement)));
        // DER orders the members of a SET OF.
        attributes.sort();
        Ok(Self { subject, attributes: encode(asn1::constructed(0), &[&attributes.concat()]) })
    }

    pub(super) fn info(&self, spki: &[u8]) -> Vec<u8> {
        info(&self.subject, spki, &self.attributes)
    }
}

/// A signed request for a CA's certificate, from the content of its subject and its extensions.
pub(crate) fn for_issuer(
    key: &PrivateKey,
    subject: &[u8],
    extensions: &[u8],
) -> Result<Csr, Error> {
    let attributes = encode(asn1::constructed(0), &[&attribute(EXTENSION_REQUEST, extensions)]);
    let info = info(subject, key.public_key().spki(), &attributes);
    Csr::made(&signing::sign(key, |_| info)?, key.algorithm())
}

fn attribute(id: &[u8], value: &[u8]) -> Vec<u8> {
    sequence(&[&encode(asn1::OID, &[id]), &encode(asn1::SET, &[value])])
}

/// A CertificationRequestInfo, from the content of its subject and the whole of the others.
pub(super) fn info(subject: &[u8], spki: &[u8], attributes: &[u8]) -> Vec<u8> {
    sequence(&[&asn1::integer(&[0]), &sequence(&[subject]), spki, attributes])
}
