//! KEMs in certificates. None is `Standard`, because KEMTLS itself is a draft.

use kemtls_traits::{
    Family, Info, KemAlgorithm, KeyForm,
    Status::{Draft, Experimental},
};

use super::basis;
#[cfg(feature = "frodo")]
use crate::kem::frodo::{FRODO_640, FRODO_976, FRODO_1344};
#[cfg(feature = "mceliece")]
use crate::kem::mceliece::{MCELIECE_348864, MCELIECE_460896, MCELIECE_6688128};
use crate::kem::{
    codes::{BIKE_L1, BIKE_L3, BIKE_L5, HQC_1, HQC_3, HQC_5},
    dh::{P256, P384, P521, X25519},
    dhkem::X25519DhKem,
    hybrid::{Hybrid, import_seedless, import_x_wing},
    ml_kem::{ML_KEM_512, ML_KEM_768, ML_KEM_1024},
};

/// ARC.3.n: a hybrid private key from verifiable generation, whose ML-KEM half has no seed.
macro_rules! seedless {
    ($n:literal, $expanded:literal + $scalar:literal) => {
        KeyForm::new(arc_oid!(3, $n), import_seedless::<{ $expanded + $scalar }>)
            .for_private_keys_only()
    };
}

/// A hybrid with this project's combiner, under ARC.1.n. Any aliases come last.
macro_rules! arc_hybrid {
    ($name:literal, $level:literal, $scheme:literal, $n:literal, $curve:expr, $pq:expr, $basis:ident $(, $alias:literal)*) => {
        KemAlgorithm::new(
            basis::$basis(Info::new($name, Family::Hybrid, $level, Experimental))
                .with_aliases(&[$($alias),*]),
            $scheme,
            arc_oid!($n),
            &Hybrid::arc($scheme, $curve, $pq),
        )
    };
}

/// The same for Classic McEliece.
#[cfg(feature = "mceliece")]
macro_rules! mceliece_hybrid {
    ($name:literal, $level:literal, $scheme:literal, $n:literal, $curve:expr, $pq:expr, $alias:literal) => {
        KemAlgorithm::new(
            basis::mceliece(Info::new($name, Family::Hybrid, $level, Experimental))
                .with_aliases(&[$alias]),
            $scheme,
            arc_oid!($n),
            &Hybrid::arc($scheme, $curve, $pq).keeping_stored_key(),
        )
    };
}

pub(super) static ROWS: &[&KemAlgorithm] = &[
    &KemAlgorithm::new(
        basis::ml_kem_x25519(lamps("MLKEM768-X25519", 3, &["X-Wing", "MLKEM768-X25519-SHA3-256"])),
        0xFF83,
        "1.3.6.1.5.5.7.6.58",
        &Hybrid::lamps(&ML_KEM_768, &X25519, br"\.//^\"),
    )
    .with_hpke_id(0x647A)
    .with_other_forms(&[
        KeyForm::new("1.3.6.1.4.1.62253.25722", import_x_wing),
        seedless!(3, 2400 + 32),
    ]),
    &KemAlgorithm::new(
        lamps("MLKEM768-P256", 3, &["MLKEM768-ECDH-P256", "MLKEM768-ECDH-P256-SHA3-256"]),
        0xFF84,
        "1.3.6.1.5.5.7.6.59",
        &Hybrid::lamps(&ML_KEM_768, &P256.with_ec_private_keys(), b"MLKEM768-P256"),
    )
    .with_hpke_id(0x0050)
    .with_other_forms(&[seedless!(4, 2400 + 32)]),
    &KemAlgorithm::new(
        lamps("MLKEM1024-P384", 5, &["MLKEM1024-ECDH-P384", "MLKEM1024-ECDH-P384-SHA3-256"]),
        0xFF85,
        "1.3.6.1.5.5.7.6.63",
        &Hybrid::lamps(&ML_KEM_1024, &P384.with_ec_private_keys(), b"MLKEM1024-P384"),
    )
    .with_hpke_id(0x0051)
    .with_other_forms(&[seedless!(5, 3168 + 48)]),
    &KemAlgorithm::new(
        lamps("MLKEM768-P384", 3, &["MLKEM768-ECDH-P384", "MLKEM768-ECDH-P384-SHA3-256"]),
        0xFF86,
        "1.3.6.1.5.5.7.6.60",
        &Hybrid::lamps(&ML_KEM_768, &P384.with_ec_private_keys(), b"MLKEM768-P384"),
    )
    .with_other_forms(&[seedless!(6, 2400 + 48)]),
    &KemAlgorithm::new(
        lamps("MLKEM1024-P521", 5, &["MLKEM1024-ECDH-P521", "MLKEM1024-ECDH-P521-SHA3-256"]),
        0xFF87,
        "1.3.6.1.5.5.7.6.66",
        &Hybrid::lamps(&ML_KEM_1024, &P521.with_ec_private_keys(), b"MLKEM1024-P521"),
    )
    .with_other_forms(&[seedless!(7, 3168 + 66)]),
    &arc_hybrid!("P256-MLKEM512", 1, 0xFF88, 8, &P256, &ML_KEM_512, ml_kem)
        .with_other_forms(&[seedless!(8, 1632 + 32)]),
    &arc_hybrid!("P256-HQC-1", 1, 0xFF90, 16, &P256, &HQC_1, hqc, "P256-HQC-128"),
    &arc_hybrid!("P384-HQC-3", 3, 0xFF91, 17, &P384, &HQC_3, hqc, "P384-HQC-192"),
    &arc_hybrid!("P521-HQC-5", 5, 0xFF92, 18, &P521, &HQC_5, hqc, "P521-HQC-256"),
    // A long-lived BIKE key is only as safe as its decoding failure rate, which is estimated and
    // not proven.
    &arc_hybrid!("P256-BIKE-L1", 1, 0xFF93, 19, &P256, &BIKE_L1, bike),
    &arc_hybrid!("P384-BIKE-L3", 3, 0xFF94, 20, &P384, &BIKE_L3, bike),
    &arc_hybrid!("P521-BIKE-L5", 5, 0xFF95, 21, &P521, &BIKE_L5, bike),
    #[cfg(feature = "mceliece")]
    &mceliece_hybrid!(
        "P256-McEliece348864",
        1,
        0xFF96,
        22,
        &P256,
        &MCELIECE_348864,
        "P256-Classic-McEliece-348864"
    ),
    #[cfg(feature = "mceliece")]
    &mceliece_hybrid!(
        "P384-McEliece460896",
        3,
        0xFF97,
        23,
        &P384,
        &MCELIECE_460896,
        "P384-Classic-McEliece-460896"
    ),
    #[cfg(feature = "mceliece")]
    &mceliece_hybrid!(
        "P521-McEliece6688128",
        5,
        0xFF98,
        24,
        &P521,
        &MCELIECE_6688128,
        "P521-Classic-McEliece-6688128"
    ),
    &KemAlgorithm::new(
        pure("ML-KEM-768", 3),
        0xFF81,
        "2.16.840.1.101.3.4.4.2",
        &ML_KEM_768.standalone(),
    )
    .with_hpke_id(0x0041),
    &KemAlgorithm::new(
        pure("ML-KEM-1024", 5),
        0xFF82,
        "2.16.840.1.101.3.4.4.3",
        &ML_KEM_1024.standalone(),
    )
    .with_hpke_id(0x0042),
    &KemAlgorithm::new(
        pure("ML-KEM-512", 1),
        0xFF80,
        "2.16.840.1.101.3.4.4.1",
        &ML_KEM_512.standalone(),
    )
    .with_hpke_id(0x0040),
    #[cfg(feature = "frodo")]
    &KemAlgorithm::new(
        frodo("FrodoKEM-640", 1, &["FrodoKEM-640-SHAKE", "Frodo640SHAKE"]),
        0xFF99,
        arc_oid!(25),
        &FRODO_640,
    ),
    #[cfg(feature = "frodo")]
    &KemAlgorithm::new(
        frodo("FrodoKEM-976", 3, &["FrodoKEM-976-SHAKE", "Frodo976SHAKE"]),
        0xFF9A,
        arc_oid!(26),
        &FRODO_976,
    ),
    #[cfg(feature = "frodo")]
    &KemAlgorithm::new(
        frodo("FrodoKEM-1344", 5, &["FrodoKEM-1344-SHAKE", "Frodo1344SHAKE"]),
        0xFF9B,
        arc_oid!(27),
        &FRODO_1344,
    ),
    &KemAlgorithm::new(
        basis::x25519(Info::new("X25519", Family::Classical, 0, Draft))
            .mark_standardised()
            .with_aliases(&["DHKEM-X25519"]),
        0xFE01,
        "1.3.101.110",
        &X25519DhKem,
    )
    .with_hpke_id(0x0020)
    .with_key_agreement(),
];

const fn lamps(name: &'static str, level: u8, aliases: &'static [&'static str]) -> Info {
    basis::ml_kem(Info::new(name, Family::Hybrid, level, Draft)).with_aliases(aliases)
}

const fn pure(name: &'static str, level: u8) -> Info {
    basis::ml_kem(Info::new(name, Family::PostQuantum, level, Draft)).mark_standardised()
}

#[cfg(feature = "frodo")]
const fn frodo(name: &'static str, level: u8, aliases: &'static [&'static str]) -> Info {
    basis::frodo(Info::new(name, Family::PostQuantum, level, Experimental)).with_aliases(aliases)
}
