//! Key exchange groups.

use kemtls_traits::{
    Family, Group, Info,
    Status::{self, Experimental, Standard},
};

use super::basis;
#[cfg(feature = "frodo")]
use crate::kem::frodo::{FRODO_640, FRODO_976, FRODO_1344};
use crate::kem::{
    codes::{BIKE_L1, BIKE_L3, BIKE_L5, HQC_1, HQC_3, HQC_5},
    dh::{P256, P384, P521, X25519},
    hybrid::Hybrid,
    ml_kem::{ML_KEM_512, ML_KEM_768, ML_KEM_1024},
};

pub(super) static ROWS: &[&Group] = &[
    &Group::new(
        basis::ml_kem_x25519(hybrid("X25519MLKEM768", 3, Standard)),
        0x11EC,
        &Hybrid::pq_first(&ML_KEM_768, &X25519),
    )
    .with_classical_half(0x001D, ML_KEM_768.public_key_len()),
    &Group::new(
        basis::ml_kem(hybrid("SecP256r1MLKEM768", 3, Standard)).with_aliases(&["P256-MLKEM768"]),
        0x11EB,
        &Hybrid::curve_first(&P256, &ML_KEM_768),
    )
    .with_classical_half(0x0017, 0),
    &Group::new(
        basis::ml_kem(hybrid("SecP384r1MLKEM1024", 5, Standard)).with_aliases(&["P384-MLKEM1024"]),
        0x11ED,
        &Hybrid::curve_first(&P384, &ML_KEM_1024),
    )
    .with_classical_half(0x0018, 0),
    &Group::new(basis::ml_kem(pure("MLKEM768", 3, Standard)), 0x0201, &ML_KEM_768),
    &Group::new(basis::ml_kem(pure("MLKEM1024", 5, Standard)), 0x0202, &ML_KEM_1024),
    &Group::new(basis::ml_kem(pure("MLKEM512", 1, Standard)), 0x0200, &ML_KEM_512),
    &Group::new(basis::x25519(curve("X25519", &["Curve25519"])), 0x001D, &X25519),
    &Group::new(curve("P-256", &["secp256r1", "prime256v1"]), 0x0017, &P256),
    &Group::new(curve("P-384", &["secp384r1"]), 0x0018, &P384),
    &Group::new(curve("P-521", &["secp521r1"]), 0x0019, &P521),
    // oqs-provider's numbers.
    &Group::new(
        basis::ml_kem(hybrid("P256-MLKEM512", 1, Experimental)),
        0x2F4B,
        &Hybrid::curve_first(&P256, &ML_KEM_512),
    ),
    &Group::new(
        basis::ml_kem(hybrid("P384-MLKEM768", 3, Experimental))
            .with_aliases(&["SecP384r1MLKEM768"]),
        0x2F4C,
        &Hybrid::curve_first(&P384, &ML_KEM_768),
    ),
    &Group::new(
        basis::ml_kem(hybrid("P521-MLKEM1024", 5, Experimental))
            .with_aliases(&["SecP521r1MLKEM1024"]),
        0x2F4D,
        &Hybrid::curve_first(&P521, &ML_KEM_1024),
    ),
    // The same exchange as P256-MLKEM512, under the number that IANA has given it.
    &Group::new(
        basis::ml_kem(hybrid("SecP256r1MLKEM512", 1, Experimental)),
        0x11E9,
        &Hybrid::curve_first(&P256, &ML_KEM_512),
    ),
    // Our own numbers: oqs-provider's mean an older HQC of the same sizes.
    &Group::new(
        basis::hqc(hybrid("P256-HQC-1", 1, Experimental)).with_aliases(&["P256-HQC-128"]),
        0xFEC0,
        &Hybrid::curve_first(&P256, &HQC_1),
    ),
    &Group::new(
        basis::hqc(hybrid("P384-HQC-3", 3, Experimental)).with_aliases(&["P384-HQC-192"]),
        0xFEC1,
        &Hybrid::curve_first(&P384, &HQC_3),
    ),
    &Group::new(
        basis::hqc(hybrid("P521-HQC-5", 5, Experimental)).with_aliases(&["P521-HQC-256"]),
        0xFEC2,
        &Hybrid::curve_first(&P521, &HQC_5),
    ),
    &Group::new(
        basis::hqc(pure("HQC-1", 1, Experimental)).with_aliases(&["HQC-128"]),
        0xFEC3,
        &HQC_1,
    ),
    &Group::new(
        basis::hqc(pure("HQC-3", 3, Experimental)).with_aliases(&["HQC-192"]),
        0xFEC4,
        &HQC_3,
    ),
    &Group::new(
        basis::hqc(pure("HQC-5", 5, Experimental)).with_aliases(&["HQC-256"]),
        0xFEC5,
        &HQC_5,
    ),
    // oqs-provider's numbers, from here on.
    &Group::new(
        basis::bike(hybrid("P256-BIKE-L1", 1, Experimental)),
        0xFE11,
        &Hybrid::curve_first(&P256, &BIKE_L1),
    )
    .with_slow_decapsulation(),
    &Group::new(
        basis::bike(hybrid("P384-BIKE-L3", 3, Experimental)),
        0xFE14,
        &Hybrid::curve_first(&P384, &BIKE_L3),
    )
    .with_slow_decapsulation(),
    &Group::new(
        basis::bike(hybrid("P521-BIKE-L5", 5, Experimental)),
        0xFE17,
        &Hybrid::curve_first(&P521, &BIKE_L5),
    )
    .with_slow_decapsulation(),
    &Group::new(basis::bike(pure("BIKE-L1", 1, Experimental)), 0xFE10, &BIKE_L1)
        .with_slow_decapsulation(),
    &Group::new(basis::bike(pure("BIKE-L3", 3, Experimental)), 0xFE13, &BIKE_L3)
        .with_slow_decapsulation(),
    &Group::new(basis::bike(pure("BIKE-L5", 5, Experimental)), 0xFE16, &BIKE_L5)
        .with_slow_decapsulation(),
    #[cfg(feature = "frodo")]
    &Group::new(
        basis::frodo(hybrid("P256-FrodoKEM-640", 1, Experimental))
            .with_aliases(&["P256-FrodoKEM", "P256-Frodo640SHAKE"]),
        0xFE27,
        &Hybrid::curve_first(&P256, &FRODO_640),
    ),
    #[cfg(feature = "frodo")]
    &Group::new(
        basis::frodo(hybrid("P384-FrodoKEM-976", 3, Experimental))
            .with_aliases(&["P384-FrodoKEM", "P384-Frodo976SHAKE"]),
        0xFE2D,
        &Hybrid::curve_first(&P384, &FRODO_976),
    ),
    #[cfg(feature = "frodo")]
    &Group::new(
        basis::frodo(hybrid("P521-FrodoKEM-1344", 5, Experimental))
            .with_aliases(&["P521-FrodoKEM", "P521-Frodo1344SHAKE"]),
        0xFE32,
        &Hybrid::curve_first(&P521, &FRODO_1344),
    ),
];

const fn hybrid(name: &'static str, level: u8, status: Status) -> Info {
    Info::new(name, Family::Hybrid, level, status)
}

const fn pure(name: &'static str, level: u8, status: Status) -> Info {
    Info::new(name, Family::PostQuantum, level, status)
}

const fn curve(name: &'static str, aliases: &'static [&'static str]) -> Info {
    Info::new(name, Family::Classical, 0, Standard).with_aliases(aliases)
}
