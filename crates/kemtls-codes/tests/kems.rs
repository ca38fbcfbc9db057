//! Both schemes through the public API, on every kernel.

#![cfg(test)]

use kemtls_codes::{Error, Kem, Kernel, PrivateKey};
use sha3::{Digest, Sha3_256, Sha3_384};
use shake::{ExtendableOutput, Shake256, Update, XofReader};

const HQC: [Kem; 3] = [Kem::HQC_1, Kem::HQC_3, Kem::HQC_5];
const BIKE: [Kem; 3] = [Kem::BIKE_L1, Kem::BIKE_L3, Kem::BIKE_L5];

fn all() -> impl Iterator<Item = Kem> {
    HQC.into_iter().chain(BIKE)
}

fn shake(input: &[u8], len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Shake256::default().chain(input).finalize_xof().read(&mut bytes);
    bytes
}

struct Exchange {
    seed: Vec<u8>,
    key: PrivateKey,
    ciphertext: Vec<u8>,
    secret: Vec<u8>,
}

fn exchange(kem: Kem, number: u8) -> Exchange {
    let seed = shake(&[number], kem.seed_len());
    let key = kem.private_key(&seed).unwrap();
    let mut ciphertext = vec![0xFF; kem.ciphertext_len()];
    let public_key = kem.public_key(key.public_key()).unwrap();
    let secret = public_key.encapsulate(&shake(&seed, kem.randomness_len()), &mut ciphertext);
    Exchange { seed, key, ciphertext, secret: secret.unwrap().as_bytes().to_vec() }
}

/// One bit wrong in each part, a spare bit set after the first polynomial, and three with no
/// structure at all.
fn damaged(ciphertext: &[u8], polynomial_len: usize) -> Vec<Vec<u8>> {
    let len = ciphertext.len();
    let flips = [(0, 1), (polynomial_len - 1, 0x80), (polynomial_len, 1), (len - 1, 0x80)];
    let flipped = flips.map(|(at, bit)| {
        let mut bytes = ciphertext.to_vec();
        bytes[at] ^= bit;
        bytes
    });
    flipped.into_iter().chain([vec![0; len], vec![0xFF; len], shake(b"noise", len)]).collect()
}

#[test]
fn every_kernel_makes_the_same_exchange_and_recovers_its_secret() {
    for (kem, number) in all().flat_map(|kem| (0..2).map(move |number| (kem, number))) {
        let expected = exchange(kem, number);
        for kernel in Kernel::available() {
            let Exchange { key, ciphertext, secret, .. } =
                exchange(kem.with_kernel(kernel), number);
            assert_eq!(key.public_key(), expected.key.public_key(), "{kem:?}, {kernel:?}");
            assert_eq!((&ciphertext, &secret), (&expected.ciphertext, &expected.secret));
            assert_eq!(key.decapsulate(&ciphertext).unwrap().as_bytes(), secret);
        }
    }
}

#[test]
fn a_damaged_hqc_ciphertext_gives_the_rejection_secret() {
    for kem in Kernel::available().flat_map(|kernel| HQC.map(|kem| kem.with_kernel(kernel))) {
        let Exchange { seed, key, ciphertext, .. } = exchange(kem, 0);
        let k = kem.randomness_len() - 16;
        let sigma = shake(&[&seed[..], &[k as u8]].concat(), 32 + k).split_off(32);
        let key_hash = Sha3_256::digest([key.public_key(), &[1]].concat());
        for bad in damaged(&ciphertext, kem.public_key_len() - 32) {
            let expected = Sha3_256::digest([&key_hash[..], &sigma, &bad, &[3]].concat());
            assert_eq!(key.decapsulate(&bad).unwrap().as_bytes(), &expected[..], "{kem:?}");
        }
    }
}

#[test]
fn a_damaged_bike_ciphertext_gives_the_rejection_secret() {
    for kem in Kernel::available().flat_map(|kernel| BIKE.map(|kem| kem.with_kernel(kernel))) {
        let Exchange { seed, key, ciphertext, .. } = exchange(kem, 0);
        for bad in damaged(&ciphertext, kem.public_key_len()) {
            let expected = Sha3_384::digest([&seed[32..], &bad].concat());
            assert_eq!(key.decapsulate(&bad).unwrap().as_bytes(), &expected[..32], "{kem:?}");
        }
    }
}

#[test]
fn a_public_key_with_a_spare_bit_is_refused_and_one_with_its_last_bit_is_not() {
    for (kem, bits) in all().zip([17669, 35851, 57637, 12323, 24659, 40973]) {
        let mut key = vec![0; kem.public_key_len()];
        for bit in 0..8 {
            *key.last_mut().unwrap() = 1 << bit;
            let expected = (bit >= bits % 8).then_some(Error::InvalidPublicKey);
            assert_eq!(kem.public_key(&key).err(), expected, "{kem:?}, bit {bit}");
        }
    }
}

#[test]
fn wrong_lengths_are_refused() {
    let wrong = |len: usize| [0, 1, len - 1, len + 1].map(|len| vec![0; len]);
    for kem in all() {
        let Exchange { key, mut ciphertext, .. } = exchange(kem, 0);
        let public_key = kem.public_key(key.public_key()).unwrap();
        for bad in wrong(kem.seed_len()) {
            assert_eq!(kem.private_key(&bad).err(), Some(Error::SeedLength));
        }
        for bad in wrong(kem.public_key_len()) {
            assert_eq!(kem.public_key(&bad).err(), Some(Error::InvalidPublicKey));
        }
        for bad in wrong(kem.randomness_len()) {
            let result = public_key.encapsulate(&bad, &mut ciphertext);
            assert_eq!(result.err(), Some(Error::RandomnessLength));
        }
        for mut bad in wrong(kem.ciphertext_len()) {
            assert_eq!(key.decapsulate(&bad).err(), Some(Error::CiphertextLength));
            let result = public_key.encapsulate(&vec![0; kem.randomness_len()], &mut bad);
            assert_eq!(result.err(), Some(Error::CiphertextLength));
        }
    }
}

#[test]
fn secrets_are_not_printed() {
    let Exchange { key, ciphertext, .. } = exchange(Kem::HQC_1, 0);
    let printed = format!("{key:?} {:?}", key.decapsulate(&ciphertext).unwrap());
    assert_eq!(printed, "PrivateKey(HQC-1, ..) SharedSecret(..)");
}
