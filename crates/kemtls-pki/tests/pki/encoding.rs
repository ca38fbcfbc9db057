//! DER and PEM, without the crate's own reader and writer.

use base64ct::{Base64, Encoding};
use kemtls_crypto::SystemRandom;
use kemtls_pki::{PrivateKey, PublicKey};
use kemtls_traits::{KeyAlgorithm, SignatureScheme};

use crate::kit::ALT_NAMES;

pub(crate) fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let [.., high, middle, low] = content.len().to_be_bytes();
    let length = match content.len() {
        0..0x80 => vec![low],
        0x80..0x100 => vec![0x81, low],
        0x100..0x1_0000 => vec![0x82, middle, low],
        _ => vec![0x83, high, middle, low],
    };
    [&[tag], &length[..], &content].concat()
}

pub(crate) fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    der(0x30, parts)
}

/// The elements inside one.
pub(crate) fn fields(element: &[u8]) -> Vec<Vec<u8>> {
    let lengths = |bytes: &[u8]| match usize::from(bytes[1]) {
        short @ 0..0x80 => (2, short),
        long => {
            (long - 0x7e, bytes[2..long - 0x7e].iter().fold(0, |n, &d| n << 8 | usize::from(d)))
        }
    };
    let (mut rest, mut all) = (&element[lengths(element).0..], Vec::new());
    while !rest.is_empty() {
        let (header, content) = lengths(rest);
        all.push(rest.split_off(..header + content).unwrap().to_vec());
    }
    all
}

pub(crate) fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|found| found == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

pub(crate) fn common_name(name: &str) -> Vec<u8> {
    sequence(&[&der(0x31, &[&sequence(&[&oid("2.5.4.3"), &der(0x0c, &[name.as_bytes()])])])])
}

pub(crate) fn utc(year: u16) -> Vec<u8> {
    der(0x17, &[format!("{:02}0101000000Z", year % 100).as_bytes()])
}

pub(crate) fn extension(id: &str, critical: bool, value: &[u8]) -> Vec<u8> {
    sequence(&[&oid(id), if critical { &[1, 1, 0xff] } else { &[] }, &der(4, &[value])])
}

pub(crate) fn scheme(key: &PrivateKey) -> &'static SignatureScheme {
    let KeyAlgorithm::Signature(row) = key.algorithm() else { panic!("a KEM") };
    &row.schemes[0]
}

pub(crate) fn signature_identifier(key: &PrivateKey) -> Vec<u8> {
    sequence(&[&oid(scheme(key).oid), scheme(key).parameters])
}

pub(crate) fn signed(body: &[u8], identifier: &[u8], key: &PrivateKey) -> Vec<u8> {
    let signature = key.signing_key().unwrap().sign(scheme(key), body, &mut SystemRandom);
    sequence(&[body, identifier, &der(3, &[&[0], &signature.unwrap()])])
}

/// A CertificationRequestInfo.
pub(crate) fn request_body(
    subject: &str,
    key: &PublicKey,
    names: &[&[u8]],
    more: &[u8],
) -> Vec<u8> {
    let extensions = sequence(&[&extension(ALT_NAMES, false, &sequence(names))]);
    let wanted = sequence(&[&oid("1.2.840.113549.1.9.14"), &der(0x31, &[&extensions])]);
    sequence(&[&[2, 1, 0], &common_name(subject), key.spki(), &der(0xa0, &[&wanted, more])])
}

pub(crate) fn oid(dotted: &str) -> Vec<u8> {
    let arcs: Vec<u64> = dotted.split('.').map(|arc| arc.parse().unwrap()).collect();
    let mut content = vec![(arcs[0] * 40 + arcs[1]) as u8];
    for &arc in &arcs[2..] {
        let upper = (1..9).rev().map(|digit| arc >> (7 * digit)).filter(|&part| part != 0);
        content.extend(upper.map(|part| part as u8 | 0x80).chain([arc as u8 & 0x7f]));
    }
    der(6, &[&content])
}

pub(crate) fn dns(name: &str) -> Vec<u8> {
    der(0x82, &[name.as_bytes()])
}

pub(crate) fn ip(bytes: &[u8]) -> Vec<u8> {
    der(0x87, &[bytes])
}

pub(crate) fn pem(label: &str, der: &[u8]) -> String {
    let lines =
        der.chunks(48).map(|bytes| format!("{}\n", Base64::encode(bytes, &mut [0; 64]).unwrap()));
    format!("-----BEGIN {label}-----\n{}-----END {label}-----\n", lines.collect::<String>())
}

pub(crate) fn unpem(block: &[u8]) -> Vec<u8> {
    let lines = str::from_utf8(block).unwrap().lines().filter(|line| !line.starts_with('-'));
    Base64::decode_in_place(&mut lines.collect::<String>().into_bytes()).unwrap().to_vec()
}
