//! Which CA a name means (RFC 5280, section 7.1). A CA's software may spell its name one way in
//! certificates and another in CRLs, and a list that matched no CA would revoke nothing.

use kemtls_der::{self as asn1, Element, Reader};
use kemtls_x509::text::decode_string;

use super::id::{self, NameHash};

/// The content of a Name, without regard to string types, case and runs of spaces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CaName(NameHash);

impl CaName {
    pub(crate) fn of(name: &[u8]) -> Self {
        let mut canonical = Vec::new();
        for set in Reader::new(name) {
            let pairs = Reader::new(set.content);
            let mut pairs: Vec<_> =
                pairs.map(|pair| attribute(pair).unwrap_or_else(|| pair.encoded.into())).collect();
            // DER sorts a SET by its encodings, so the string types can change the order.
            pairs.sort_unstable();
            canonical.extend(asn1::encode(asn1::SET, &[&pairs.concat()]));
        }
        Self(id::name_hash(&canonical))
    }
}

/// `None` for a value that is no text.
fn attribute(pair: Element<'_>) -> Option<Vec<u8>> {
    let mut fields = Reader::new(pair.content);
    let (kind, value) = (fields.element(asn1::OID)?, decode_string(fields.next()?)?.to_lowercase());
    let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
    Some(asn1::sequence(&[kind.encoded, &asn1::encode(asn1::UTF8_STRING, &[value.as_bytes()])]))
}
