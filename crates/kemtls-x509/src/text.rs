//! Serial numbers and distinguished names as text that is safe to print.

use kemtls_der::{self as asn1, Element, Reader};
use kemtls_util::text::{hex, printable};

use crate::{Error, ErrorKind, certificate::oid};

/// A serial number, as it is shown and as records are named.
pub fn serial(digits: &[u8]) -> String {
    hex(asn1::magnitude(digits))
}

/// The reverse of [`serial`], which also takes capitals and colons.
pub fn parse_serial(text: &str) -> Option<Vec<u8>> {
    let digits = text.trim().chars().filter(|&digit| digit != ':').map(|digit| digit.to_digit(16));
    let digits: Vec<_> = digits.collect::<Option<_>>()?;
    let byte = |pair: &[u32]| pair.iter().fold(0, |byte, digit| byte * 16 + digit) as u8;
    (1..=64).contains(&digits.len()).then(|| digits.rchunks(2).rev().map(byte).collect())
}

/// As [`parse_serial`], with an error for the person who typed it.
pub fn serial_bytes(text: &str) -> Result<Vec<u8>, Error> {
    let problem = "a serial number is written as up to 64 hexadecimal digits";
    Ok(parse_serial(text).ok_or(ErrorKind::InvalidRequest(problem))?)
}

/// An algorithm's name behind "a" or "an". Capitals in a row are spoken one by one.
pub fn with_article(name: &str) -> String {
    let vowel_sound = match name.as_bytes() {
        [b'A' | b'E' | b'I' | b'O', ..] => true,
        [b'F' | b'H' | b'L' | b'M' | b'N' | b'R' | b'S' | b'X', next, ..] => {
            !next.is_ascii_lowercase()
        }
        _ => false,
    };
    format!("{} {name}", if vowel_sound { "an" } else { "a" })
}

/// The content of a Name, as `O=Example, CN=db.example.com`, in the certificate's order.
pub fn distinguished_name(content: &[u8]) -> String {
    let attributes = Reader::new(content).flat_map(|set| Reader::new(set.content));
    let parts = attributes.map(|pair| attribute(pair.content).unwrap_or_else(|| "?".into()));
    parts.collect::<Vec<_>>().join(", ")
}

fn attribute(content: &[u8]) -> Option<String> {
    let (oid, value) = pair(content)?;
    let label = match oid.as_str() {
        "2.5.4.3" => "CN",
        "2.5.4.5" => "serialNumber",
        "2.5.4.6" => "C",
        "2.5.4.7" => "L",
        "2.5.4.8" => "ST",
        "2.5.4.10" => "O",
        "2.5.4.11" => "OU",
        "0.9.2342.19200300.100.1.25" => "DC",
        "1.2.840.113549.1.9.1" => "emailAddress",
        other => other,
    };
    // A bare comma would let one value pass for two attributes.
    let value = value.replace('\\', "\\\\").replace(',', "\\,");
    Some(format!("{label}={}", printable(&value)))
}

/// The content of a Name as its sets of attributes, each a dotted OID and its value as it is written.
pub fn attributes(content: &[u8]) -> Vec<Vec<(String, String)>> {
    let set =
        |set: Element<'_>| Reader::new(set.content).filter_map(|it| pair(it.content)).collect();
    Reader::new(content).map(set).collect()
}

fn pair(content: &[u8]) -> Option<(String, String)> {
    let mut reader = Reader::new(content);
    Some((asn1::dotted(reader.content(asn1::OID)?)?, string(reader.next()?)))
}

/// The first common name in the content of a Name, as it is written.
pub fn common_name(content: &[u8]) -> Option<String> {
    Reader::new(content).flat_map(|set| Reader::new(set.content)).find_map(|pair| {
        let mut reader = Reader::new(pair.content);
        reader.content(asn1::OID).filter(|id| *id == oid::COMMON_NAME)?;
        reader.next().map(string)
    })
}

/// The text of a string of any type. `None` for a value that is no text.
pub fn decode_string(Element { tag, content, .. }: Element<'_>) -> Option<String> {
    const PRINTABLE_STRING: u8 = 0x13;
    const TELETEX_STRING: u8 = 0x14;
    const IA5_STRING: u8 = 0x16;
    const VISIBLE_STRING: u8 = 0x1a;
    const UNIVERSAL_STRING: u8 = 0x1c;
    let code_points = |width| {
        let number = |unit: &[u8]| unit.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
        content.chunks(width).map(|unit| char::from_u32(number(unit))).collect()
    };
    match tag {
        // In practice these hold UTF-8 or Latin-1, whatever their type allows.
        asn1::UTF8_STRING | PRINTABLE_STRING | TELETEX_STRING | IA5_STRING | VISIBLE_STRING => {
            str::from_utf8(content).map(String::from).ok().or_else(|| code_points(1))
        }
        asn1::BMP_STRING => {
            let (units, []) = content.as_chunks() else { return None };
            char::decode_utf16(units.iter().map(|&unit| u16::from_be_bytes(unit)))
                .map(Result::ok)
                .collect()
        }
        UNIVERSAL_STRING => code_points(4),
        _ => None,
    }
}

fn string(value: Element<'_>) -> String {
    decode_string(value).unwrap_or_else(|| String::from_utf8_lossy(value.content).into_owned())
}
