//! Certificates that our CA would not issue: long chains, many roots, and padding.

use anyhow::Result;
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_pki::{Chain, PrivateKey};

use super::desk::Desk;

const ED25519: &[u8] = &[0x30, 5, 6, 3, 0x2b, 0x65, 0x70];
const IS_CA: &[u8] = &[0x30, 15, 6, 3, 0x55, 29, 19, 1, 1, 0xff, 4, 5, 0x30, 3, 1, 1, 0xff];
const FOR_LOOPBACK: &[u8] = &[0x30, 15, 6, 3, 0x55, 29, 17, 4, 8, 0x30, 6, 0x87, 4, 127, 0, 0, 1];

/// Signs certificates that all hold one key, under any number of names.
pub(super) struct Issuer(PrivateKey);

impl Issuer {
    pub(super) fn new() -> Result<Self> {
        Ok(Self(PrivateKey::generate(ALGORITHMS.key_algorithm("Ed25519")?)?))
    }

    /// Writes chain.pem, a path of `length` certificates for 127.0.0.1, with chain.key and
    /// chain-root.pem.
    pub(super) fn chain(&self, desk: &Desk, length: usize) -> Result<()> {
        let link =
            |level| self.sign(level, level + 1, if level == 0 { FOR_LOOPBACK } else { IS_CA });
        // A path has at most six intermediates, so the seventh CA is trusted.
        let top = length.min(7);
        desk.write("chain.pem", pem((0..length).map(link))?)?;
        desk.write("chain-root.pem", pem([self.sign(top, top, IS_CA)])?)?;
        desk.write("chain.key", &*self.0.to_pem())
    }

    pub(super) fn roots(&self, count: usize) -> Result<String> {
        pem((0..count).map(|number| self.sign(number, number, IS_CA)))
    }

    /// A CA's certificate of exactly `len` bytes, which must be well over 64 KiB.
    pub(super) fn padding(&self, len: usize) -> Result<Vec<u8>> {
        let with = |filling| {
            let extension = der(0x30, &[&[6, 2, 42, 3], &der(4, &[&vec![0; filling]])]);
            self.sign(0, 1, &[IS_CA, &extension].concat())
        };
        with(2 * len - with(len)?.len())
    }

    fn sign(&self, subject: usize, issuer: usize, extensions: &[u8]) -> Result<Vec<u8>> {
        let name = |number| {
            let value = der(0x0c, &[format!("limits {number:08}").as_bytes()]);
            der(0x30, &[&der(0x31, &[&der(0x30, &[&[6, 3, 0x55, 4, 3], &value])])])
        };
        let body = der(
            0x30,
            &[
                &[0xa0, 3, 2, 1, 2, 2, 1, 1],
                ED25519,
                &name(issuer),
                &der(0x30, &[b"\x17\x0d200101000000Z", b"\x18\x0f99991231235959Z"]),
                &name(subject),
                self.0.public_key().spki(),
                &der(0xa3, &[&der(0x30, &[extensions])]),
            ],
        );
        let scheme = &ALGORITHMS.signature("Ed25519")?.schemes[0];
        let signature = self.0.signing_key().unwrap().sign(scheme, &body, &mut SystemRandom)?;
        Ok(der(0x30, &[&body, ED25519, &der(3, &[&[0], &signature])]))
    }
}

fn pem(certificates: impl IntoIterator<Item = Result<Vec<u8>>>) -> Result<String> {
    certificates.into_iter().map(|der| Ok(Chain::from_der(&[&der?]).to_pem())).collect()
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let digits = content.len().to_be_bytes();
    let digits = &digits[content.len().leading_zeros() as usize / 8..];
    match content.len() {
        short @ ..0x80 => [&[tag, short as u8], &content[..]].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], digits, &content].concat(),
    }
}
