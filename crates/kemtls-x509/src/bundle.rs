//! Certificates in wrappers that need no passphrase: PKCS#7 (RFC 5652), and OpenSSL's
//! `TRUSTED CERTIFICATE`.

use kemtls_der::{self as asn1, OID, Reader, SEQUENCE};

use crate::{ber, certificate::oid, input::Item};

const SIGNED_DATA: &str = "1.2.840.113549.1.7.2";

/// The sides for which a file trusts a certificate.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Trust {
    pub servers: bool,
    pub clients: bool,
}

impl Trust {
    /// That of a certificate without trust settings.
    pub const FULL: Self = Self { servers: true, clients: true };
}

/// The certificates and CRLs of a PKCS#7 file. Any signature on the whole is ignored.
pub(crate) fn pkcs7(encoded: &[u8]) -> Option<Vec<Item>> {
    let der = ber::to_der(encoded)?;
    let mut outer = Reader::new(asn1::only(SEQUENCE, &der)?);
    let kind = asn1::dotted(outer.content(OID)?)?;
    let content = outer.content(asn1::constructed(0))?;
    let mut items = Vec::new();
    if kind == SIGNED_DATA {
        for field in Reader::new(asn1::only(SEQUENCE, content)?) {
            let members = Reader::new(field.content).filter(|one| one.tag == SEQUENCE);
            match field.tag {
                0xa0 => items
                    .extend(members.map(|one| Item::Certificate(one.encoded.into(), Trust::FULL))),
                0xa1 => items.extend(members.map(|one| Item::Crl(one.encoded.into()))),
                _ => {}
            }
        }
    }
    if items.is_empty() {
        items.push(Item::Other("a PKCS#7 message without certificates".into()));
    }
    Some(items)
}

/// A certificate with the settings that `openssl x509 -addtrust` and `-addreject` put behind it.
pub fn trusted_certificate(block: &[u8]) -> Option<Item> {
    let mut parts = Reader::new(block);
    let certificate = parts.element(SEQUENCE)?.encoded;
    let mut settings = Reader::new(parts.content(SEQUENCE).unwrap_or_default());
    let (trusted, rejected) = (settings.content(SEQUENCE), settings.content(asn1::constructed(0)));
    settings.by_ref().count();
    settings.end().and(parts.end())?;
    let allows = |purpose: &[u8]| {
        let lists = |list| {
            Reader::new(list).any(|one| one.content == purpose || one.content == oid::ANY_PURPOSE)
        };
        trusted.is_none_or(lists) && !rejected.is_some_and(lists)
    };
    let trust = Trust { servers: allows(oid::SERVER_AUTH), clients: allows(oid::CLIENT_AUTH) };
    Some(Item::Certificate(certificate.into(), trust))
}
