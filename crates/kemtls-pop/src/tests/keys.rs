//! A proof verifies whether or not its key is any good, so the keys have tests of their own.

use std::collections::HashSet;

use kemtls_crypto::{ALGORITHMS, SystemRandom};

use super::*;
use crate::{
    lattice::{KeyMap, Lanes},
    pack::unpack,
};

/// Behind these rows are libcrux, graviola, AWS-LC and `frodo-kem`.
#[test]
fn every_kind_of_key_loads_and_decapsulates() {
    for parameters in Parameters::all().filter(|set| set.parties() == 32) {
        let (row, made) = (ALGORITHMS.kem(parameters.kem()).unwrap(), fresh(parameters));
        assert_eq!((row.info.name, row.scheme), (parameters.kem(), parameters.scheme()));
        assert_eq!(check(parameters, made.public_key(), made.proof()), Ok(()));
        assert_eq!(made.private_key().len(), parameters.private_key_len());

        let key = row.kem.load_private(made.private_key()).unwrap();
        assert!(key.public_key() == made.public_key() && *key.private_key() == *made.private_key());
        let own_oid = row.private_key_oid(made.private_key()) != row.oid;
        assert_eq!(own_oid, parameters.curve().is_some());
        let mut ciphertext = vec![0; row.kem.sizes().ciphertext];
        let sent =
            row.kem.encapsulate(made.public_key(), &mut SystemRandom, &mut ciphertext).unwrap();
        assert_eq!(*key.decapsulate(&ciphertext).unwrap(), *sent);
    }
}

#[test]
fn a_damaged_frodo_key_does_not_load() {
    let (kem, key) = (ALGORITHMS.kem("FrodoKEM-640").unwrap().kem, fresh(set("FrodoKEM-640", 32)));
    let why = |stored: &[u8]| kem.load_private(stored).err().unwrap().to_string();
    assert!(why(&flipped(key.private_key(), 8 * 100)).contains("hash"));
    assert!(why(&flipped(key.private_key(), 8 * 15000 + 3)).contains("does not belong"));
    assert!(why(&key.private_key()[1..]).contains("length"));
}

#[test]
fn nothing_random_repeats_between_keys_or_repetitions() {
    let (parameters, mut seen) = (set("MLKEM768-X25519", 32), HashSet::new());
    for key in [fresh(parameters), fresh(parameters)] {
        for piece in
            [key.private_key(), key.proof()].into_iter().flat_map(|all| all.chunks_exact(16))
        {
            assert!(seen.insert(piece.to_vec()));
        }
    }
}

/// The secret and the error, recovered from the stored keys alone.
fn short_vectors(parameters: Parameters, key: &ProvenKey) -> [Vec<u16>; 2] {
    let (lattice, ring) = (parameters.lattice(), parameters.lattice().ring());
    let rows = lattice.rows();
    let (b, rho) = lattice.decode_public_key(key.public_key()).unwrap();
    let is_ml_kem = lattice.bits == 12;
    let s: Vec<u16> = match is_ml_kem {
        true => inverse_ntt(&unpack(12, &key.private_key()[4..], rows).collect::<Vec<_>>()),
        false => {
            let stored = &key.private_key()[lattice.seed_len + key.public_key().len()..];
            unpack(16, stored, rows).map(|entry| ring.reduce(entry)).collect()
        }
    };
    let mut x: Vec<Lanes> = s.iter().map(|&s| [s; 8]).chain(vec![[0; 8]; rows]).collect();
    KeyMap::new(lattice, kemtls_simd::Kernel::fastest(), rho).apply(&mut x);
    let e: Vec<u16> =
        b.iter().zip(&x[rows..]).map(|(&b, product)| ring.sub(b, product[0])).collect();
    [s, if is_ml_kem { inverse_ntt(&e) } else { e }]
}

/// Interpolation: the 128 values of γ are the roots of Y^128 + 1, and 3303 is 1/128.
fn inverse_ntt(entries: &[u16]) -> Vec<u16> {
    let powers: Vec<u64> =
        std::iter::successors(Some(1), |x| Some(x * 17 % 3329)).take(256).collect();
    let coefficient = |f: &[u16], at: usize| {
        let exponent =
            |i: usize| (usize::from((i as u8).reverse_bits()) + 1) * (256 - at / 2) % 256;
        let sum: u64 = (0..128).map(|i| u64::from(f[2 * i + at % 2]) * powers[exponent(i)]).sum();
        (sum * 3303 % 3329) as u16
    };
    entries.chunks(256).flat_map(|f| (0..256).map(move |at| coefficient(f, at))).collect()
}

#[test]
fn secrets_and_errors_have_their_kems_distribution() {
    // The weights of 0, ±1, ±2 and so on, from FIPS 203 and the FrodoKEM specification.
    let cases: [(_, u8, &[u32]); 6] = [
        ("ML-KEM-512", 12, &[20, 15, 6, 1]),
        ("ML-KEM-768", 8, &[6, 4, 1]),
        ("ML-KEM-1024", 6, &[6, 4, 1]),
        ("FrodoKEM-640", 2, &[9288, 8720, 7216, 5264, 3384, 1918, 958, 422, 164, 56, 17, 4, 1]),
        ("FrodoKEM-976", 1, &[11278, 10277, 7774, 4882, 2545, 1101, 396, 118, 29, 6, 1]),
        ("FrodoKEM-1344", 1, &[18286, 14320, 6876, 2023, 364, 40, 2]),
    ];
    for (kem, keys, weights) in cases {
        let parameters = set(kem, 32);
        let (ring, bound) = (parameters.lattice().ring(), weights.len() - 1);
        let mut histograms = [(); 2].map(|()| vec![0.0; 2 * bound + 1]);
        for seed in 0..keys {
            let vectors = short_vectors(parameters, &seeded(parameters, seed, Options::default()));
            for (histogram, vector) in histograms.iter_mut().zip(vectors) {
                vector
                    .iter()
                    .for_each(|&x| histogram[usize::from(ring.add(x, bound as u16))] += 1.0);
            }
        }
        let total = f64::from(2 * weights.iter().sum::<u32>() - weights[0]);
        for histogram in histograms {
            let samples: f64 = histogram.iter().sum();
            for (code, found) in histogram.iter().enumerate() {
                let expected = samples * f64::from(weights[code.abs_diff(bound)]) / total;
                assert!(
                    (found - expected).abs() < 4.0 * expected.sqrt() + 2.0,
                    "{kem}: {histogram:?}"
                );
            }
        }
    }
}

#[test]
fn keys_print_their_parameters_alone() {
    let pending = generate(set("MLKEM768-X25519", 32), CTX1, one_thread()).unwrap();
    assert_eq!(format!("{pending:#?}"), "PendingKey(MLKEM768-X25519 with 32 parties)");
    let proven = pending.prove(CTX2).unwrap();
    assert_eq!(format!("{proven:#?}"), "ProvenKey(MLKEM768-X25519 with 32 parties)");
}

#[test]
fn too_little_randomness_gives_an_error_and_no_key() {
    let parameters = set("ML-KEM-512", 32);
    let short = Coins::draw(parameters, |len| Ok(Buffer::zeroed(len - 1)));
    assert_eq!(short.err(), Some(Error::Internal));

    let one_root = Buffer::zeroed(parameters.seed_len());
    for coins in [
        Coins { roots: one_root, ..coins(parameters, 1) },
        Coins { rejection: Buffer::zeroed(1), ..coins(parameters, 1) },
    ] {
        assert_eq!(
            commit(parameters, CTX1, one_thread(), coins, None).err(),
            Some(Error::Internal)
        );
    }
}
