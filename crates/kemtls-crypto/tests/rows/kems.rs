use std::ops::Range;

use aws_lc_rs::{digest, hmac, kem as aws};
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::{
    CryptoError::{InvalidCiphertext, InvalidPublicKey, NoRandomness},
    EphemeralKey, Kem,
};

use crate::kit::*;

fn share(kem: &'static dyn Kem) -> (Box<dyn EphemeralKey>, Vec<u8>) {
    let mut public_key = vec![0; kem.sizes().public_key];
    (kem.ephemeral(&mut SystemRandom, &mut public_key).unwrap(), public_key)
}

fn assert_public_key_refused(name: &str, kem: &'static dyn Kem, public_key: &[u8]) {
    assert_eq!(encapsulate(kem, public_key).err(), Some(InvalidPublicKey), "{name}");
    assert_eq!(kem.load_public(public_key).err(), Some(InvalidPublicKey), "{name}");
}

fn assert_ciphertext_refused(name: &str, kem: &'static dyn Kem, ciphertext: &[u8]) {
    let key = new_key(kem);
    let one_shot = kem.decapsulate(&key.private_key(), ciphertext);
    for result in [one_shot, key.decapsulate(ciphertext), share(kem).0.decapsulate(ciphertext)] {
        assert_eq!(result.err(), Some(InvalidCiphertext), "{name}");
    }
}

/// Where the point lies in a public key or a ciphertext of `len` bytes, going by the row's name.
fn point_range(name: &str, len: usize) -> Option<Range<usize>> {
    let plain = name.replace('-', "");
    let curves = [("X25519", 32), ("P256", 65), ("P384", 97), ("P521", 133)];
    let (_, point_len) = curves.into_iter().find(|(curve, _)| plain.contains(curve))?;
    let first = name.starts_with("group") && point_len != 32;
    Some(if first { 0..point_len } else { len - point_len..len })
}

#[test]
fn every_way_to_encapsulate_agrees_with_every_way_to_decapsulate() {
    for (name, kem) in all_kems() {
        let loaded = |public_key: &[u8]| {
            let mut ciphertext = vec![0; kem.sizes().ciphertext];
            let key = kem.load_public(public_key).unwrap();
            let secret = key.encapsulate(&mut SystemRandom, &mut ciphertext).unwrap();
            (ciphertext, secret.to_vec())
        };
        let from_bytes = |public_key: &[u8]| encapsulate(kem, public_key).unwrap();
        for send in [&loaded as &dyn Fn(&[u8]) -> _, &from_bytes] {
            let stored = kem.generate(&mut SystemRandom).unwrap();
            let key = kem.load_private(&stored).unwrap();
            assert_eq!(*key.private_key(), *stored, "{name}");
            let (ciphertext, secret) = send(&kem.public_key(&stored).unwrap());
            assert_eq!(*key.decapsulate(&ciphertext).unwrap(), secret, "{name}");
            assert_eq!(*kem.decapsulate(&stored, &ciphertext).unwrap(), secret, "{name}");

            let (key, public_key) = share(kem);
            let (ciphertext, secret) = send(&public_key);
            assert_eq!(*key.decapsulate(&ciphertext).unwrap(), secret, "{name}");
        }
    }
}

#[test]
fn both_halves_of_every_share_and_ciphertext_are_fresh() {
    for (name, kem) in all_kems() {
        let keys = [share(kem).1, share(kem).1];
        let ciphertexts = [(); 2].map(|()| encapsulate(kem, &keys[0]).unwrap().0);
        for [first, second] in [keys, ciphertexts] {
            assert_ne!(first[..32], second[..32], "{name}");
            assert_ne!(first.last_chunk::<32>(), second.last_chunk(), "{name}");
        }
    }
}

#[test]
fn damage_to_either_end_of_a_ciphertext_never_gives_the_secret() {
    for (name, kem) in all_kems() {
        let key = new_key(kem);
        let (ciphertext, secret) = encapsulate(kem, key.public_key()).unwrap();
        for at in [1, ciphertext.len() - 1] {
            match key.decapsulate(&flipped(&ciphertext, at)) {
                Ok(other) => assert_ne!(*other, secret, "{name}"),
                // The post-quantum KEMs reject implicitly, so only a point can be refused.
                Err(_) => assert!(point_range(&name, ciphertext.len()).unwrap().contains(&at)),
            }
        }
    }
}

#[test]
fn wrong_lengths_are_refused() {
    for (name, kem) in all_kems() {
        let key = new_key(kem);
        let (ciphertext, _) = encapsulate(kem, key.public_key()).unwrap();
        let loaded = kem.load_public(key.public_key()).unwrap();
        for mut bad in wrong_lengths(key.public_key()) {
            assert_public_key_refused(&name, kem, &bad);
            assert!(kem.ephemeral(&mut SystemRandom, &mut bad).is_err(), "{name}");
        }
        for mut bad in wrong_lengths(&ciphertext) {
            assert_ciphertext_refused(&name, kem, &bad);
            assert!(kem.encapsulate(key.public_key(), &mut SystemRandom, &mut bad).is_err());
            assert!(loaded.encapsulate(&mut SystemRandom, &mut bad).is_err(), "{name}");
        }
        for bad in wrong_lengths(&key.private_key()) {
            assert_eq!(refusal(kem.load_private(&bad)), refusal(kem.public_key(&bad)), "{name}");
        }
    }
}

#[test]
fn small_order_off_curve_and_compressed_points_are_refused() {
    let spoil = |name: &str, good: &[u8]| -> Vec<Vec<u8>> {
        let Some(range) = point_range(name, good.len()) else { return vec![] };
        let point = &good[range.clone()];
        let mut bad = vec![vec![0; point.len()]];
        if point.len() == 32 {
            bad.push([&[1], &[0; 31][..]].concat());
        } else {
            let parity = point[point.len() - 1] & 1;
            bad.push(flipped(point, point.len() - 1));
            bad.push([&[2 | parity], &point[1..=point.len() / 2]].concat());
            bad.push([&[6 | parity], &point[1..]].concat());
        }
        bad.iter().map(|bad| [&good[..range.start], bad, &good[range.end..]].concat()).collect()
    };
    for (name, kem) in all_kems() {
        let public_key = share(kem).1;
        for bad in spoil(&name, &public_key) {
            assert_public_key_refused(&name, kem, &bad);
        }
        for bad in spoil(&name, &encapsulate(kem, &public_key).unwrap().0) {
            assert_ciphertext_refused(&name, kem, &bad);
        }
    }
}

#[test]
fn an_ml_kem_coefficient_of_q_is_refused_and_one_less_is_not() {
    for (name, kem) in all_kems().filter(|(name, _)| name.replace('-', "").contains("MLKEM")) {
        let good = share(kem).1;
        let (start, end) = match point_range(&name, good.len()) {
            Some(point) if point.start == 0 => (point.end, good.len()),
            Some(point) => (0, point.start),
            None => (0, good.len()),
        };
        for (at, shift) in [(start, 0), (end - 32 - 3, 12)] {
            let with = |coefficient: u32| {
                [&good[..at], &(coefficient << shift).to_le_bytes()[..3], &good[at + 3..]].concat()
            };
            assert_public_key_refused(&name, kem, &with(3329));
            assert!(encapsulate(kem, &with(3328)).is_ok() && kem.load_public(&with(3328)).is_ok());
        }
    }
}

#[test]
fn a_hybrid_group_is_its_two_groups_joined_in_the_registered_order() {
    for (name, first, second) in [
        ("X25519MLKEM768", "MLKEM768", "X25519"),
        ("SecP256r1MLKEM768", "P-256", "MLKEM768"),
        ("SecP384r1MLKEM1024", "P-384", "MLKEM1024"),
        ("P256-MLKEM512", "P-256", "MLKEM512"),
        ("P384-MLKEM768", "P-384", "MLKEM768"),
        ("P521-MLKEM1024", "P-521", "MLKEM1024"),
        ("P256-HQC-1", "P-256", "HQC-1"),
        ("P384-HQC-3", "P-384", "HQC-3"),
        ("P521-HQC-5", "P-521", "HQC-5"),
        ("P256-BIKE-L1", "P-256", "BIKE-L1"),
        ("P384-BIKE-L3", "P-384", "BIKE-L3"),
        ("P521-BIKE-L5", "P-521", "BIKE-L5"),
    ] {
        let (key, public_key) = share(group(name));
        let (head, tail) = public_key.split_at(group(first).sizes().public_key);
        let head = encapsulate(group(first), head).unwrap();
        let tail = encapsulate(group(second), tail).unwrap();
        let secret = key.decapsulate(&[head.0, tail.0].concat()).unwrap();
        assert_eq!(*secret, [head.1, tail.1].concat(), "{name}");
    }
}

#[test]
fn the_classical_half_of_a_standard_hybrid_answers_as_its_own_group() {
    for row in &ALGORITHMS.groups[..3] {
        let (code, offset) = row.classical_half.unwrap();
        let half = ALGORITHMS.groups.iter().find(|group| group.code == code).unwrap().kem;
        let (key, public_key) = share(row.kem);
        let point = &public_key[offset..][..half.sizes().public_key];
        let (ciphertext, secret) = encapsulate(half, point).unwrap();
        assert_eq!(*key.into_classical_half().unwrap().decapsulate(&ciphertext).unwrap(), secret);
    }
}

#[test]
fn the_arc_combiner_binds_both_secrets_both_ciphertexts_and_the_key() {
    let key = new_key(kem("P256-MLKEM512"));
    assert_eq!(key.private_key().len(), 64 + 32);
    let (pk_pq, pk_ec) = key.public_key().split_at(800);
    let (ct_pq, ss_pq) = encapsulate(group("MLKEM512"), pk_pq).unwrap();
    let (ct_ec, ss_ec) = encapsulate(group("P-256"), pk_ec).unwrap();
    let ciphertext = [ct_pq, ct_ec].concat();
    let key_hash = digest::digest(&digest::SHA256, key.public_key());
    let expected = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, b"kemtls hybrid \xff\x88"),
        &[&ss_pq, &ss_ec, &ciphertext, key_hash.as_ref()].concat(),
    );
    assert_eq!(*key.decapsulate(&ciphertext).unwrap(), *expected.as_ref());
}

#[test]
fn ml_kem_agrees_with_aws_lc_in_both_roles() {
    for (name, algorithm) in [
        ("MLKEM512", &aws::ML_KEM_512),
        ("MLKEM768", &aws::ML_KEM_768),
        ("MLKEM1024", &aws::ML_KEM_1024),
    ] {
        let (key, public_key) = share(group(name));
        let theirs = aws::EncapsulationKey::new(algorithm, &public_key).unwrap();
        let (ciphertext, secret) = theirs.encapsulate().unwrap();
        assert_eq!(*key.decapsulate(ciphertext.as_ref()).unwrap(), *secret.as_ref());

        let theirs = aws::DecapsulationKey::generate(algorithm).unwrap();
        let public_key = theirs.encapsulation_key().unwrap().key_bytes().unwrap();
        let (ciphertext, secret) = encapsulate(group(name), public_key.as_ref()).unwrap();
        assert_eq!(theirs.decapsulate(ciphertext[..].into()).unwrap().as_ref(), secret);
    }
}

#[test]
fn a_failed_random_source_yields_no_key_and_no_ciphertext() {
    for (name, kem) in all_kems() {
        assert_eq!(kem.generate(&mut BrokenRandom).err(), Some(NoRandomness), "{name}");
        let key = kem.load_public(&share(kem).1).unwrap();
        let result = key.encapsulate(&mut BrokenRandom, &mut vec![0; kem.sizes().ciphertext]);
        assert_eq!(result.err(), Some(NoRandomness), "{name}");
    }
}

#[test]
fn a_source_that_gives_only_scalars_out_of_range_is_an_error_and_not_a_hang() {
    for name in ["P-256", "P-384", "P-521"] {
        for byte in [0, 0xff] {
            assert_eq!(group(name).generate(&mut StuckRandom(byte)).err(), Some(NoRandomness));
        }
    }
}

#[test]
fn a_stored_hqc_bike_or_frodo_key_is_its_seed_and_then_any_scalar() {
    for (name, seed_len, scalar_len, half) in [
        ("P256-HQC-1", 32, 32, Some("HQC-1")),
        ("P384-HQC-3", 32, 48, Some("HQC-3")),
        ("P521-HQC-5", 32, 66, Some("HQC-5")),
        ("P256-BIKE-L1", 64, 32, Some("BIKE-L1")),
        ("P384-BIKE-L3", 64, 48, Some("BIKE-L3")),
        ("P521-BIKE-L5", 64, 66, Some("BIKE-L5")),
        ("FrodoKEM-640", 64, 0, None),
        ("FrodoKEM-976", 88, 0, None),
        ("FrodoKEM-1344", 112, 0, None),
    ] {
        let stored = kem(name).generate(&mut StuckRandom(1)).unwrap();
        assert_eq!(*stored, vec![1; seed_len + scalar_len], "{name}");
        if let Some(half) = half {
            let stored = [vec![2; seed_len], vec![1; scalar_len]].concat();
            let expected = group(half).public_key(&stored[..seed_len]).unwrap();
            assert!(kem(name).public_key(&stored).unwrap().starts_with(&expected), "{name}");
        }
    }
}

#[test]
fn an_hqc_or_bike_public_key_with_a_spare_bit_is_refused() {
    for name in ["HQC-1", "BIKE-L1"] {
        let mut public_key = share(group(name)).1;
        *public_key.last_mut().unwrap() |= 0x80;
        assert_public_key_refused(name, group(name), &public_key);
    }
}
