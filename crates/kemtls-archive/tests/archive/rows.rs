use std::collections::HashSet;

use kemtls_archive::{RSA_3072, contains};
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::{CryptoError, Kem};

use crate::TABLE;

/// Public key and ciphertext, as each submission states them; the hybrids as Nascimento does.
const KEM_SIZES: &[(&str, usize, usize)] = &[
    ("Kyber512", 800, 768),
    ("Kyber768", 1184, 1088),
    ("Kyber1024", 1568, 1568),
    ("Kyber512-90s", 800, 768),
    ("Kyber768-90s", 1184, 1088),
    ("Kyber1024-90s", 1568, 1568),
    ("NTRU-HPS-2048-509", 699, 699),
    ("NTRU-HPS-2048-677", 930, 930),
    ("NTRU-HPS-4096-821", 1230, 1230),
    ("NTRU-HRSS-701", 1138, 1138),
    ("LightSaber", 672, 736),
    ("Saber", 992, 1088),
    ("FireSaber", 1312, 1472),
    ("sntrup761", 1158, 1039),
    ("HQC-128-2023", 2249, 4433),
    ("HQC-192-2023", 4522, 8978),
    ("HQC-256-2023", 7245, 14421),
    ("P256-HQC-128-2023", 2314, 4498),
    ("P384-HQC-192-2023", 4619, 9075),
    ("P521-HQC-256-2023", 7378, 14554),
];

fn kems() -> impl Iterator<Item = (&'static str, &'static dyn Kem)> {
    let groups = TABLE.groups.iter().map(|row| (row.info, row.kem));
    let rows = groups.chain(TABLE.kems.iter().map(|row| (row.info, row.kem)));
    let archived = rows.filter(|(info, _)| contains(info));
    archived.chain([(RSA_3072.info, RSA_3072.kem)]).map(|(info, kem)| (info.name, kem))
}

#[test]
fn sizes_are_the_published_ones() {
    for &(name, public_key, ciphertext) in KEM_SIZES {
        for kem in [TABLE.group(name).unwrap().kem, TABLE.kem(name).unwrap().kem] {
            assert_eq!((kem.sizes().public_key, kem.sizes().ciphertext), (public_key, ciphertext));
        }
    }
    let draft = TABLE.group("X25519Kyber768Draft00").unwrap().kem.sizes();
    assert_eq!((draft.public_key, draft.ciphertext), (1216, 1120));
    // The study has 4737 for the last: 140 bytes for ECDSA, whose DER never passes 139.
    for (name, sizes) in [
        ("P256-Dilithium2", (1379, 2494)),
        ("P384-Dilithium3", (2051, 3399)),
        ("P521-Dilithium5", (2727, 4736)),
    ] {
        let row = TABLE.signature(name).unwrap();
        assert_eq!((row.public_key_len, row.signature_len), sizes);
    }
}

#[test]
fn every_kem_makes_a_round_trip_and_survives_bad_input() {
    for (name, kem) in kems() {
        let key = kem.load_private(&kem.generate(&mut SystemRandom).unwrap()).unwrap();
        let public_key = key.public_key();
        assert_eq!(public_key.len(), kem.sizes().public_key, "{name}");
        let mut ciphertext = vec![0; kem.sizes().ciphertext];
        let secret = kem.encapsulate(public_key, &mut SystemRandom, &mut ciphertext).unwrap();
        assert_eq!(*key.decapsulate(&ciphertext).unwrap(), *secret, "{name}");

        let mut damaged = ciphertext.clone();
        damaged[ciphertext.len() / 2] ^= 1;
        for damaged in [&damaged[..], &ciphertext[1..], &[], &vec![0xff; ciphertext.len()]] {
            match key.decapsulate(damaged) {
                Ok(other) => {
                    assert!(*other != *secret && damaged.len() == ciphertext.len(), "{name}")
                }
                Err(error) => assert_eq!(error, CryptoError::InvalidCiphertext, "{name}"),
            }
        }
        let short = kem.encapsulate(&public_key[1..], &mut SystemRandom, &mut ciphertext);
        assert_eq!(short.unwrap_err(), CryptoError::InvalidPublicKey, "{name}");
        assert!(kem.load_private(&key.private_key()[1..]).is_err(), "{name}");
    }
}

#[test]
fn every_signature_verifies_only_whole_and_for_its_message() {
    let archived = TABLE.signatures.iter().filter(|row| contains(&row.info));
    for row in archived {
        let scheme = &row.schemes[0];
        let stored = row.signer.generate(&mut SystemRandom).unwrap();
        let key = row.signer.load_private(&stored).unwrap();
        let signature = key.sign(scheme, b"message", &mut SystemRandom).unwrap();
        assert_eq!((key.public_key().len(), &*key.private_key()), (row.public_key_len, &*stored));
        assert!(signature.len() <= row.signature_len, "{row}");

        let verify = |message, signature: &[u8]| {
            scheme.verifier.verify(key.public_key(), message, signature)
        };
        assert_eq!(verify(b"message", &signature), Ok(()), "{row}");
        assert!(verify(b"massage", &signature).is_err(), "{row}");
        // In a hybrid, the first place is in ECDSA's half and the second in the other.
        for at in [20, signature.len() / 2] {
            let mut damaged = signature.clone();
            damaged[at] ^= 1;
            assert!(verify(b"message", &damaged).is_err(), "{row}");
            assert!(verify(b"message", &signature[..at]).is_err(), "{row}");
        }
    }
}

#[test]
fn no_row_takes_the_name_or_number_of_another() {
    assert_eq!(TABLE.signatures.len() - ALGORITHMS.signatures.len(), 22);
    let codes: HashSet<_> = TABLE.groups.iter().map(|row| row.code).collect();
    assert_eq!(codes.len(), TABLE.groups.len());
    assert!(TABLE.groups.iter().all(|row| TABLE.group(row.info.name).unwrap() == *row));
    assert!(TABLE.key_algorithms().all(|row| TABLE.key_algorithm(row.info().name).unwrap() == row));

    let schemes = |row: &&kemtls_traits::SignatureAlgorithm| row.schemes[0].code;
    let mut codes =
        TABLE.kems.iter().map(|row| row.scheme).chain(TABLE.signatures.iter().map(schemes));
    let mut seen = HashSet::new();
    assert!(codes.all(|code| seen.insert(code)));

    assert_eq!(TABLE.kem("p256_hqc128").unwrap().info.name, "P256-HQC-1");
    for row in TABLE.key_algorithms() {
        let is_ours = ALGORITHMS.key_algorithms().any(|ours| ours == row);
        assert_eq!(contains(row.info()), !is_ours);
        assert!(is_ours || row.info().revision.is_some());
    }
}
