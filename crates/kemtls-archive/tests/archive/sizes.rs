//! Every row's sizes, against those of its submission and of Nascimento's study.

use kemtls_archive::{CLASSIC_MCELIECE, RSA_3072, appended_len, contains};
use kemtls_crypto::SystemRandom;
use kemtls_traits::Kem;

use crate::TABLE;

/// Public key, ciphertext and private key.
const KEMS: &[(&str, usize, usize, usize)] = &[
    ("Kyber512", 800, 768, 1632),
    ("Kyber768", 1184, 1088, 2400),
    ("Kyber1024", 1568, 1568, 3168),
    ("Kyber512-90s", 800, 768, 1632),
    ("Kyber768-90s", 1184, 1088, 2400),
    ("Kyber1024-90s", 1568, 1568, 3168),
    ("NTRU-HPS-2048-509", 699, 699, 935),
    ("NTRU-HPS-2048-677", 930, 930, 1234),
    ("NTRU-HPS-4096-821", 1230, 1230, 1590),
    ("NTRU-HRSS-701", 1138, 1138, 1450),
    ("LightSaber", 672, 736, 1568),
    ("Saber", 992, 1088, 2304),
    ("FireSaber", 1312, 1472, 3040),
    ("sntrup761", 1158, 1039, 1763),
    ("HQC-128-2023", 2249, 4433, 2305),
    ("HQC-192-2023", 4522, 8978, 4586),
    ("HQC-256-2023", 7245, 14421, 7317),
];

/// Public key and longest signature. Falcon's are PQClean's limits; its padded forms have 666 and
/// 1280 bytes.
const SIGNATURES: &[(&str, usize, usize)] = &[
    ("Dilithium2", 1312, 2420),
    ("Dilithium3", 1952, 3293),
    ("Dilithium5", 2592, 4595),
    ("Falcon-512", 897, 752),
    ("Falcon-1024", 1793, 1462),
    ("SPHINCS+-SHA2-128s", 32, 7856),
    ("SPHINCS+-SHA2-128f", 32, 17088),
    ("SPHINCS+-SHA2-192s", 48, 16224),
    ("SPHINCS+-SHA2-192f", 48, 35664),
    ("SPHINCS+-SHA2-256s", 64, 29792),
    ("SPHINCS+-SHA2-256f", 64, 49856),
];

/// A level's curve, with the length of its points and of its longest signature in DER.
fn curve(level: u8) -> (&'static str, usize, usize) {
    match level {
        1 | 2 => ("P256", 65, 72),
        3 => ("P384", 97, 104),
        _ => ("P521", 133, 139),
    }
}

fn sizes(kem: &dyn Kem) -> (usize, usize) {
    (kem.sizes().public_key, kem.sizes().ciphertext)
}

fn signature_sizes(name: &str) -> (usize, usize) {
    let row = TABLE.signature(name).unwrap();
    (row.public_key_len, row.signature_len)
}

#[test]
fn every_kem_has_its_published_sizes_alone_and_hybrid() {
    for &(name, public_key, ciphertext, private_key) in KEMS {
        let row = TABLE.kem(name).unwrap();
        let appended = appended_len(&row.info);
        let stored = row.kem.generate(&mut SystemRandom).unwrap();
        assert_eq!(stored.len() - appended, private_key, "{name}");
        let (prefix, point, _) = curve(row.info.level);
        for (name, more) in [(name, 0), (&format!("{prefix}-{name}"), point)] {
            let infos = [&TABLE.group(name).unwrap().info, &TABLE.kem(name).unwrap().info];
            assert_eq!(infos.map(appended_len), [appended; 2], "{name}");
            for kem in [TABLE.group(name).unwrap().kem, TABLE.kem(name).unwrap().kem] {
                assert_eq!(sizes(kem), (public_key + more, ciphertext + more), "{name}");
            }
        }
    }
    assert_eq!(TABLE.kems.iter().filter(|row| contains(&row.info)).count(), 2 * KEMS.len());
    assert_eq!(sizes(TABLE.group("X25519Kyber768Draft00").unwrap().kem), (1216, 1120));
    assert_eq!(sizes(TABLE.group("P256Kyber768Draft00").unwrap().kem), (1249, 1153));
    assert_eq!(sizes(RSA_3072.kem), (384, 384));
    let mceliece = CLASSIC_MCELIECE.each_ref().map(|row| sizes(row.kem));
    assert_eq!(mceliece, [(261_120, 96), (524_160, 156), (1_044_992, 208)]);
}

#[test]
fn every_signature_has_its_published_sizes_alone_and_hybrid() {
    for &(name, public_key, signature) in SIGNATURES {
        assert_eq!(signature_sizes(name), (public_key, signature), "{name}");
        let (prefix, point, ecdsa) = curve(TABLE.signature(name).unwrap().info.level);
        let hybrid = (2 + point + public_key, 2 + ecdsa + signature);
        assert_eq!(signature_sizes(&format!("{prefix}-{name}")), hybrid, "{name}");
    }
    let archived = TABLE.signatures.iter().filter(|row| contains(&row.info));
    assert_eq!(archived.count(), 2 * SIGNATURES.len());
}

#[test]
fn the_hybrids_of_the_study_have_its_sizes() {
    let kems = ["P256-HQC-128-2023", "P384-HQC-192-2023", "P521-HQC-256-2023"];
    let kems = kems.map(|name| sizes(TABLE.kem(name).unwrap().kem));
    assert_eq!(kems, [(2314, 4498), (4619, 9075), (7378, 14554)]);
    // The study has 4737 for the last: 140 bytes for ECDSA, whose DER never passes 139.
    let signatures = ["P256-Dilithium2", "P384-Dilithium3", "P521-Dilithium5"];
    assert_eq!(signatures.map(signature_sizes), [(1379, 2494), (2051, 3399), (2727, 4736)]);
}
