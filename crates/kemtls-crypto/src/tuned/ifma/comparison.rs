//! The kernel against AWS-LC, and the rules for tables and for exchanges that run together.

use aws_lc_rs::agreement::{self, PrivateKey, UnparsedPublicKey};
use fastrand::Rng;

use super::*;
use crate::{
    ALGORITHMS,
    comparison::{Seeded, cases, cpu},
};

type Bytes = [u8; 32];

fn library(scalar: &Bytes, peer: &Bytes) -> (Bytes, Option<Vec<u8>>) {
    let key = PrivateKey::from_private_key(&agreement::X25519, scalar).unwrap();
    let peer = UnparsedPublicKey::new(&agreement::X25519, peer);
    let secret = agreement::agree(&key, peer, (), |secret| Ok(secret.to_vec()));
    (key.compute_public_key().unwrap().as_ref().try_into().unwrap(), secret.ok())
}

fn plain((point, secret): Exchange) -> (Bytes, Option<Vec<u8>>) {
    (point, secret.map(|secret| secret.to_vec()))
}

/// Compares every operation, for two scalars and two points.
fn compare(kernel: &dyn X25519Function, [scalar, peer, old_scalar, old_peer]: [Bytes; 4]) {
    let (expected, old) = (library(&scalar, &peer), library(&old_scalar, &old_peer));
    let case = [scalar, peer, old_scalar, old_peer];
    let apart = (kernel.point(&old_scalar), kernel.agree(&old_scalar, &old_peer));
    assert_eq!(plain(apart), old, "{case:02x?}");
    assert_eq!(plain(kernel.exchange(&scalar, &peer)), expected, "{case:02x?}");

    let mut pending = PendingAgreement { scalar: old_scalar.into(), peer: old_peer, secret: None };
    let beside = kernel.exchange_beside(&scalar, &peer, &mut pending);
    assert_eq!((plain(beside), plain((old.0, pending.secret))), (expected, old), "{case:02x?}");
}

/// Compares the point's table, and says whether it has one.
fn compare_table(kernel: &X25519, scalars: &[Bytes], peer: &Bytes) -> bool {
    let Some(table) = kernel.table(peer) else { return false };
    for scalar in scalars {
        let exchange = with_secret(|secret| kernel.exchange(scalar, Peer::Table(&table), secret));
        assert_eq!(plain(exchange), library(scalar, peer), "{scalar:02x?} {peer:02x?}");
    }
    true
}

/// Compares both operations that hash `len` random bytes within their ladder, and that hash.
fn compare_hashing(kernel: &X25519, [scalar, peer]: [Bytes; 2], len: usize, random: &mut Rng) {
    let Some(_) = cpu().and_then(ShaCpu::new) else { return };
    let (before, mut bytes) = ([(); 8].map(|()| random.u32(..)), vec![0; len]);
    random.fill(&mut bytes);
    let (blocks, mut after) = ((len / 64).min(MAX_BLOCKS), before);
    sha2::block_api::compress256(&mut after, &bytes.as_chunks().0[..blocks]);

    let expected = library(&scalar, &peer);
    let operations: [&dyn Fn(&mut PendingHash) -> Exchange; 2] =
        [&|hash| kernel.exchange_beside(&scalar, &peer, hash), &|hash| {
            (expected.0, kernel.agree_beside(&scalar, &peer, hash))
        }];
    for operation in operations {
        let hash = &mut PendingHash { chain: before, bytes: bytes.clone(), hashed: 0 };
        assert_eq!(plain(operation(hash)), expected, "{scalar:02x?} {peer:02x?}");
        assert_eq!((hash.chain, hash.hashed), (after, 64 * blocks), "{len} bytes");
    }
}

/// Random bytes, or a third of the time runs of zeros and ones, which make long carries.
fn draw(random: &mut Rng) -> Bytes {
    let (has_runs, mut byte) = (random.u8(..3) == 0, 0);
    [(); 32].map(|()| {
        if !has_runs {
            byte = random.u8(..);
        } else if random.u8(..6) == 0 {
            byte = !byte;
            return byte ^ (0xff >> random.u8(..8));
        }
        byte
    })
}

/// Any bytes are a point: on the curve or its twist, and in the subgroup of prime order or not.
#[test]
fn x25519_agrees_with_the_library_on_random_cases() {
    let Some(kernel) = cpu().map(kernel) else { return };
    for seed in cases(2000) {
        let random = &mut Rng::with_seed(seed);
        let case = [(); 4].map(|()| draw(random));
        compare(kernel, case);
        if seed % 8 == 0 {
            compare_table(kernel, &[case[0], case[2]], &case[1]);
        }
        if seed % 8 == 1 {
            compare_hashing(kernel, [case[0], case[1]], random.usize(..13_000), random);
        }
    }
}

#[test]
fn a_ladder_hashes_any_number_of_blocks_up_to_its_limit_even_for_a_point_of_small_order() {
    let Some(kernel) = cpu().map(kernel) else { return };
    let random = &mut Rng::with_seed(3);
    for blocks in (0..34).chain(MAX_BLOCKS - 2..MAX_BLOCKS + 3) {
        let case = [draw(random), if blocks % 4 == 0 { [0; 32] } else { draw(random) }];
        compare_hashing(kernel, case, 64 * blocks + blocks % 3, random);
    }
}

#[test]
fn x25519_agrees_with_the_library_on_extreme_scalars_and_points() {
    let Some(kernel) = cpu().map(kernel) else { return };
    // Each digit of the comb, in all places at once.
    let scalars: Vec<Bytes> = (0..16).map(|nibble| [0x11 * nibble; 32]).collect();
    let mut points = Vec::new();
    // Small numbers, and those around p, each with and without the ignored top bit.
    for low in 0..40 {
        for (first, middle, last) in [(low, 0, 0), (!low, 0xff, 0x7f)] {
            for top_bit in [0, 0x80] {
                let mut point = [middle; 32];
                (point[0], point[31]) = (first, last | top_bit);
                points.push(point);
            }
        }
    }
    // Each limb all zeros or all ones.
    points.extend((0..32).map(|limbs: usize| {
        let bit = |at: usize| u8::from(limbs >> (at / 51) & 1 == 1) << (at % 8);
        std::array::from_fn(|byte| (8 * byte..8 * byte + 8).map(bit).sum())
    }));

    let mut tables = 0;
    for (i, point) in points.iter().enumerate() {
        for (j, scalar) in scalars.iter().enumerate() {
            let others = (scalars[(i + j) % scalars.len()], points[(i + 7 * j) % points.len()]);
            compare(kernel, [*scalar, *point, others.0, others.1]);
        }
        tables += usize::from(compare_table(kernel, &scalars, point));
    }
    // About half lie on the twist.
    assert!((points.len() / 3..points.len() * 2 / 3).contains(&tables), "{tables}");
}

#[test]
fn a_key_gets_a_table_only_when_it_is_reused_is_on_the_curve_and_one_is_free() {
    static FREE: AtomicUsize = AtomicUsize::new(1);
    let Some(kernel) = cpu().map(kernel) else { return };
    let key = |u| Reused::new(kernel, &std::array::from_fn(|i| if i == 0 { u } else { 0 }), &FREE);
    let has_table_after = |key: &Reused, uses: usize| {
        for scalar in (0..uses).map(|i| [i as u8; 32]) {
            assert_eq!(plain(key.exchange(&scalar)), library(&scalar, &key.point));
        }
        key.table.get().is_some_and(Option::is_some)
    };
    let (twist, first, second) = (key(2), key(9), key(4));
    assert!(!has_table_after(&twist, 20));
    assert!(!has_table_after(&first, USES_BEFORE_TABLE));
    assert!(has_table_after(&first, 2));
    assert!(!has_table_after(&second, 20));
    drop(first);
    assert!(has_table_after(&second, 1));
}

#[test]
fn each_encapsulation_to_a_kept_key_has_a_fresh_key_of_its_own() {
    for name in ["MLKEM768-X25519", "DHKEM-X25519"] {
        let (kem, random) = (ALGORITHMS.kem(name).unwrap().kem, &mut Seeded::new(1));
        let private = kem.load_private(&kem.generate(random).unwrap()).unwrap();
        let public = kem.load_public(private.public_key()).unwrap();
        let mut points = std::collections::HashSet::new();
        for _ in 0..3 * USES_BEFORE_TABLE {
            let mut ciphertext = vec![0; kem.sizes().ciphertext];
            let secret = public.encapsulate(random, &mut ciphertext).unwrap();
            assert_eq!(*private.decapsulate(&ciphertext).unwrap(), *secret);
            assert!(points.insert(*ciphertext.last_chunk::<32>().unwrap()));
        }
    }
}

#[test]
fn a_decapsulation_beside_an_encapsulation_changes_neither_and_each_fails_alone() {
    let Some(_) = cpu() else { return };
    let random = &mut Seeded::new(2);
    for name in ["MLKEM768-X25519", "DHKEM-X25519"] {
        let kem = ALGORITHMS.kem(name).unwrap().kem;
        let key = kem.load_private(&kem.generate(random).unwrap()).unwrap();
        for (group, is_paired) in [("X25519MLKEM768", true), ("X25519", true), ("P256", false)] {
            let group = ALGORITHMS.group(group).unwrap().kem;
            for [bad_share, bad_ciphertext] in [[false; 2], [true, false], [false, true], [true; 2]]
            {
                let mut share = vec![0; group.sizes().public_key];
                let client = group.ephemeral(random, &mut share).unwrap();
                let mut ciphertext = vec![0; kem.sizes().ciphertext];
                let stored = kem.encapsulate(key.public_key(), random, &mut ciphertext).unwrap();
                for (bytes, is_bad) in [(&mut share, bad_share), (&mut ciphertext, bad_ciphertext)]
                {
                    if is_bad {
                        *bytes.last_chunk_mut().unwrap() = [0; 32];
                    }
                }

                let mut pending = key.begin_decapsulation(&ciphertext).unwrap();
                let mut answer = vec![0; group.sizes().ciphertext];
                let sent = group.encapsulate_beside(&share, random, &mut answer, &mut *pending);
                let has_secret =
                    pending.downcast_ref::<PendingAgreement>().unwrap().secret.is_some();
                assert_eq!(has_secret, is_paired && !bad_ciphertext);
                let received = key.finish_decapsulation(&ciphertext, &mut *pending);

                assert_eq!([sent.is_err(), received.is_err()], [bad_share, bad_ciphertext]);
                if let Ok(sent) = sent {
                    assert_eq!(*client.decapsulate(&answer).unwrap(), *sent);
                }
                assert!(received.iter().all(|received| **received == *stored));
            }
        }
    }
}
