//! The kinds of key that a server can have. Each comes with the key exchange of its strength.

use kemtls_traits::{Family, Group, Info, KemAlgorithm, Status};

#[cfg(feature = "x25519")]
use super::hybrid::Hybrid;
use super::ml_kem::MlKem;

pub(super) struct Row {
    /// The content of the key's OBJECT IDENTIFIER.
    pub(super) oid: &'static [u8],
    pub(super) key: &'static KemAlgorithm,
    pub(super) group: &'static Group,
    /// The key's ML-KEM, or its ML-KEM half.
    pub(super) ml_kem: &'static MlKem,
}

static ML_KEM_512: MlKem = MlKem(crate::ML_KEM_512);
pub(super) static ML_KEM_768: MlKem = MlKem(crate::ML_KEM_768);
static ML_KEM_1024: MlKem = MlKem(crate::ML_KEM_1024);

/// The numbers of the three levels follow one another.
macro_rules! ml_kem {
    ($index:literal, $arc:literal, $level:literal, $kem:ident) => {
        Row {
            oid: &[0x60, 0x86, 0x48, 1, 0x65, 3, 4, 4, $arc],
            key: &KemAlgorithm::new(
                Info::new(
                    concat!("ML-KEM-", $level),
                    Family::PostQuantum,
                    1 + 2 * $index,
                    Status::Draft,
                ),
                0xFF80 + $index,
                concat!("2.16.840.1.101.3.4.4.", $arc),
                &$kem,
            )
            .with_hpke_id(0x0040 + $index),
            group: &Group::new(
                Info::new(
                    concat!("MLKEM", $level),
                    Family::PostQuantum,
                    1 + 2 * $index,
                    Status::Standard,
                ),
                0x0200 + $index,
                &$kem,
            ),
            ml_kem: &$kem,
        }
    };
}

#[cfg(feature = "x25519")]
pub(super) const HYBRID: Row = Row {
    oid: &[0x2B, 6, 1, 5, 5, 7, 6, 58],
    key: &KemAlgorithm::new(
        Info::new("MLKEM768-X25519", Family::Hybrid, 3, Status::Draft),
        0xFF83,
        "1.3.6.1.5.5.7.6.58",
        &Hybrid::Certified,
    )
    .with_hpke_id(0x647A),
    group: &Group::new(
        Info::new("X25519MLKEM768", Family::Hybrid, 3, Status::Standard),
        0x11EC,
        &Hybrid::Group,
    ),
    ml_kem: &ML_KEM_768,
};

/// Plain ML-KEM comes first.
pub(super) static ROWS: &[Row] = &[
    ml_kem!(0, 1, 512, ML_KEM_512),
    ml_kem!(1, 2, 768, ML_KEM_768),
    ml_kem!(2, 3, 1024, ML_KEM_1024),
    #[cfg(feature = "x25519")]
    HYBRID,
    // The same key under X-Wing's identifier.
    #[cfg(feature = "x25519")]
    Row { oid: &[0x2B, 6, 1, 4, 1, 0x83, 0xE6, 0x2D, 0x81, 0xC8, 0x7A], ..HYBRID },
];
