//! The fields of a request (RFC 2986).

use std::{collections::HashSet, net::IpAddr};

use kemtls_traits::KeyAlgorithm;

use super::{Inner, Possession, generation, refusal};
use crate::{
    Error, ErrorKind, PublicKey,
    algorithm::Identifier,
    asn1::{self, Element, Reader, SEQUENCE, SET},
    certificate::oid,
    extension::{self, once},
    name,
    signed::Signed,
    text::{self, printable, shorten},
};

/// The contents of the OIDs 1.2.840.113549.1.9.14 and 1.3.6.1.4.1.22112.2.1.
pub(super) const EXTENSION_REQUEST: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 13, 1, 9, 14];
pub(super) const STATEMENT: &[u8] = &[0x2b, 6, 1, 4, 1, 0x81, 0xac, 0x60, 2, 1];

/// id-alg-unsigned.
pub(super) const UNSIGNED: &str = "1.3.6.1.5.5.7.6.36";

/// Half of the largest certificate that can be validated.
const MAX_NAMES_LEN: usize = 32 << 10;

pub(super) struct Fields<'a> {
    pub(super) envelope: Signed<'a>,
    pub(super) subject: &'a [u8],
    pub(super) spki: &'a [u8],
    /// The whole element; empty if it is absent.
    pub(super) attributes: &'a [u8],
    alt_names: Option<&'a [u8]>,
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

        let (mut extensions, mut statement, mut alt_names) = (None, None, None);
        while let Some(attribute) = list.content(SEQUENCE) {
            let mut parts = Reader::new(attribute);
            let (id, values) = (parts.content(asn1::OID)?, parts.content(SET)?);
            parts.end()?;
            match id {
                EXTENSION_REQUEST => once(&mut extensions, asn1::only(SEQUENCE, values)?)?,
                STATEMENT => once(&mut statement, asn1::only(SEQUENCE, values)?)?,
                _ => {}
            }
        }
        list.end()?;
        for extension in extension::each(extensions.unwrap_or_default()) {
            let extension = extension?;
            if extension.id == oid::SUBJECT_ALT_NAME {
                let mut names = Reader::new(asn1::only(SEQUENCE, extension.value)?);
                once(&mut alt_names, names.rest())?;
                names.by_ref().count();
                names.end()?;
            }
        }
        Some(Self { envelope, subject, spki, attributes, alt_names, statement })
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
    if fields.subject.len() + fields.alt_names.map_or(0, <[u8]>::len) > MAX_NAMES_LEN {
        return Err(refusal(format_args!(
            "its names take more than the {MAX_NAMES_LEN} bytes that fit into a certificate"
        )));
    }

    let common_name = text::common_name(fields.subject);
    let asked: Vec<_> = match (fields.alt_names, &common_name) {
        (Some(list @ [_, ..]), _) => Reader::new(list).map(alt_name).collect(),
        (_, Some(common)) => vec![name::canonical_name(common).map_err(|_| {
            let shown = shorten(printable(common));
            format!("it has no subjectAltName, and its common name \"{shown}\" is no host's name")
        })],
        (_, None) => vec![Err("it has neither a subjectAltName nor a common name".into())],
    };
    let unfit = asked.iter().find_map(|name| name.clone().err());
    let mut seen = HashSet::new();
    let names = asked.into_iter().flatten().filter(|name| seen.insert(name.clone())).collect();
    Ok(Inner {
        der: der.into(),
        public_key,
        subject: text::distinguished_name(fields.subject),
        common_name: common_name
            .map(|common| name::canonical_name(&common).unwrap_or_else(|_| printable(&common))),
        names,
        unfit,
        possession,
    })
}

fn alt_name(name: Element<'_>) -> Result<String, String> {
    let text = String::from_utf8_lossy(name.content);
    let (canonical, kind) = match name.tag {
        name::DNS_NAME => {
            let canonical = name::canonical_name(&text).ok();
            (canonical.filter(|name| name.parse::<IpAddr>().is_err()), "the invalid DNS name")
        }
        name::IP_ADDRESS => (name::decode(name), "the invalid IP address"),
        0x81 => (None, "the e-mail address"),
        0x86 => (None, "the URI"),
        _ => (None, "another kind of name,"),
    };
    canonical.ok_or_else(|| {
        let shown = shorten(printable(&text));
        format!("it asks for {kind} \"{shown}\"; only DNS names and IP addresses are certified")
    })
}
