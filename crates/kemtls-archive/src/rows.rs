//! The archive's algorithms, and the table rows that are made of each, alone and hybrid. A row's
//! numbers follow from its place in these lists, so new ones go at the end.

use std::sync::LazyLock;

use kemtls_crypto::{ALGORITHMS, Curve, hybrid_group, hybrid_kem};
use kemtls_traits::{
    Family, Group, Info, KemAlgorithm, SignatureAlgorithm, SignatureScheme, Signer,
    Status::{self, Experimental, Withdrawn},
    Verifier,
};

use self::Builds::{Both, Portable};
use crate::{
    hybrid_signature::Hybrid,
    kem::{
        ArchivedKem,
        PublicPart::{Appended, Before},
        pqclean_kem,
    },
    signature::{Scheme, pqclean_signature},
};

/// In the ranges for private use, clear of the product's rows.
const FIRST_GROUP: u16 = 0xFE40;
const FIRST_KEM: u16 = 0xFE40;
const FIRST_SIGNATURE: u16 = 0xFEA0;
/// A key's OID is this and its scheme's number.
const ARC: &str = "1.2.840.113556.1.8000.2554.41764.40400.37167.17812.34671.12474554.4226936.8";

const ROUND_3: &str = "round 3";
const HQC_2023: &str = "round 4, 2023-04-30";
const PORTABLE: &str = "portable C";
const SPHINCS: &str = "round 3.1, simple";

pub(crate) const KYBER_512: &dyn ArchivedKem = pqclean_kem!(pqcrypto_kyber::kyber512, Before(64));
const KYBER_768: &dyn ArchivedKem = pqclean_kem!(pqcrypto_kyber::kyber768, Before(64));

/// The builds that a library has of an algorithm.
#[derive(Clone, Copy)]
enum Builds {
    /// One with AVX2, which it chooses where the CPU allows, and a portable one.
    Both,
    Portable,
}

#[rustfmt::skip]
static KEMS: &[(Info, Builds, &dyn ArchivedKem)] = &[
    (withdrawn("Kyber512", 1, ROUND_3), Both, KYBER_512),
    (withdrawn("Kyber768", 3, ROUND_3), Both, KYBER_768),
    (withdrawn("Kyber1024", 5, ROUND_3), Both, pqclean_kem!(pqcrypto_kyber::kyber1024, Before(64))),
    (withdrawn("Kyber512-90s", 1, ROUND_3), Both, pqclean_kem!(pqcrypto_kyber::kyber51290s, Before(64))),
    (withdrawn("Kyber768-90s", 3, ROUND_3), Both, pqclean_kem!(pqcrypto_kyber::kyber76890s, Before(64))),
    (withdrawn("Kyber1024-90s", 5, ROUND_3), Both, pqclean_kem!(pqcrypto_kyber::kyber102490s, Before(64))),
    (withdrawn("NTRU-HPS-2048-509", 1, ROUND_3), Both, pqclean_kem!(pqcrypto_ntru::ntruhps2048509, Appended)),
    (withdrawn("NTRU-HPS-2048-677", 3, ROUND_3), Both, pqclean_kem!(pqcrypto_ntru::ntruhps2048677, Appended)),
    (withdrawn("NTRU-HPS-4096-821", 5, ROUND_3), Both, pqclean_kem!(pqcrypto_ntru::ntruhps4096821, Appended)),
    (withdrawn("NTRU-HRSS-701", 3, ROUND_3), Both, pqclean_kem!(pqcrypto_ntru::ntruhrss701, Appended)),
    (withdrawn("LightSaber", 1, ROUND_3), Both, pqclean_kem!(pqcrypto_saber::lightsaber, Before(64))),
    (withdrawn("Saber", 3, ROUND_3), Both, pqclean_kem!(pqcrypto_saber::saber, Before(64))),
    (withdrawn("FireSaber", 5, ROUND_3), Both, pqclean_kem!(pqcrypto_saber::firesaber, Before(64))),
    (withdrawn("sntrup761", 2, ROUND_3), Both, pqclean_kem!(pqcrypto_ntruprime::sntrup761, Before(191 + 32))),
    (withdrawn("HQC-128-2023", 1, HQC_2023), Portable, pqclean_kem!(pqcrypto_hqc::hqc128, Before(0))),
    (withdrawn("HQC-192-2023", 3, HQC_2023), Portable, pqclean_kem!(pqcrypto_hqc::hqc192, Before(0))),
    (withdrawn("HQC-256-2023", 5, HQC_2023), Portable, pqclean_kem!(pqcrypto_hqc::hqc256, Before(0))),
];

#[rustfmt::skip]
static SIGNATURES: &[(Info, &dyn Scheme)] = &[
    (withdrawn("Dilithium2", 2, "round 3.1"), pqclean_signature!(pqcrypto_dilithium::dilithium2)),
    (withdrawn("Dilithium3", 3, "round 3.1"), pqclean_signature!(pqcrypto_dilithium::dilithium3)),
    (withdrawn("Dilithium5", 5, "round 3.1"), pqclean_signature!(pqcrypto_dilithium::dilithium5)),
    (falcon("Falcon-512", 1), pqclean_signature!(pqcrypto_falcon::falcon512)),
    (falcon("Falcon-1024", 5), pqclean_signature!(pqcrypto_falcon::falcon1024)),
    (withdrawn("SPHINCS+-SHA2-128s", 1, SPHINCS), pqclean_signature!(pqcrypto_sphincsplus::sphincssha2128ssimple)),
    (withdrawn("SPHINCS+-SHA2-128f", 1, SPHINCS), pqclean_signature!(pqcrypto_sphincsplus::sphincssha2128fsimple)),
    (withdrawn("SPHINCS+-SHA2-192s", 3, SPHINCS), pqclean_signature!(pqcrypto_sphincsplus::sphincssha2192ssimple)),
    (withdrawn("SPHINCS+-SHA2-192f", 3, SPHINCS), pqclean_signature!(pqcrypto_sphincsplus::sphincssha2192fsimple)),
    (withdrawn("SPHINCS+-SHA2-256s", 5, SPHINCS), pqclean_signature!(pqcrypto_sphincsplus::sphincssha2256ssimple)),
    (withdrawn("SPHINCS+-SHA2-256f", 5, SPHINCS), pqclean_signature!(pqcrypto_sphincsplus::sphincssha2256fsimple)),
];

const DRAFT_GROUPS: [(&str, u16, Curve); 2] = [
    ("X25519Kyber768Draft00", 0x6399, Curve::X25519),
    ("P256Kyber768Draft00", 0x639A, Curve::P256),
];

#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) groups: Vec<&'static Group>,
    pub(crate) kems: Vec<&'static KemAlgorithm>,
    pub(crate) signatures: Vec<&'static SignatureAlgorithm>,
    /// Every row above, with its [`crate::appended_len`].
    pub(crate) appended_lens: Vec<(&'static Info, usize)>,
}

pub(crate) static ROWS: LazyLock<Rows> = LazyLock::new(|| {
    let mut rows = Rows::default();
    for (name, code, curve) in DRAFT_GROUPS {
        let info = with_build(draft(name), Both);
        rows.add_group(Group::new(info, code, keep(hybrid_group(curve, KYBER_768))), 0);
    }
    for (&(info, builds, kem), place) in KEMS.iter().zip((0..).step_by(2)) {
        let (info, appended) = (with_build(info, builds), kem.appended_len());
        let (curve, _, hybrid) = with_curve(info);
        let (code, scheme) = (FIRST_GROUP + place, FIRST_KEM + place);
        rows.add_group(Group::new(info, code, kem), appended);
        rows.add_group(Group::new(hybrid, code + 1, keep(hybrid_group(curve, kem))), appended);
        let joined = keep(hybrid_kem(curve, kem, scheme + 1));
        rows.add_kem(KemAlgorithm::new(info, scheme, oid(scheme), kem), appended);
        rows.add_kem(KemAlgorithm::new(hybrid, scheme + 1, oid(scheme + 1), joined), appended);
    }
    for (&(info, pq), code) in SIGNATURES.iter().zip((FIRST_SIGNATURE..).step_by(2)) {
        let (info, appended) = (with_build(info, Both), pq.public_key_len());
        let lens = [pq.public_key_len(), pq.signature_len()];
        rows.add_signature(signature(info, code, lens, pq, pq), appended);
        let (_, ecdsa, info) = with_curve(info);
        if let Ok(ecdsa) = ALGORITHMS.signature(ecdsa) {
            let both = keep(Hybrid { ecdsa, pq });
            let lens = [both.public_key_len(), both.signature_len()];
            rows.add_signature(signature(info, code + 1, lens, both, both), appended);
        }
    }
    rows
});

impl Rows {
    fn add_group(&mut self, row: Group, appended_len: usize) {
        let row = keep(row);
        self.groups.push(row);
        self.appended_lens.push((&row.info, appended_len));
    }

    fn add_kem(&mut self, row: KemAlgorithm, appended_len: usize) {
        let row = keep(row);
        self.kems.push(row);
        self.appended_lens.push((&row.info, appended_len));
    }

    fn add_signature(&mut self, row: SignatureAlgorithm, appended_len: usize) {
        let row = keep(row);
        self.signatures.push(row);
        self.appended_lens.push((&row.info, appended_len));
    }
}

const fn pure(name: &'static str, level: u8, status: Status, revision: &'static str) -> Info {
    Info::new(name, Family::PostQuantum, level, status).with_revision(revision)
}

const fn withdrawn(name: &'static str, level: u8, revision: &'static str) -> Info {
    pure(name, level, Withdrawn, revision)
}

/// Falcon is no withdrawn algorithm: it was chosen for a standard that is not yet published.
const fn falcon(name: &'static str, level: u8) -> Info {
    pure(name, level, Experimental, "round 3, 2021-11-01")
}

const fn draft(name: &'static str) -> Info {
    Info::new(name, Family::Hybrid, 3, Withdrawn).with_revision(ROUND_3)
}

/// Adds to the revision which of its builds the library runs, where that is known: the two differ
/// several times in speed.
fn with_build(mut info: Info, builds: Builds) -> Info {
    let build = match builds {
        Both => fastest_build(),
        Portable => Some(PORTABLE),
    };
    if let Some((revision, build)) = info.revision.zip(build) {
        info.revision = Some(format!("{revision}, {build}").leak());
    }
    info
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn fastest_build() -> Option<&'static str> {
    Some(if is_x86_feature_detected!("avx2") { "AVX2" } else { PORTABLE })
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn fastest_build() -> Option<&'static str> {
    None
}

/// The curve of an algorithm's level, its ECDSA row, and the description of the two together.
fn with_curve(mut info: Info) -> (Curve, &'static str, Info) {
    let (curve, prefix, ecdsa) = match info.level {
        ..=2 => (Curve::P256, "P256", "ECDSA-P256"),
        3..=4 => (Curve::P384, "P384", "ECDSA-P384"),
        _ => (Curve::P521, "P521", "ECDSA-P521"),
    };
    info.name = format!("{prefix}-{}", info.name).leak();
    info.family = Family::Hybrid;
    (curve, ecdsa, info)
}

fn signature(
    info: Info,
    code: u16,
    [public_key_len, signature_len]: [usize; 2],
    signer: &'static dyn Signer,
    verifier: &'static dyn Verifier,
) -> SignatureAlgorithm {
    let oid = oid(code);
    let schemes = keep([SignatureScheme::new(info.name, code, oid, verifier)]);
    SignatureAlgorithm::new(info, oid, public_key_len, signature_len, schemes, signer)
}

fn oid(scheme: u16) -> &'static str {
    format!("{ARC}.{scheme}").leak()
}

/// Rows are made once, and live as long as the program.
fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
