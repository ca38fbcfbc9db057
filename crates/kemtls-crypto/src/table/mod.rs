//! The built-in algorithm table. Each algorithm is one row, which holds all of its names and numbers.

/// The OID ARC.1.n, or one on another branch of this project's arc (docs/wire-format.md).
macro_rules! arc_oid {
    ($n:literal) => {
        arc_oid!(1, $n)
    };
    ($branch:literal, $n:literal) => {
        concat!(
            "1.2.840.113556.1.8000.2554.41764.40400.37167.17812.34671.12474554.4226936.",
            $branch,
            ".",
            $n
        )
    };
}

mod basis;
mod classical_signatures;
mod groups;
mod kems;
mod left_out;
mod signatures;

use kemtls_traits::{Algorithms, CipherSuite};

use crate::symmetric::{
    aead::{AES_128_GCM, AES_256_GCM, CHACHA20_POLY1305},
    hash::{SHA256, SHA384},
};

/// Every algorithm of this build, each list in order of preference.
pub static ALGORITHMS: Algorithms =
    Algorithms::new(groups::ROWS, kems::ROWS, signatures::ROWS, CIPHER_SUITES, &SHA256)
        .with_left_out(left_out::FAMILIES);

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
