//! Signature algorithms: the post-quantum rows, and the order of them all.

use kemtls_traits::{
    Family, Info, SignatureAlgorithm, SignatureScheme,
    Status::{Draft, Standard},
};
#[cfg(feature = "slh-dsa")]
use slh_dsa::{Sha2_128f, Sha2_128s, Sha2_192f, Sha2_192s, Sha2_256f, Sha2_256s};

use super::{
    basis,
    classical_signatures::{ECDSA_P256, ECDSA_P384, ECDSA_P521, ED25519, RSA},
};
#[cfg(feature = "slh-dsa")]
use crate::sign::slh_dsa::SlhDsa;
use crate::sign::{
    composite::Composite,
    ecdsa::{P256, P384, P521},
    ml_dsa::{ML_DSA_44, ML_DSA_65, ML_DSA_87},
};

/// A kind of key with one scheme, which shares its name and OID.
macro_rules! row {
    ($info:expr, $code:literal, $oid:expr, $algorithm:expr) => {
        SignatureAlgorithm::new(
            $info,
            $oid,
            $algorithm.public_key_len(),
            $algorithm.signature_len(),
            &[SignatureScheme::new($info.name, $code, $oid, &$algorithm)],
            &$algorithm,
        )
    };
}

macro_rules! composite {
    ($name:literal, $aliases:expr, $level:literal, $code:literal, $n:literal, $algorithm:expr) => {
        row!(
            basis::ml_dsa(Info::new($name, Family::Hybrid, $level, Draft)).with_aliases(&$aliases),
            $code,
            concat!("1.3.6.1.5.5.7.6.", $n),
            $algorithm
        )
    };
}

macro_rules! ml_dsa {
    ($name:literal, $level:literal, $code:literal, $n:literal, $algorithm:expr) => {
        row!(
            basis::ml_dsa(Info::new($name, Family::PostQuantum, $level, Standard)),
            $code,
            concat!("2.16.840.1.101.3.4.3.", $n),
            $algorithm
        )
    };
}

#[cfg(feature = "slh-dsa")]
macro_rules! slh_dsa {
    ($set:literal, $level:literal, $code:literal, $n:literal, $algorithm:expr) => {
        row!(
            basis::slh_dsa(Info::new(
                concat!("SLH-DSA-SHA2-", $set),
                Family::PostQuantum,
                $level,
                Draft
            ))
            .mark_standardised()
            .with_aliases(&[concat!("SLH-DSA-", $set)]),
            $code,
            concat!("2.16.840.1.101.3.4.3.", $n),
            $algorithm
        )
    };
}

pub(super) static ROWS: &[&SignatureAlgorithm] = &[
    &composite!(
        "MLDSA65-ECDSA-P256",
        ["MLDSA65-P256", "MLDSA65-ECDSA-P256-SHA512"],
        3,
        0xFFC1,
        45,
        Composite::ecdsa(&ML_DSA_65, &P256, "COMPSIG-MLDSA65-ECDSA-P256-SHA512")
    ),
    &composite!(
        "MLDSA65-ECDSA-P384",
        ["MLDSA65-P384", "MLDSA65-ECDSA-P384-SHA512"],
        3,
        0xFFC2,
        46,
        Composite::ecdsa(&ML_DSA_65, &P384, "COMPSIG-MLDSA65-ECDSA-P384-SHA512")
    ),
    &composite!(
        "MLDSA65-Ed25519",
        ["MLDSA65-Ed25519-SHA512"],
        3,
        0xFFC6,
        48,
        Composite::ed25519(&ML_DSA_65, "COMPSIG-MLDSA65-Ed25519-SHA512")
    ),
    &composite!(
        "MLDSA87-ECDSA-P384",
        ["MLDSA87-P384", "MLDSA87-ECDSA-P384-SHA512"],
        5,
        0xFFC3,
        49,
        Composite::ecdsa(&ML_DSA_87, &P384, "COMPSIG-MLDSA87-ECDSA-P384-SHA512")
    ),
    &composite!(
        "MLDSA87-ECDSA-P521",
        ["MLDSA87-P521", "MLDSA87-ECDSA-P521-SHA512"],
        5,
        0xFFC4,
        54,
        Composite::ecdsa(&ML_DSA_87, &P521, "COMPSIG-MLDSA87-ECDSA-P521-SHA512")
    ),
    &composite!(
        "MLDSA44-ECDSA-P256",
        ["MLDSA44-P256", "MLDSA44-ECDSA-P256-SHA256"],
        2,
        0xFFC0,
        40,
        Composite::ecdsa(&ML_DSA_44, &P256, "COMPSIG-MLDSA44-ECDSA-P256-SHA256")
            .with_sha256_prehash()
    ),
    &composite!(
        "MLDSA44-Ed25519",
        ["MLDSA44-Ed25519-SHA512"],
        2,
        0xFFC5,
        39,
        Composite::ed25519(&ML_DSA_44, "COMPSIG-MLDSA44-Ed25519-SHA512")
    ),
    &ml_dsa!("ML-DSA-65", 3, 0x0905, 18, ML_DSA_65),
    &ml_dsa!("ML-DSA-87", 5, 0x0906, 19, ML_DSA_87),
    &ml_dsa!("ML-DSA-44", 2, 0x0904, 17, ML_DSA_44),
    #[cfg(feature = "slh-dsa")]
    &slh_dsa!("128s", 1, 0x0911, 20, SlhDsa::<Sha2_128s>::new(16, 7856)),
    #[cfg(feature = "slh-dsa")]
    &slh_dsa!("128f", 1, 0x0912, 21, SlhDsa::<Sha2_128f>::new(16, 17088)),
    #[cfg(feature = "slh-dsa")]
    &slh_dsa!("192s", 3, 0x0913, 22, SlhDsa::<Sha2_192s>::new(24, 16224)),
    #[cfg(feature = "slh-dsa")]
    &slh_dsa!("192f", 3, 0x0914, 23, SlhDsa::<Sha2_192f>::new(24, 35664)),
    #[cfg(feature = "slh-dsa")]
    &slh_dsa!("256s", 5, 0x0915, 24, SlhDsa::<Sha2_256s>::new(32, 29792)),
    #[cfg(feature = "slh-dsa")]
    &slh_dsa!("256f", 5, 0x0916, 25, SlhDsa::<Sha2_256f>::new(32, 49856)),
    &ECDSA_P256,
    &ECDSA_P384,
    &ECDSA_P521,
    &ED25519,
    &RSA,
];
