use aws_lc_rs::{digest, encoding::AsRawBytes, signature as aws};
use kemtls_crypto::ALGORITHMS;

use crate::kit::*;

const KEM_SEED: [u8; 64] = [7; 64];
const DSA_SEED: [u8; 32] = [7; 32];

fn expanded_ml_kem_keys() -> [(&'static str, Vec<u8>); 3] {
    use libcrux_ml_kem::{mlkem512, mlkem768, mlkem1024};
    [
        ("ML-KEM-512", mlkem512::generate_key_pair(KEM_SEED).sk().to_vec()),
        ("ML-KEM-768", mlkem768::generate_key_pair(KEM_SEED).sk().to_vec()),
        ("ML-KEM-1024", mlkem1024::generate_key_pair(KEM_SEED).sk().to_vec()),
    ]
}

fn expanded_ml_dsa_keys() -> [(&'static str, Vec<u8>); 3] {
    let sets = [
        ("ML-DSA-44", &aws::ML_DSA_44_SIGNING),
        ("ML-DSA-65", &aws::ML_DSA_65_SIGNING),
        ("ML-DSA-87", &aws::ML_DSA_87_SIGNING),
    ];
    sets.map(|(name, set)| {
        let pair = aws::PqdsaKeyPair::from_seed(set, &DSA_SEED).unwrap();
        (name, pair.private_key().as_raw_bytes().unwrap().as_ref().to_vec())
    })
}

fn both(seed: &[u8], expanded: &[u8]) -> Vec<u8> {
    der(0x30, &[&der(4, &[seed]), &der(4, &[expanded])])
}

#[test]
fn the_three_forms_of_an_ml_kem_key_are_one_key_and_a_known_seed_is_kept() {
    for (name, expanded) in expanded_ml_kem_keys() {
        let (seed, alone) = (der(0x80, &[&KEM_SEED]), der(4, &[&expanded]));
        let public_key = kem(name).public_key(&seed).unwrap();
        let (ciphertext, secret) = encapsulate(kem(name), &public_key).unwrap();
        for (given, kept) in
            [(&seed, &seed), (&alone, &alone), (&both(&KEM_SEED, &expanded), &seed)]
        {
            let key = kem(name).load_private(given).unwrap();
            assert_eq!(key.public_key(), public_key);
            assert_eq!(*key.decapsulate(&ciphertext).unwrap(), secret);
            assert_eq!(*key.private_key(), **kept);
        }
    }
}

#[test]
fn an_inconsistent_ml_kem_key_is_refused_with_its_reason() {
    for (name, good) in expanded_ml_kem_keys() {
        let why = |stored: Vec<u8>| refusal(kem(name).load_private(&stored));
        let (public_at, hash_at) = ((good.len() - 96) / 2, good.len() - 64);

        assert!(why(der(4, &[&flipped(&good, hash_at)])).contains("hash"));
        assert!(why(der(4, &[&[0; 3], &good[3..]])).contains("does not belong"));
        assert!(why(der(4, &[&[0xff; 3], &good[3..]])).contains("out of range"));
        assert!(why(der(4, &[&good[1..]])).contains("length"));
        assert!(why(both(&KEM_SEED, &flipped(&good, good.len() - 1))).contains("seed"));
        assert!(why(both(&flipped(&KEM_SEED, 0), &good)).contains("seed"));
        assert!(why(KEM_SEED[1..].to_vec()).contains("none of"));

        let unreduced = [&[0xff; 3], &good[public_at + 3..hash_at]].concat();
        let hash = digest::digest(&digest::SHA3_256, &unreduced);
        let stored = der(4, &[&good[..public_at], &unreduced, hash.as_ref(), &KEM_SEED[32..]]);
        assert!(why(stored).contains("out of range"));
    }
}

#[test]
fn the_three_forms_of_an_ml_dsa_key_are_one_key_and_a_known_seed_is_kept() {
    for (name, expanded) in expanded_ml_dsa_keys() {
        let signer = ALGORITHMS.signature(name).unwrap().signer;
        let (seed, alone) = (der(0x80, &[&DSA_SEED]), der(4, &[&expanded]));
        for (given, kept) in
            [(&seed, &seed), (&alone, &alone), (&both(&DSA_SEED, &expanded), &seed)]
        {
            let key = signer.load_private(given).unwrap();
            assert_eq!(key.public_key(), signer.load_private(&seed).unwrap().public_key());
            assert_eq!(*key.private_key(), **kept);
        }
    }
}

#[test]
fn an_inconsistent_ml_dsa_key_is_refused_with_its_reason() {
    for (name, good) in expanded_ml_dsa_keys() {
        let signer = ALGORITHMS.signature(name).unwrap().signer;
        let why = |stored: Vec<u8>| refusal(signer.load_private(&stored));
        let (rho, k, tr, s1, t0) = (0, 32, 64, 128, good.len() - 1);
        for at in [rho, tr, s1, t0] {
            assert!(why(der(4, &[&flipped(&good, at)])).contains("do not belong"), "{name} {at}");
        }
        assert!(why(both(&DSA_SEED, &flipped(&good, k))).contains("seed"));
        assert!(why(der(4, &[&DSA_SEED])).contains("length"));
        assert!(why(der(0x80, &[&good])).contains("length"));
    }
}

#[test]
fn an_ec_private_key_loads_with_or_without_its_curve_and_point_but_not_with_wrong_ones() {
    for name in ["ECDSA-P256", "ECDSA-P384", "ECDSA-P521"] {
        let row = ALGORITHMS.signature(name).unwrap();
        let scalar = [vec![0], vec![9; row.public_key_len / 2 - 1]].concat();
        let load = |scalar: &[u8], rest: &[u8]| {
            let key = row.signer.load_private(&der(0x30, &[&[2, 1, 1], &der(4, &[scalar]), rest]));
            key.map(|key| key.public_key().to_vec())
        };
        let field = |point: &[u8]| der(0xa1, &[&der(3, &[&[0], point])]);
        let point = load(&scalar, &[]).unwrap();
        let compressed = [&[2 | (point[point.len() - 1] & 1)], &point[1..=scalar.len()]].concat();
        let curve = der(0xa0, &[row.parameters]);

        for rest in
            [&curve, &field(&point), &field(&compressed), &[&*curve, &field(&point)].concat()]
        {
            assert_eq!(load(&scalar, rest).unwrap(), point);
        }
        assert_eq!(load(&scalar[1..], &[]).unwrap(), point);

        assert!(refusal(load(&scalar, &flipped(&curve, 5))).contains("another curve"));
        assert!(refusal(load(&scalar, &field(&flipped(&point, 9)))).contains("point"));
        assert!(refusal(load(&scalar, &field(&flipped(&compressed, 0)))).contains("point"));
        assert!(refusal(load(&scalar, &[5, 0])).contains("not an ECPrivateKey"));
        for byte in [0, 0xff] {
            assert!(refusal(load(&vec![byte; scalar.len()], &[])).contains("out of range"));
        }
    }
}

#[test]
fn an_slh_dsa_key_whose_root_or_seeds_were_changed_is_refused() {
    let Signed { row, stored, .. } = signed("SLH-DSA-SHA2-128f");
    for at in [0, 32, 48] {
        assert!(refusal(row.signer.load_private(&flipped(stored, at))).contains("root"));
    }
}

#[test]
fn an_rsa_key_with_a_changed_number_is_refused() {
    let Signed { row, stored, .. } = signed("RSA");
    for at in [100, 600, stored.len() - 1] {
        assert!(refusal(row.signer.load_private(&flipped(stored, at))).contains("do not belong"));
    }
}

#[test]
fn only_a_seed_of_32_bytes_is_imported_as_an_x_wing_key() {
    let row = ALGORITHMS.kem("X-Wing").unwrap();
    let import = row.other_forms[0].import;
    assert!(row.kem.load_private(&import(&[7; 32]).unwrap()).is_ok());
    for bad in wrong_lengths(&[7; 32]) {
        assert!(refusal(import(&bad)).contains("32 bytes"));
    }
}

#[test]
fn a_hybrid_key_without_a_seed_is_the_same_key_and_is_written_under_its_own_oid() {
    let [(_, small), (_, medium), (_, large)] = expanded_ml_kem_keys();
    for (name, expanded, scalar_len, n) in [
        ("MLKEM768-X25519", &medium, 32, 3),
        ("MLKEM768-P256", &medium, 32, 4),
        ("MLKEM1024-P384", &large, 48, 5),
        ("MLKEM768-P384", &medium, 48, 6),
        ("MLKEM1024-P521", &large, 66, 7),
        ("P256-MLKEM512", &small, 32, 8),
    ] {
        let row = ALGORITHMS.kem(name).unwrap();
        let seeded = [&KEM_SEED, &row.kem.generate(&mut StuckRandom(1)).unwrap()[64..]].concat();
        let seedless = [expanded.clone(), vec![1; scalar_len]].concat();
        let key = row.kem.load_private(&seedless).unwrap();
        assert_eq!(key.public_key(), row.kem.public_key(&seeded).unwrap());
        assert_eq!(*key.private_key(), seedless);
        let (ciphertext, secret) = encapsulate(row.kem, key.public_key()).unwrap();
        assert_eq!(*key.decapsulate(&ciphertext).unwrap(), secret);

        assert_eq!(row.private_key_oid(&seeded), row.oid);
        assert!(row.private_key_oid(&seedless).ends_with(&format!(".4226936.3.{n}")));
        let damaged = flipped(&seedless, expanded.len() - 64);
        assert!(refusal(row.kem.load_private(&damaged)).contains("hash"));
    }
}
