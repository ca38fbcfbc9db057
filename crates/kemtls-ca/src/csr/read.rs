//! The fields of a request (RFC 2986).

use kemtls_der::{self as asn1, Reader, SEQUENCE, SET};
use kemtls_pki::{Error, ErrorKind, PublicKey, canonical_name};
use kemtls_traits::KeyAlgorithm;
use kemtls_util::text::printable;
use kemtls_x509::{algorithm::Identifier, extension::once, signed::Signed, text};

use super::{Inner, Possession, generation, names::Names, refusal};

/// The contents of the OIDs 1.2.840.113549.1.9.14 and 1.3.6.1.4.1.22112.2.1.
pub(super) const EXTENSION_REQUEST: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 13, 1, 9, 14];
pub(super) const STATEMENT: &[u8] = &[0x2b, 6, 1, 4, 1, 0x81, 0xac, 0x60, 2, 1];

/// id-alg-unsigned.
pub(super) const UNSIGNED: &str = "1.3.6.1.5.5.7.6.36";

pub(super) struct Fields<'a> {
    pub(super) envelope: Signed<'a>,
    pub(super) subject: &'a [u8],
    pub(super) spki: &'a [u8],
    /// The whole element; empty if it is absent.
    pub(super) attributes: &'a [u8],
    /// The contents of each attribute's OID and of its set of values.
    listed: Vec<(&'a [u8], &'a [u8])>,
    pub(super) statement: Option<&'a [u8]>,
}

impl<'a> Fields<'a> {
    pub(super) fn parse(der: &'a [u8]) -> Result<Self, Error> {
        Self::read(der).ok_or_else(|| ErrorKind::Malformed("certificate request").into())
    }

    fn read(der: &'a [u8]) -> Option<Self> {
        let envelope = Signed::parse(der)?;
        let mut fields = Reader::new(envelope.body.content);
        let [0] = fields.content(asn1::INTEGER)? else { return None };
        let (subject, spki) = (fields.content(SEQUENCE)?, fields.element(SEQUENCE)?.encoded);
        let attributes = fields.rest();
        let mut list = Reader::new(fields.content(asn1::constructed(0)).unwrap_or_default());
        fields.end()?;

        let (mut listed, mut statement) = (Vec::new(), None);
        while let Some(attribute) = list.content(SEQUENCE) {
            let mut parts = Reader::new(attribute);
            let (id, values) = (parts.content(asn1::OID)?, parts.content(SET)?);
            parts.end()?;
            match id {
                STATEMENT => once(&mut statement, asn1::only(SEQUENCE, values)?)?,
                _ => listed.push((id, values)),
            }
        }
        list.end()?;
        Some(Self { envelope, subject, spki, attributes, listed, statement })
    }

    fn possession(&self, key: KeyAlgorithm) -> Result<Possession, Error> {
        let algorithm = Identifier::parse(self.envelope.algorithm)?;
        let is_empty = algorithm.parameters.is_empty() && self.envelope.signature.is_empty();
        Ok(match key {
            KeyAlgorithm::Signature(_) => Possession::Signature,
            _ if algorithm.oid == UNSIGNED && is_empty => Possession::Challenge,
            _ if generation::is_proof(&algorithm) => Possession::Generation,
            _ if self.statement.is_some() => Possession::Statement,
            _ => {
                return Err(refusal(format_args!(
                    "it has no proof of possession: its {key} key cannot sign, it has no \
                     statement, and its signature's algorithm {algorithm} is no known proof"
                )));
            }
        })
    }
}

pub(super) fn parse(der: &[u8], rows: impl Iterator<Item = KeyAlgorithm>) -> Result<Inner, Error> {
    let fields = Fields::parse(der)?;
    let public_key = PublicKey::from_spki(fields.spki, rows)?;
    let possession = fields.possession(public_key.algorithm())?;
    let names = Names::read(fields.subject, &fields.listed)?;
    Ok(Inner {
        der: der.into(),
        public_key,
        subject: text::distinguished_name(fields.subject),
        common_name: text::common_name(fields.subject)
            .map(|common| canonical_name(&common).unwrap_or_else(|_| printable(&common))),
        names,
        possession,
    })
}
