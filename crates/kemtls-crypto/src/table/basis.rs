//! What all rows that are built on one algorithm have in common: its revision, its cost, and which
//! of the primitives with a kernel they hold.

use kemtls_traits::{Cost, Info};

use crate::kernels::{ML_DSA, ML_KEM, X25519};

/// X25519 alone.
pub(super) const fn x25519(info: Info) -> Info {
    info.with_primitives(&[X25519])
}

/// ML-KEM, alone or with a NIST curve.
pub(super) const fn ml_kem(info: Info) -> Info {
    info.with_revision("FIPS 203").with_primitives(&[ML_KEM])
}

/// ML-KEM with X25519.
pub(super) const fn ml_kem_x25519(info: Info) -> Info {
    ml_kem(info).with_primitives(&[X25519, ML_KEM])
}

/// ML-DSA, alone or in a composite.
pub(super) const fn ml_dsa(info: Info) -> Info {
    info.with_revision("FIPS 204").with_primitives(&[ML_DSA])
}

/// SLH-DSA, whose signatures take up to seconds.
#[cfg(feature = "slh-dsa")]
pub(super) const fn slh_dsa(info: Info) -> Info {
    info.with_revision("FIPS 205").with_cost(Cost::Slow)
}

/// HQC, which takes milliseconds without vector instructions.
pub(super) const fn hqc(info: Info) -> Info {
    info.with_revision("v5.1").with_cost(Cost::Slow)
}

/// BIKE.
pub(super) const fn bike(info: Info) -> Info {
    info.with_revision("round 4").with_cost(Cost::Slow)
}

/// Classic McEliece.
#[cfg(feature = "mceliece")]
pub(super) const fn mceliece(info: Info) -> Info {
    info.with_revision("round 4").with_cost(Cost::Slow)
}

/// FrodoKEM.
#[cfg(feature = "frodo")]
pub(super) const fn frodo(info: Info) -> Info {
    info.with_revision("salted, SHAKE").with_cost(Cost::Slow)
}
