use aws_lc_rs::{aead, digest, hmac};
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::{CryptoError::BadTag, Hash, Random, TAG_LEN};

use crate::kit::flipped;

const NONCE: [u8; 12] = [3; 12];

fn random(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    SystemRandom.fill(&mut bytes).unwrap();
    bytes
}

fn hashes() -> [(&'static dyn Hash, hmac::Algorithm); 4] {
    let hash = |suite: usize| ALGORITHMS.cipher_suites[suite].hash;
    [
        (ALGORITHMS.sha256, hmac::HMAC_SHA256),
        (hash(0), hmac::HMAC_SHA256),
        (hash(1), hmac::HMAC_SHA384),
        (hash(2), hmac::HMAC_SHA256),
    ]
}

#[test]
fn hashes_and_hmacs_equal_aws_lc_at_every_length_and_split() {
    let data = random(400);
    for (hash, reference) in hashes() {
        let key = hash.hmac_key(&data[..32]);
        for len in 0..=data.len() {
            let digest = digest::digest(reference.digest_algorithm(), &data[..len]);
            let tag = hmac::sign(&hmac::Key::new(reference, &data[..32]), &data[..len]);
            assert_eq!(hash.output_len(), digest.as_ref().len());
            let rest = hmac::sign(&hmac::Key::new(reference, &data[..32]), &data[len..]);
            let [first, second] = key.sign_two(&[&data[..len]], &[&data[len..]]);
            assert_eq!([&*first, &*second], [tag.as_ref(), rest.as_ref()]);
            for split in 0..=len {
                let parts = [&data[..split], &data[split..len]];
                assert_eq!(*hash.hash(&parts), *digest.as_ref());
                assert_eq!(*key.sign(&parts), *tag.as_ref());
            }
        }
    }
}

#[test]
fn hmac_keys_of_every_length_equal_aws_lc() {
    for (hash, reference) in hashes() {
        for key in (0..300).map(random) {
            let expected = hmac::sign(&hmac::Key::new(reference, &key), b"text");
            assert_eq!(*hash.hmac_key(&key).sign(&[b"text"]), *expected.as_ref());
        }
    }
}

#[test]
fn a_running_hash_goes_on_after_it_is_read() {
    for (hash, reference) in hashes() {
        let mut ours = hash.start();
        let mut theirs = digest::Context::new(reference.digest_algorithm());
        for piece in (0..300).map(random) {
            ours.update(&piece);
            theirs.update(&piece);
            assert_eq!(*ours.current(), *theirs.clone().finish().as_ref());
        }
    }
}

#[test]
fn both_ways_to_seal_give_the_suites_cipher_and_open_again() {
    let ciphers = [&aead::AES_128_GCM, &aead::AES_256_GCM, &aead::CHACHA20_POLY1305];
    for (suite, cipher) in ALGORITHMS.cipher_suites.iter().zip(ciphers) {
        let secret = random(suite.aead.key_len());
        let key = suite.aead.key(&secret).unwrap();
        let reference = aead::LessSafeKey::new(aead::UnboundKey::new(cipher, &secret).unwrap());
        for plaintext in (0..300).chain([16383, 16384]).map(random) {
            let inner = [&plaintext[..], &[23]].concat();
            let mut expected = inner.clone();
            let aad = aead::Aad::from(b"aad");
            reference.seal_in_place_append_tag((&NONCE).into(), aad, &mut expected).unwrap();

            let mut in_place = [&inner[..], &[0; TAG_LEN]].concat();
            key.seal(&NONCE, b"aad", &mut in_place).unwrap();
            let mut apart = vec![0; expected.len()];
            key.seal_from(&NONCE, b"aad", &plaintext, 23, &mut apart).unwrap();
            assert!(in_place == expected && apart == expected, "{suite}");

            key.open(&NONCE, b"aad", &mut apart).unwrap();
            assert_eq!(apart[..inner.len()], inner);
        }
    }
}

#[test]
fn any_change_to_a_record_its_nonce_or_its_header_is_a_bad_tag() {
    for suite in ALGORITHMS.cipher_suites.iter() {
        let key = suite.aead.key(&random(suite.aead.key_len())).unwrap();
        let mut sealed = random(40);
        key.seal(&NONCE, b"aad", &mut sealed).unwrap();
        for at in 0..sealed.len() {
            assert_eq!(key.open(&NONCE, b"aad", &mut flipped(&sealed, at)), Err(BadTag));
            assert_eq!(key.open(&NONCE, b"aad", &mut sealed[..at].to_vec()), Err(BadTag));
        }
        assert_eq!(key.open(&[4; 12], b"aad", &mut sealed.clone()), Err(BadTag));
        assert_eq!(key.open(&NONCE, b"other", &mut sealed), Err(BadTag));
    }
}

#[test]
fn keys_and_buffers_of_the_wrong_length_are_errors() {
    for suite in ALGORITHMS.cipher_suites.iter() {
        assert!(suite.aead.key(&[0; 24]).is_err());
        let key = suite.aead.key(&random(suite.aead.key_len())).unwrap();
        assert!(key.seal(&NONCE, &[], &mut [0; TAG_LEN - 1]).is_err());
        for len in [0, 4 + TAG_LEN, 6 + TAG_LEN] {
            assert!(key.seal_from(&NONCE, &[], b"text", 23, &mut vec![0; len]).is_err());
        }
    }
}
