use kemtls_traits::{
    Family, Group, Info,
    Status::{self, Experimental, Standard},
};

use crate::kem::{
    dh::{P256, P384, P521, X25519},
    hybrid::Hybrid,
    ml_kem::{ML_KEM_512, ML_KEM_768, ML_KEM_1024},
};

pub(super) static ROWS: &[&Group] = &[
    &Group::new(
        hybrid("X25519MLKEM768", 3, Standard),
        0x11EC,
        &Hybrid::pq_first(&ML_KEM_768, &X25519),
    )
    .with_classical_half(0x001D, ML_KEM_768.public_key_len()),
    &Group::new(
        hybrid("SecP256r1MLKEM768", 3, Standard).with_aliases(&["P256-MLKEM768"]),
        0x11EB,
        &Hybrid::curve_first(&P256, &ML_KEM_768),
    )
    .with_classical_half(0x0017, 0),
    &Group::new(
        hybrid("SecP384r1MLKEM1024", 5, Standard).with_aliases(&["P384-MLKEM1024"]),
        0x11ED,
        &Hybrid::curve_first(&P384, &ML_KEM_1024),
    )
    .with_classical_half(0x0018, 0),
    &Group::new(pure("MLKEM768", 3, Standard), 0x0201, &ML_KEM_768),
    &Group::new(pure("MLKEM1024", 5, Standard), 0x0202, &ML_KEM_1024),
    &Group::new(pure("MLKEM512", 1, Standard), 0x0200, &ML_KEM_512),
    &Group::new(curve("X25519", &["Curve25519"]), 0x001D, &X25519),
    &Group::new(curve("P-256", &["secp256r1", "prime256v1"]), 0x0017, &P256),
    &Group::new(curve("P-384", &["secp384r1"]), 0x0018, &P384),
    &Group::new(curve("P-521", &["secp521r1"]), 0x0019, &P521),
    // oqs-provider's numbers.
    &Group::new(
        hybrid("P256-MLKEM512", 1, Experimental).with_aliases(&["SecP256r1MLKEM512"]),
        0x2F4B,
        &Hybrid::curve_first(&P256, &ML_KEM_512),
    ),
    &Group::new(
        hybrid("P384-MLKEM768", 3, Experimental).with_aliases(&["SecP384r1MLKEM768"]),
        0x2F4C,
        &Hybrid::curve_first(&P384, &ML_KEM_768),
    ),
    &Group::new(
        hybrid("P521-MLKEM1024", 5, Experimental).with_aliases(&["SecP521r1MLKEM1024"]),
        0x2F4D,
        &Hybrid::curve_first(&P521, &ML_KEM_1024),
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
