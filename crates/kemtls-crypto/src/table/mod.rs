mod classical_signatures;
mod groups;
mod kems;
mod signatures;

use kemtls_traits::{Algorithms, CipherSuite};

use crate::symmetric::{
    aead::{AES_128_GCM, AES_256_GCM, CHACHA20_POLY1305},
    hash::{SHA256, SHA384},
};

/// Of a row's post-quantum part.
mod revision {
    pub(super) const FIPS_203: &str = "FIPS 203";
    pub(super) const FIPS_204: &str = "FIPS 204";
    pub(super) const FIPS_205: &str = "FIPS 205";
    pub(super) const FRODO: &str = "salted, SHAKE";
    pub(super) const HQC: &str = "v5.1";
    pub(super) const ROUND_4: &str = "round 4";
}

/// Every algorithm of this crate, each list in order of preference.
pub static ALGORITHMS: Algorithms =
    Algorithms::new(groups::ROWS, kems::ROWS, signatures::ROWS, CIPHER_SUITES, &SHA256);

/// RFC 8446, section 5.5, allows 2^24.5 full records.
const GCM_RECORDS: u64 = 1 << 24;
/// Only the sequence number limits ChaCha20-Poly1305. This stays well clear of its end.
const CHACHA_RECORDS: u64 = 1 << 62;

static CIPHER_SUITES: &[&CipherSuite] = &[
    &CipherSuite::new("TLS_AES_128_GCM_SHA256", 0x1301, &SHA256, &AES_128_GCM, GCM_RECORDS),
    &CipherSuite::new("TLS_AES_256_GCM_SHA384", 0x1302, &SHA384, &AES_256_GCM, GCM_RECORDS),
    &CipherSuite::new(
        "TLS_CHACHA20_POLY1305_SHA256",
        0x1303,
        &SHA256,
        &CHACHA20_POLY1305,
        CHACHA_RECORDS,
    ),
];
