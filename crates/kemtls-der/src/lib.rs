//! The one DER reader and writer of kemtls. This crate is internal: its interface may change in any
//! release.
//!
//! Elements are borrowed from their input. Signatures and fingerprints cover the bytes as they came,
//! so nothing that is read is ever encoded again. The reader looks only at tags and lengths, so the
//! content of an element may be a secret.

#![forbid(unsafe_code)]

use std::fmt::Write;

/// The tag of a BOOLEAN.
pub const BOOLEAN: u8 = 0x01;
/// The tag of an INTEGER.
pub const INTEGER: u8 = 0x02;
/// The tag of a BIT STRING.
pub const BIT_STRING: u8 = 0x03;
/// The tag of an OCTET STRING.
pub const OCTET_STRING: u8 = 0x04;
/// The tag of an OBJECT IDENTIFIER.
pub const OID: u8 = 0x06;
/// The tag of an ENUMERATED.
pub const ENUMERATED: u8 = 0x0a;
/// The tag of a UTF8String.
pub const UTF8_STRING: u8 = 0x0c;
/// The tag of a UTCTime.
pub const UTC_TIME: u8 = 0x17;
/// The tag of a GeneralizedTime.
pub const GENERALIZED_TIME: u8 = 0x18;
/// The tag of a BMPString.
pub const BMP_STRING: u8 = 0x1e;
/// The tag of a SEQUENCE.
pub const SEQUENCE: u8 = 0x30;
/// The tag of a SET.
pub const SET: u8 = 0x31;

/// The whole element for the BOOLEAN true.
pub const TRUE: &[u8] = &[BOOLEAN, 1, 0xff];

/// The tag `[number]` on a primitive value.
pub const fn primitive(number: u8) -> u8 {
    0x80 | number
}

/// The tag `[number]` around other elements.
pub const fn constructed(number: u8) -> u8 {
    0xa0 | number
}

/// One element, borrowed from its input.
#[derive(Clone, Copy)]
pub struct Element<'a> {
    /// Its tag.
    pub tag: u8,
    /// What follows its tag and length.
    pub content: &'a [u8],
    /// Tag, length and content.
    pub encoded: &'a [u8],
}

/// Reads elements one after the other. A malformed one is not consumed, so it stops the iterator
/// and makes [`Reader::end`] fail.
#[derive(Clone)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Starts at the first of the elements in `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The next element, if it has this tag. Otherwise nothing is consumed.
    pub fn element(&mut self, tag: u8) -> Option<Element<'a>> {
        if self.0.first() == Some(&tag) { self.next() } else { None }
    }

    /// The content of the next element, if it has this tag.
    pub fn content(&mut self, tag: u8) -> Option<&'a [u8]> {
        self.element(tag).map(|element| element.content)
    }

    /// A BIT STRING of whole bytes.
    pub fn bits(&mut self) -> Option<&'a [u8]> {
        self.content(BIT_STRING)?.strip_prefix(&[0])
    }

    /// A BOOLEAN that defaults to false.
    pub fn flag(&mut self) -> Option<bool> {
        match self.content(BOOLEAN) {
            None | Some([0]) => Some(false),
            Some([0xff]) => Some(true),
            Some(_) => None,
        }
    }

    /// An INTEGER that is not negative. One past 64 bits counts as the largest.
    pub fn number(&mut self) -> Option<u64> {
        let digits @ [0..0x80, ..] = self.content(INTEGER)? else { return None };
        let push =
            |number: u64, &digit: &u8| number.saturating_mul(256).saturating_add(digit.into());
        Some(digits.iter().fold(0, push))
    }

    /// The bytes that are still unread.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// Succeeds if everything has been read.
    pub fn end(&self) -> Option<()> {
        self.0.is_empty().then_some(())
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Element<'a>;

    fn next(&mut self) -> Option<Element<'a>> {
        let (&tag, after_tag) = self.0.split_first()?;
        // X.509 and PKCS#8 have no tag that takes more than one byte.
        if tag & 0x1f == 0x1f {
            return None;
        }
        // X.690, section 10.1: a length has the fewest bytes that it can.
        let (header_len, content_len) = match after_tag {
            [short @ 0..=0x7f, ..] => (2, usize::from(*short)),
            [count @ 0x81..=0x84, rest @ ..] => {
                let digits = rest.get(..usize::from(count & 0x7f))?;
                let ([0x80..=0xff] | [1..=0xff, _, ..]) = digits else { return None };
                let len = digits.iter().fold(0, |len, &digit| len << 8 | usize::from(digit));
                (2 + digits.len(), len)
            }
            _ => return None,
        };
        let (encoded, rest) = self.0.split_at_checked(content_len.checked_add(header_len)?)?;
        self.0 = rest;
        Some(Element { tag, content: encoded.get(header_len..)?, encoded })
    }
}

/// The content of the one element that `bytes` holds.
pub fn only(tag: u8, bytes: &[u8]) -> Option<&[u8]> {
    let mut reader = Reader::new(bytes);
    let content = reader.content(tag)?;
    reader.end().map(|()| content)
}

/// An element whose content is `parts`. It is allocated once, so a secret leaves no stray copy.
pub fn encode(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let len: usize = parts.iter().map(|part| part.len()).sum();
    let mut out = Vec::with_capacity(len + 2 + size_of::<usize>());
    out.push(tag);
    if len < 0x80 {
        out.push(len as u8);
    } else {
        let digits = len.to_be_bytes().into_iter().skip_while(|&digit| digit == 0);
        out.push(0x80 | digits.clone().count() as u8);
        out.extend(digits);
    }
    parts.iter().for_each(|part| out.extend_from_slice(part));
    out
}

/// A SEQUENCE of these elements.
pub fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    encode(SEQUENCE, parts)
}

/// The INTEGER for an unsigned big-endian number.
pub fn integer(digits: &[u8]) -> Vec<u8> {
    let digits = magnitude(digits);
    encode(INTEGER, &[if matches!(digits, [0..0x80, ..]) { &[] } else { &[0] }, digits])
}

/// A number without leading zeros, such as the one that DER puts before a high first byte.
pub fn magnitude(mut digits: &[u8]) -> &[u8] {
    while let [0, rest @ ..] = digits
        && !rest.is_empty()
    {
        digits = rest;
    }
    digits
}

/// A BIT STRING of whole bytes.
pub fn bit_string(bytes: &[u8]) -> Vec<u8> {
    encode(BIT_STRING, &[&[0], bytes])
}

/// The element for a dotted OID. Arcs have 128 bits, where the `der` crate's have 32, because an
/// experiment's OID is often a UUID under 2.25.
pub fn encode_oid(dotted: &str) -> Option<Vec<u8>> {
    let arcs: Vec<u128> = dotted.split('.').map(|arc| arc.parse().ok()).collect::<Option<_>>()?;
    let (first, rest) = match arcs.as_slice() {
        [top @ 0..=1, second @ 0..40, rest @ ..] => (top * 40 + second, rest),
        [2, second, rest @ ..] => (second.checked_add(80)?, rest),
        _ => return None,
    };
    let mut content = Vec::new();
    for arc in [first].iter().chain(rest) {
        let digits = (u128::BITS - arc.leading_zeros()).div_ceil(7).max(1);
        content.extend(
            (0..digits).rev().map(|digit| {
                ((arc >> (7 * digit)) as u8 & 0x7f) | if digit == 0 { 0 } else { 0x80 }
            }),
        );
    }
    Some(encode(OID, &[&content]))
}

/// The dotted form of an OID's content. Only the shortest encoding has one.
pub fn dotted(content: &[u8]) -> Option<String> {
    if content.len() > 128 || content.last()? & 0x80 != 0 {
        return None;
    }
    let mut text = String::with_capacity(4 * content.len());
    for digits in content.split_inclusive(|digit| digit & 0x80 == 0) {
        if digits.first() == Some(&0x80) {
            return None;
        }
        let arc = digits
            .iter()
            .try_fold(0u128, |arc, digit| Some(arc.checked_mul(128)? | u128::from(digit & 0x7f)))?;
        if text.is_empty() {
            let top = (arc / 40).min(2);
            write!(text, "{top}.{}", arc - 40 * top).ok()?;
        } else {
            write!(text, ".{arc}").ok()?;
        }
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oids_survive_encoding() {
        assert_eq!(encode_oid("1.2.840.113549").unwrap(), [6, 6, 42, 0x86, 0x48, 0x86, 0xf7, 13]);
        for oid in ["0.0", "2.999.0", "2.25.329800735698586629295641978511506172918"] {
            assert_eq!(dotted(only(OID, &encode_oid(oid).unwrap()).unwrap()).unwrap(), oid);
        }
    }

    #[test]
    fn a_padded_or_unfinished_oid_has_no_dotted_form() {
        for content in [&[][..], &[42, 0x80, 1], &[42, 0x81]] {
            assert_eq!(dotted(content), None);
        }
    }

    #[test]
    fn what_is_written_reads_back_at_every_size_of_length() {
        for len in [0, 127, 128, 255, 256, 65535, 65536, 1 << 24] {
            let content = vec![7; len];
            assert!(only(SEQUENCE, &sequence(&[&content])) == Some(&*content), "{len}");
        }
    }

    #[test]
    fn lengths_that_are_not_der_are_refused() {
        let padded = [&[4, 0x82, 0, 0x80][..], &[0; 0x80]].concat();
        let cut = [&[4][..], &[4, 2, 0], &[4, 0x84, 255, 255]];
        for bytes in [&[4, 0x81, 1, 0], &[4, 0x80, 0, 0], &*padded].into_iter().chain(cut) {
            assert!(Reader::new(bytes).next().is_none(), "{bytes:?}");
        }
    }
}
