//! Round 3 and 90s have known answers, which `cargo xtask vectors` checks. The others have none.

use aws_lc_rs::digest::{Algorithm, SHA3_256, SHA3_512, SHA256, SHA512, digest};
use kemtls_micro::{Kem, study::VARIANTS};
use shake::{ExtendableOutput, Shake256, Update};

const KEY_SEED: [u8; 64] = [1; 64];
const SEED: [u8; 32] = [2; 32];

struct Run {
    public_key: Vec<u8>,
    ciphertext: Vec<u8>,
    secret: [u8; 32],
    /// After the ciphertext's lowest bit was flipped, which decryption does not notice.
    damaged_secret: [u8; 32],
}

fn run(kem: &Kem) -> Run {
    let mut buffer = vec![0; kem.private_key_len()];
    kem.generate_from_seed(&KEY_SEED, &mut buffer).unwrap();
    let key = kem.private_key(&buffer).unwrap();
    let (mut ciphertext, [mut secret, mut received]) =
        (vec![0; kem.ciphertext_len()], [[0; 32]; 2]);
    key.public_key().encapsulate_from_seed(&SEED, &mut ciphertext, &mut secret).unwrap();
    key.decapsulate(&ciphertext, &mut received).unwrap();
    assert_eq!(secret, received);
    let mut damaged = ciphertext.clone();
    damaged[0] ^= 1;
    key.decapsulate(&damaged, &mut received).unwrap();
    let public_key = key.public_key().as_bytes().into();
    Run { public_key, ciphertext, secret, damaged_secret: received }
}

fn levels(name: &str) -> [Run; 3] {
    VARIANTS.iter().find(|variant| variant.name == name).unwrap().levels.each_ref().map(run)
}

fn hash(algorithm: &'static Algorithm, parts: &[&[u8]]) -> Vec<u8> {
    digest(algorithm, &parts.concat()).as_ref().into()
}

#[test]
fn each_variant_derives_its_secrets_with_the_functions_of_its_row() {
    type Kdf = fn(&[&[u8]]) -> Vec<u8>;
    let sha256: Kdf = |parts| hash(&SHA256, parts);
    let shake256: Kdf = |parts| {
        let mut out = vec![0; 32];
        Shake256::default().chain(parts.concat()).finalize_xof_into(&mut out);
        out
    };
    for (name, kdf, h, g) in [
        ("round 3", shake256, &SHA3_256, &SHA3_512),
        ("90s", sha256, &SHA256, &SHA512),
        ("v1", sha256, &SHA3_256, &SHA3_512),
        ("v2", shake256, &SHA256, &SHA512),
    ] {
        for Run { public_key, mut ciphertext, secret, damaged_secret } in levels(name) {
            assert!(public_key.ends_with(&hash(g, &[&KEY_SEED[..32]])[..32]));
            let derived = hash(g, &[&hash(h, &[&SEED]), &hash(h, &[&public_key])]);
            assert_eq!(kdf(&[&derived[..32], &hash(h, &[&ciphertext])]), secret, "{name}");
            ciphertext[0] ^= 1;
            assert_eq!(kdf(&[&KEY_SEED[32..], &hash(h, &[&ciphertext])]), damaged_secret);
        }
    }
}

#[test]
fn v1_and_v2_expand_the_seeds_of_round_3_and_90s_with_the_other_stream() {
    for (variant, same_hashes) in [("v1", "round 3"), ("v2", "90s")] {
        for (a, b) in levels(variant).iter().zip(levels(same_hashes)) {
            assert_ne!(a.public_key[..32], b.public_key[..32]);
        }
    }
}

#[test]
fn cpa_has_round_3_s_keys_and_does_not_re_encrypt() {
    for (cpa, round_3) in levels("CPA").iter().zip(levels("round 3")) {
        assert_eq!(cpa.public_key, round_3.public_key);
        assert_eq!(cpa.damaged_secret, cpa.secret);
    }
}
