//! Which CA a name means (RFC 5280, section 7.1). A CA's software may spell its name one way in
//! certificates and another in CRLs, and a list that matched no CA would revoke nothing.

use kemtls_der::{self as asn1, Element, Reader};

use super::id::{self, NameHash};

const PRINTABLE_STRING: u8 = 0x13;
const TELETEX_STRING: u8 = 0x14;
const IA5_STRING: u8 = 0x16;
const VISIBLE_STRING: u8 = 0x1a;
const UNIVERSAL_STRING: u8 = 0x1c;

/// The content of a Name, without regard to string types, case and runs of spaces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CaName(NameHash);

impl CaName {
    pub(super) fn of(name: &[u8]) -> Self {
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
    let (kind, value) = (fields.element(asn1::OID)?, decode(fields.next()?)?.to_lowercase());
    let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
    Some(asn1::sequence(&[kind.encoded, &asn1::encode(asn1::UTF8_STRING, &[value.as_bytes()])]))
}

fn decode(Element { tag, content, .. }: Element<'_>) -> Option<String> {
    let code_points = |width| {
        let number = |unit: &[u8]| unit.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
        content.chunks(width).map(|unit| char::from_u32(number(unit))).collect()
    };
    match tag {
        // In practice these hold UTF-8 or Latin-1, whatever their type allows.
        asn1::UTF8_STRING | PRINTABLE_STRING | TELETEX_STRING | IA5_STRING | VISIBLE_STRING => {
            str::from_utf8(content).map(String::from).ok().or_else(|| code_points(1))
        }
        asn1::BMP_STRING => code_points(2),
        UNIVERSAL_STRING => code_points(4),
        _ => None,
    }
}
