//! SubjectPublicKeyInfo (RFC 5280, section 4.1), and the hash that fingerprints use.

use kemtls_der::{self as asn1, Reader};
use sha2::{Digest, Sha256};

/// The content of a SubjectPublicKeyInfo's AlgorithmIdentifier, and its key.
pub fn split_spki(spki: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut reader = Reader::new(asn1::only(asn1::SEQUENCE, spki)?);
    let parts = (reader.content(asn1::SEQUENCE)?, reader.bits()?);
    reader.end().map(|()| parts)
}

/// The reverse of [`split_spki`].
pub fn encode_spki(identifier: &[u8], key: &[u8]) -> Vec<u8> {
    asn1::sequence(&[&asn1::sequence(&[identifier]), &asn1::bit_string(key)])
}

/// The SHA-256 of `bytes`.
pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}
