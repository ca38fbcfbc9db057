//! Each archived row works, refuses damaged input, and has numbers of its own.

use std::collections::HashSet;

use kemtls_archive::{CLASSIC_MCELIECE, RSA_3072, appended_len, contains};
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::{CryptoError, Kem};

use crate::TABLE;

fn kems() -> impl Iterator<Item = (&'static str, &'static dyn Kem)> {
    let groups = TABLE.groups.iter().map(|row| (&row.info, row.kem));
    let rows = groups.chain(TABLE.kems.iter().map(|row| (&row.info, row.kem)));
    let apart = CLASSIC_MCELIECE.iter().chain([&RSA_3072]).map(|row| (&row.info, row.kem));
    rows.filter(|(info, _)| contains(info)).chain(apart).map(|(info, kem)| (info.name, kem))
}

#[test]
fn every_kem_makes_a_round_trip_and_survives_bad_input() {
    crate::on_a_deep_stack(|| kems().for_each(|(name, kem)| round_trip(name, kem)));
}

fn round_trip(name: &str, kem: &'static dyn Kem) {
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
    assert!(kem.encapsulate(public_key, &mut SystemRandom, &mut []).is_err(), "{name}");
    // Most of these KEMs take any bytes as a key, and none may then give the secret.
    for byte in [0, 0xff] {
        let (public, private) = (vec![byte; public_key.len()], vec![byte; key.private_key().len()]);
        let sent = kem.encapsulate(&public, &mut SystemRandom, &mut ciphertext.clone());
        let got = kem.load_private(&private).and_then(|key| key.decapsulate(&ciphertext));
        assert!(sent.into_iter().chain(got).all(|other| *other != *secret), "{name}");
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
        let longer = [&signature[..], &[1]].concat();
        for bad in [&[][..], &longer, &vec![0xff; signature.len()], &vec![0; 2 * row.signature_len]]
        {
            assert!(verify(b"message", bad).is_err(), "{row}");
        }
        for bad in [&[][..], &key.public_key()[1..], &vec![0xff; row.public_key_len]] {
            assert!(scheme.verifier.verify(bad, b"message", &signature).is_err(), "{row}");
        }
        for bad in [&[][..], &stored[1..]] {
            assert!(row.signer.load_private(bad).is_err(), "{row}");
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

#[test]
fn a_row_of_the_same_name_from_elsewhere_is_not_the_archives() {
    let ours = &TABLE.kem("NTRU-HRSS-701").unwrap().info;
    let namesake = *ours;
    assert_eq!((contains(ours), appended_len(ours)), (true, 1138));
    assert_eq!((contains(&namesake), appended_len(&namesake)), (false, 0));
}
