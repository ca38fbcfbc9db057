//! The extensions of certificates, CRLs and requests.

use kemtls_der::{self as asn1, Reader, SEQUENCE};

use crate::certificate::oid;

/// One extension (RFC 5280, section 4.2).
pub struct Extension<'a> {
    /// The content of its OID.
    pub id: &'a [u8],
    /// Whether a reader that does not know it must refuse the whole.
    pub is_critical: bool,
    /// The DER inside its OCTET STRING.
    pub value: &'a [u8],
}

/// Each extension in the content of a list, or None for one that is malformed.
pub fn each(list: &[u8]) -> impl Iterator<Item = Option<Extension<'_>>> {
    let mut list = Reader::new(list);
    std::iter::from_fn(move || {
        if list.rest().is_empty() {
            return None;
        }
        let extension = list.content(SEQUENCE).and_then(read);
        if extension.is_none() {
            list = Reader::new(&[]);
        }
        Some(extension)
    })
}

fn read(content: &[u8]) -> Option<Extension<'_>> {
    let mut fields = Reader::new(content);
    let (id, is_critical) = (fields.content(asn1::OID)?, fields.flag()?);
    let value = fields.content(asn1::OCTET_STRING)?;
    fields.end().map(|()| Extension { id, is_critical, value })
}

/// Writes one extension.
pub fn encode(id: &[u8], is_critical: bool, value: &[u8]) -> Vec<u8> {
    let critical = if is_critical { asn1::TRUE } else { &[] };
    let value = asn1::encode(asn1::OCTET_STRING, &[value]);
    asn1::sequence(&[&asn1::encode(asn1::OID, &[id]), critical, &value])
}

/// The key identifier in the value of an authorityKeyIdentifier.
pub fn authority_key_id(value: &[u8]) -> Option<&[u8]> {
    Reader::new(asn1::only(SEQUENCE, value)?).content(asn1::primitive(0))
}

/// Writes a whole authorityKeyIdentifier extension.
pub fn encode_authority_key_id(key_id: &[u8]) -> Vec<u8> {
    let value = asn1::sequence(&[&asn1::encode(asn1::primitive(0), &[key_id])]);
    encode(oid::AUTHORITY_KEY_ID, false, &value)
}

/// Refuses a repeated extension, of which two readers might each take another.
pub fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}
