//! Says what is unusual about a certificate that our reader or webpki's has refused.
//!
//! Other programs take many of these, so their holders need to hear the true cause. This runs only
//! after a refusal, and decides nothing.

use std::collections::HashSet;

use kemtls_der::{self as asn1, BOOLEAN, Element, OCTET_STRING, OID, Reader, SEQUENCE};
use kemtls_util::text::{printable, shorten_to};

use crate::{
    ber,
    certificate::{Extensions, oid},
    date, foreign,
    signed::Signed,
};

const AGAIN: &str = "have it issued again";

/// The fault and its remedy, as the end of a sentence that starts with "the certificate".
pub fn explain(der: &[u8]) -> Option<String> {
    if is_ber(der) {
        return Some(format!(
            "is encoded in BER, with lengths that are padded or indefinite; {AGAIN} in DER"
        ));
    }
    let envelope = Signed::parse(der)?;
    let mut fields = Reader::new(envelope.body.content);
    let version =
        fields.content(asn1::constructed(0)).map_or(Some(0), |it| Reader::new(it).number())?;
    fields.content(asn1::INTEGER)?;
    if fields.content(SEQUENCE)? != envelope.algorithm {
        return Some(format!("names its signature's algorithm in two ways that differ; {AGAIN}"));
    }
    fields.content(SEQUENCE)?;
    if let Some(fault) = Reader::new(fields.content(SEQUENCE)?).find_map(of_date) {
        return Some(fault);
    }
    let rest: Vec<_> = fields.skip(2).take(3).collect();
    let extensions = rest.iter().find(|field| field.tag == asn1::constructed(3));
    if let Some(fault) =
        extensions.and_then(|list| of_extensions(asn1::only(SEQUENCE, list.content)?))
    {
        return Some(fault);
    }
    if version != 2 {
        return Some(format!(
            "is of X.509 version {}, and below a root only version 3 is supported; {AGAIN} with \
             extensions, such as a subjectAltName",
            version.saturating_add(1)
        ));
    }
    let has_ids = rest.iter().any(|field| matches!(field.tag, 0x81 | 0x82));
    has_ids.then(|| format!("has an issuerUniqueID or a subjectUniqueID, which RFC 5280 forbids; {AGAIN} without them"))
}

/// Whether it is valid BER, and not DER in its lengths.
pub(crate) fn is_ber(encoded: &[u8]) -> bool {
    ber::to_der(encoded).is_some_and(|der| !encoded.starts_with(&der))
}

fn of_date(element: Element<'_>) -> Option<String> {
    let shown = shorten_to(printable(&String::from_utf8_lossy(element.content)), 30);
    match date::decode(element) {
        None => Some(format!(
            "has the date {shown}, where RFC 5280 demands UTC in whole seconds, as in \
             260131120000Z; {AGAIN} with such dates"
        )),
        Some(0) if !shown.ends_with("700101000000Z") => Some(format!(
            "has the date {shown}, and none before 1970 is supported; {AGAIN} with a later one"
        )),
        Some(_) => None,
    }
}

fn of_extensions(list: &[u8]) -> Option<String> {
    let mut seen = HashSet::new();
    Reader::new(list).find_map(|extension| {
        let mut fields = Reader::new(extension.content);
        let id = fields.content(OID)?;
        let (critical, value) = (fields.content(BOOLEAN), fields.content(OCTET_STRING)?);
        let is_loose = |flag: Option<&[u8]>| !matches!(flag, None | Some([0 | 0xff]));
        let is_ca = asn1::only(SEQUENCE, value).filter(|_| id == oid::BASIC_CONSTRAINTS);
        let is_unreadable = Extensions::read(extension.encoded).is_none()
            || (id == oid::CRL_DISTRIBUTION_POINTS && asn1::only(SEQUENCE, value).is_none());
        let problem = match () {
            () if !seen.insert(id) => "twice",
            () if is_loose(critical)
                || is_loose(is_ca.and_then(|it| Reader::new(it).content(BOOLEAN))) =>
            {
                "with a BOOLEAN whose true is not DER's 0xFF"
            }
            () if is_unreadable && is_ber(value) => "in BER, where DER is needed",
            () if is_unreadable && id == oid::KEY_USAGE => {
                "with more bytes than its nine bits need"
            }
            () if is_unreadable => "with a value that RFC 5280 does not allow",
            () => return None,
        };
        Some(format!("has the extension {} {problem}; {AGAIN}", foreign::extension(id)))
    })
}
