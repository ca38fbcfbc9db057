use aws_lc_rs::kem::{self as aws, DecapsulationKey, EncapsulationKey};
use getrandom::SysRng;
use kemtls_micro::{Error, Kem, ML_KEM_512, ML_KEM_768, ML_KEM_1024};

use crate::{Dead, assert_says};

const LEVELS: [Kem; 3] = [ML_KEM_512, ML_KEM_768, ML_KEM_1024];

fn new_key(kem: &Kem, number: u8) -> Vec<u8> {
    let mut buffer = vec![0; kem.private_key_len()];
    kem.generate_from_seed(&[number; 64], &mut buffer).unwrap();
    buffer
}

#[test]
fn aws_lc_agrees_in_both_directions_and_on_damaged_ciphertexts() {
    for (kem, theirs) in LEVELS.iter().zip([&aws::ML_KEM_512, &aws::ML_KEM_768, &aws::ML_KEM_1024])
    {
        for number in 0..200 {
            let bytes = new_key(kem, number);
            let (key, mut secret) = (kem.private_key(&bytes).unwrap(), [0; 32]);
            let sender = EncapsulationKey::new(theirs, key.public_key().as_bytes()).unwrap();
            let (ciphertext, sent) = sender.encapsulate().unwrap();
            key.decapsulate(ciphertext.as_ref(), &mut secret).unwrap();
            assert_eq!(secret, sent.as_ref());

            let receiver = DecapsulationKey::new(theirs, &bytes).unwrap();
            let mut ciphertext = vec![0; kem.ciphertext_len()];
            key.public_key().encapsulate(&mut SysRng, &mut ciphertext, &mut secret).unwrap();
            assert_eq!(secret, receiver.decapsulate(ciphertext[..].into()).unwrap().as_ref());

            // From the first byte to the last, and at last the largest and smallest coefficients.
            match number {
                0..198 => ciphertext[usize::from(number) * (kem.ciphertext_len() - 1) / 197] ^= 1,
                198 => ciphertext.fill(0xFF),
                _ => ciphertext.fill(0),
            }
            let mut rejection = [0; 32];
            key.decapsulate(&ciphertext, &mut rejection).unwrap();
            assert_eq!(rejection, receiver.decapsulate(ciphertext[..].into()).unwrap().as_ref());
            assert_ne!(rejection, secret);
        }
    }
}

#[test]
fn a_public_key_is_refused_for_any_coefficient_from_q_on() {
    for kem in &LEVELS {
        for (at, value) in (0..kem.level()).flat_map(|at| [3328, 3329, 4095].map(|x| (at, x))) {
            let mut key = vec![0; kem.public_key_len()];
            key[at / 2 * 3..][..3].copy_from_slice(&u32::to_le_bytes(value << (at % 2 * 12))[..3]);
            let expected = (value >= 3329).then_some(Error::InvalidPublicKey);
            assert_eq!(kem.public_key(&key).err(), expected);
        }
    }
}

#[test]
fn a_private_key_is_refused_if_its_hash_or_its_public_key_was_changed() {
    for kem in &LEVELS {
        for from_end in [33, 64, 65] {
            let mut key = new_key(kem, 1);
            key[kem.private_key_len() - from_end] ^= 1;
            assert_eq!(kem.private_key(&key).err(), Some(Error::InvalidPrivateKey));
        }
    }
}

#[test]
fn a_wrong_length_is_named_with_the_right_one() {
    let bytes = new_key(&ML_KEM_512, 1);
    let (key, secret) = (ML_KEM_512.private_key(&bytes).unwrap(), &mut [0; 32]);
    assert_says(ML_KEM_768.private_key(&bytes), "private key has 1632 bytes, and must have 2400");
    assert_says(ML_KEM_512.public_key(&[]), "public key has 0 bytes, and must have 800");
    assert_says(ML_KEM_512.generate(&mut SysRng, &mut [0; 1633]), "1633 bytes, and must have 1632");
    assert_says(key.decapsulate(&[0; 769], secret), "ciphertext has 769 bytes, and must have 768");
    assert_says(key.public_key().encapsulate(&mut SysRng, &mut [0; 767], secret), "has 767 bytes");
}

#[test]
fn nothing_is_made_without_randomness() {
    let (mut buffer, mut ciphertext, mut secret) = ([0; 1632], [0; 768], [0; 32]);
    assert_eq!(ML_KEM_512.generate(&mut Dead, &mut buffer).err(), Some(Error::NoRandomness));
    let key = ML_KEM_512.generate(&mut SysRng, &mut buffer).unwrap();
    assert_ne!(
        key.as_bytes(),
        ML_KEM_512.generate(&mut SysRng, &mut [0; 1632]).unwrap().as_bytes()
    );
    let sent = key.public_key().encapsulate(&mut Dead, &mut ciphertext, &mut secret);
    assert_eq!((sent, ciphertext), (Err(Error::NoRandomness), [0; 768]));
}

#[test]
fn a_private_key_is_not_printed() {
    let bytes = new_key(&ML_KEM_512, 1);
    let printed = format!("{:?}", ML_KEM_512.private_key(&bytes).unwrap());
    assert_eq!(printed, "PrivateKey { kem: Kem { level: 512, .. }, .. }");
}
