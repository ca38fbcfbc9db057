//! Possession shown by opening a ciphertext.

use std::{thread, time::Duration};

use kemtls_ca::*;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::*;

use crate::kit::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

fn binding() -> Binding<'static> {
    Binding::new(b"account", b"order")
}

/// A new key's request, its challenge and the right answer.
fn exchange(ca: &Ca, kem: &str, lifetime: Duration) -> (PrivateKey, Csr, Challenge, [u8; 32]) {
    let key = key(kem);
    let csr = Csr::new(&[HOST], &key).unwrap();
    let challenge = ca.challenge(csr.public_key(), binding(), lifetime).unwrap();
    let answer = Challenge::answer(&key, challenge.ciphertext(), binding()).unwrap();
    (key, csr, challenge, answer)
}

#[test]
fn any_copy_of_the_ca_accepts_the_answer_for_any_kem() {
    let (folder, ca) = saved_ca();
    let copy = Ca::open(&folder).unwrap();
    for kem in ["X25519", "MLKEM768-X25519", "P256-HQC-1", "P256-BIKE-L1"] {
        let (key, csr, challenge, answer) = exchange(&ca, kem, HOUR);
        let stored = Challenge::from_der(challenge.der()).unwrap();
        let accepted = copy.accept_answer(&csr, &stored, binding(), &answer).unwrap();
        Identity::new(copy.sign(&accepted, &Terms::default()).unwrap().chain, key).unwrap();
    }
}

#[test]
fn an_answer_is_good_for_nothing_else() {
    let ca = ca("Ed25519");
    let (key, csr, challenge, answer) = exchange(&ca, "ML-KEM-512", HOUR);
    let (stranger, other_csr, other_challenge, other_answer) = exchange(&ca, "ML-KEM-512", HOUR);
    let answer_of = |key, binding| Challenge::answer(key, challenge.ciphertext(), binding).unwrap();
    let mut attempts = vec![
        ca.accept_answer(&csr, &challenge, binding(), &answer_of(&stranger, binding())),
        ca.accept_answer(&csr, &challenge, binding(), &answer[..31]),
        ca.accept_answer(&csr, &challenge, binding(), &[]),
        // An honest exchange for one's own key, shown for another's.
        ca.accept_answer(&csr, &other_challenge, binding(), &other_answer),
        ca.accept_answer(&other_csr, &challenge, binding(), &answer),
        self::ca("Ed25519").accept_answer(&csr, &challenge, binding(), &answer),
    ];
    for (account, order) in [("mallory", "order"), ("account", "other"), ("accounto", "rder")] {
        let other = Binding::new(account.as_bytes(), order.as_bytes());
        attempts.push(ca.accept_answer(&csr, &challenge, other, &answer));
        // The true holder's answer, got by passing the challenge on.
        attempts.push(ca.accept_answer(&csr, &challenge, binding(), &answer_of(&key, other)));
    }
    for attempt in attempts {
        assert_says(attempt.unwrap_err(), "the answer is wrong");
    }
    ca.accept_answer(&csr, &challenge, binding(), &answer).unwrap();
}

#[test]
fn a_challenge_cannot_be_changed_and_expires() {
    let ca = ca("Ed25519");
    let (_, csr, challenge, answer) = exchange(&ca, "X25519", HOUR);
    for at in 0..challenge.der().len() {
        let mut changed = challenge.der().to_vec();
        changed[at] ^= 0x01;
        let accepted = Challenge::from_der(&changed)
            .and_then(|changed| ca.accept_answer(&csr, &changed, binding(), &answer));
        accepted.expect_err(&format!("byte {at}"));
    }
    assert_says(Challenge::from_der(&[0x30, 3, 2, 1, 2]).unwrap_err(), "upgrade kemtls");

    let (_, csr, challenge, answer) = exchange(&ca, "X25519", Duration::ZERO);
    thread::sleep(Duration::from_millis(2));
    assert_says(ca.accept_answer(&csr, &challenge, binding(), &answer).unwrap_err(), "expired");
}

#[test]
fn the_answer_is_an_hmac_under_hpkes_exporter_with_a_context_of_its_own() {
    let (key, csr, challenge, answer) = exchange(&ca("Ed25519"), "ML-KEM-768", HOUR);
    let secret = key.decapsulation_key().unwrap().decapsulate(challenge.ciphertext()).unwrap();
    let hmac = |key: &[u8], parts: &[&[u8]]| ALGORITHMS.sha256.hmac_key(key).sign(parts).to_vec();
    let suite = b"HPKE-v1HPKE\x00\x41\x00\x01\xff\xff";
    let hashes =
        [hmac(b"", &[suite, b"psk_id_hash"]), hmac(b"", &[suite, b"info_hashtls13 auth-kem"])];
    let secret = hmac(&secret, &[suite, b"secret"]);
    let exporter = hmac(&secret, &[&[0, 32], suite, b"exp\0", &hashes.concat(), &[1]]);
    let exported = hmac(&exporter, &[&[0, 32], suite, b"secacme possession", &[1]]);
    let framed = [&b"account"[..], b"order", csr.public_key().key(), challenge.ciphertext()]
        .map(|part| [&(part.len() as u64).to_le_bytes(), part].concat());
    assert_eq!(hmac(&exported, &slices(&framed)), answer);
}
