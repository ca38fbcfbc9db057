//! Certificates that are the same in every run, and a table under which any signature is right, so
//! that a changed certificate is still read to its end.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{Chain, Identity, PrivateKey, TrustStore};
use kemtls_traits::{Algorithms, CryptoError, SignatureAlgorithm, SignatureScheme, Verifier};

use crate::der::{element, oid, sequence};

pub const HOST: &str = "a.test";
pub const ED25519: &str = "1.3.101.112";
pub const ML_KEM_512: &str = "2.16.840.1.101.3.4.4.1";
/// The key usage bits digitalSignature and keyEncipherment.
pub const SIGNS: u8 = 0x80;
pub const ENCIPHERS: u8 = 0x20;

/// A day in 2030.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_900_000_000)
}

struct Lenient;

impl Verifier for Lenient {
    fn verify(&self, _: &[u8], _: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        if signature.len() < 4 { Err(CryptoError::BadSignature) } else { Ok(()) }
    }
}

pub static LENIENT: LazyLock<Algorithms> = LazyLock::new(|| {
    let scheme = |real: &SignatureScheme| {
        let mut scheme = SignatureScheme::new(real.name, real.code, real.oid, &Lenient);
        (scheme.parameters, scheme.signs_handshakes) = (real.parameters, real.signs_handshakes);
        scheme
    };
    let row = |real: &&SignatureAlgorithm| {
        let schemes = Vec::leak(real.schemes.iter().map(scheme).collect());
        let SignatureAlgorithm { info, oid, public_key_len, signature_len, signer, .. } = **real;
        let row =
            SignatureAlgorithm::new(info, oid, public_key_len, signature_len, schemes, signer);
        &*Box::leak(Box::new(row.with_parameters(real.parameters)))
    };
    let mut table = ALGORITHMS.clone();
    table.signatures = ALGORITHMS.signatures.iter().map(row).collect();
    table
});

pub fn extension(id: &str, critical: bool, value: &[u8]) -> Vec<u8> {
    sequence(&[&oid(id), if critical { &[1, 1, 0xff] } else { &[] }, &element(4, &[value])])
}

pub fn name(common: &str) -> Vec<u8> {
    let part = |id, tag, text: &str| {
        element(0x31, &[&sequence(&[&oid(id), &element(tag, &[text.as_bytes()])])])
    };
    sequence(&[&part("2.5.4.6", 0x13, "ZZ"), &part("2.5.4.3", 0x0c, common)])
}

pub fn spki(algorithm: &str, key: &[u8]) -> Vec<u8> {
    sequence(&[&sequence(&[&oid(algorithm)]), &element(3, &[&[0], key])])
}

pub fn signed(fields: &[&[u8]]) -> Vec<u8> {
    sequence(&[&sequence(fields), &sequence(&[&oid(ED25519)]), &element(3, &[&[0, 1, 2, 3, 4]])])
}

/// A certificate that is valid from 2020 to 2099.
pub fn certificate(subject: &str, issuer: &str, spki: &[u8], extensions: &[u8]) -> Vec<u8> {
    signed(&[
        &[0xa0, 3, 2, 1, 2, 2, 1, subject.len() as u8],
        &sequence(&[&oid(ED25519)]),
        &name(issuer),
        &sequence(&[b"\x17\x0d200101000000Z", b"\x18\x0f20990101000000Z"]),
        &name(subject),
        spki,
        &element(0xa3, &[&sequence(&[extensions])]),
    ])
}

pub fn ca(subject: &str, issuer: &str, more: &[u8]) -> Vec<u8> {
    let constraints = extension("2.5.29.19", true, &sequence(&[&[1, 1, 0xff, 2, 1, 2]]));
    let extensions = [&constraints, &extension("2.5.29.15", true, &[3, 2, 1, 6]), more].concat();
    certificate(subject, issuer, &spki(ED25519, &[subject.len() as u8; 32]), &extensions)
}

pub fn alternative_names() -> Vec<u8> {
    let names = [&element(0x82, &[HOST.as_bytes()])[..], b"\x82\x08*.b.test\x87\x04\x0a\0\0\x01"];
    extension("2.5.29.17", false, &sequence(&names))
}

/// A leaf for [`HOST`], which may be a server or a client.
pub fn leaf(issuer: &str, spki: &[u8], key_usage: u8, more: &[u8]) -> Vec<u8> {
    let purposes = sequence(&[&oid("1.3.6.1.5.5.7.3.1"), &oid("1.3.6.1.5.5.7.3.2")]);
    let extensions = [
        extension("2.5.29.15", true, &[3, 2, key_usage.trailing_zeros() as u8, key_usage]),
        extension("2.5.29.37", false, &purposes),
        extension("2.5.29.35", false, &sequence(&[b"\x80\x04root"])),
        alternative_names(),
        more.into(),
    ];
    certificate(HOST, issuer, spki, &extensions.concat())
}

pub static ROOTS: LazyLock<TrustStore> =
    LazyLock::new(|| TrustStore::from_bytes_with(&ca("root", "root", &[]), &*LENIENT).unwrap());

/// An identity of this key, with a leaf that [`ROOTS`] trusts.
pub fn identity(key: PrivateKey) -> Identity {
    let usage = if key.signing_key().is_some() { SIGNS } else { ENCIPHERS };
    let leaf = leaf("root", key.public_key().spki(), usage, &[]);
    Identity::new_with(Chain::from_der(&[&leaf]), key, &LENIENT).unwrap()
}

fn fixed(algorithm: &str, key: &[u8]) -> Identity {
    let der = sequence(&[&[2, 1, 0], &sequence(&[&oid(algorithm)]), &element(4, &[key])]);
    identity(PrivateKey::from_bytes_with(&der, &*LENIENT).unwrap())
}

pub static KEM: LazyLock<Identity> =
    LazyLock::new(|| fixed(ML_KEM_512, &element(0x80, &[&[1; 64]])));
pub static SIGNING: LazyLock<Identity> = LazyLock::new(|| fixed(ED25519, &element(4, &[&[1; 32]])));
