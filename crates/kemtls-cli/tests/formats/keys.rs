//! A private key of each algorithm, with something that was sent to it or signed by it.

use std::fs;

use kemtls::{ALGORITHMS, algorithms::KeyRef};
use kemtls_pki::PrivateKey;
use kemtls_util::text::hex;

use crate::samples::sample;

/// Larger ciphertexts and signatures were not kept.
const LARGEST: usize = 10_000;

fn index() -> String {
    fs::read_to_string(sample("keys/index.txt")).unwrap()
}

#[test]
fn each_key_is_the_same_key_is_written_the_same_and_opens_what_was_stored_for_it() {
    for line in index().lines() {
        let [name, fingerprint, secret @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        let read = |ending| fs::read(sample(&format!("keys/{name}.{ending}"))).unwrap();
        let key = PrivateKey::from_bytes(&read("key")).unwrap();
        assert_eq!(key.algorithm().info().name, *name);
        assert_eq!(hex(key.public_key().fingerprint()), *fingerprint, "{name}");
        // A CA derives the key of its challenges from this text.
        assert!(*key.to_pem() == read("key"), "{name}");
        match key.as_key_ref() {
            KeyRef::Kem(row, key) if row.kem.sizes().ciphertext <= LARGEST => {
                let found = key.decapsulate(&read("ciphertext")).unwrap();
                assert_eq!([hex(&*found)], secret, "{name}");
            }
            KeyRef::Signing(row, key) if row.signature_len <= LARGEST => {
                let verifier = row.schemes[0].verifier;
                verifier.verify(key.public_key(), b"kemtls", &read("signature")).expect(name);
            }
            _ => {}
        }
    }
}

#[test]
fn every_algorithm_has_a_sample() {
    let index = index();
    for algorithm in ALGORITHMS.key_algorithms() {
        let start = format!("{algorithm} ");
        assert!(index.lines().any(|line| line.starts_with(&start)), "add one of {algorithm}");
    }
}
