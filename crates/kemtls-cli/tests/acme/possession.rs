//! No KEM key is certified without one of the three methods.

use aws_lc_rs::hmac;
use kemtls::{ALGORITHMS, Identity};
use kemtls_ca::{Binding, Challenge, Csr};
use kemtls_pki::PrivateKey;
use serde_json::json;

use crate::kit::{
    OPEN, World,
    user::{base64, bytes, new_key, summary, text},
};

const NAMES: &[&str] = &["a.test"];

#[test]
fn an_answer_holds_once_for_its_account_order_key_and_ciphertext() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (user, key, victim) = (server.api.user(), new_key("ML-KEM-768"), new_key("ML-KEM-768"));
    let (order, pending) = (user.ready_order(&world, NAMES), user.order(NAMES));
    let ask = |at: &crate::kit::user::Order, key: &PrivateKey| {
        user.post(
            text(&at.object["kemtlsPossession"]),
            json!({"publicKey": base64(key.public_key().spki())}),
        )
    };
    let ciphertext = |key| bytes(&ask(&order, key).expect(200)["ciphertext"]);
    let answer = |key, ciphertext: &[u8], account: &str, order: &str| {
        Challenge::answer(key, ciphertext, Binding::new(account.as_bytes(), order.as_bytes()))
            .unwrap()
            .to_vec()
    };
    let finalize = |key, answer: &[u8]| {
        let csr = base64(Csr::new(NAMES, key).unwrap().der());
        user.post(
            text(&order.object["finalize"]),
            json!({"csr": csr, "kemtlsPossession": base64(answer)}),
        )
    };
    let (own, url) = (user.thumbprint(), &order.url);
    ask(&pending, &key).problem(403, "orderNotReady", "pending");
    ask(&order, &new_key("Ed25519")).problem(400, "badPublicKey", "KEM");
    // Reading a file's other forms would try the CA's passphrase on a stranger's encrypted key.
    let as_a_file = json!({"publicKey": base64(&*key.to_pem())});
    user.post(text(&order.object["kemtlsPossession"]), as_a_file).problem(
        400,
        "badPublicKey",
        "public key",
    );
    user.finalize(&order, Csr::new(NAMES, &key).unwrap().der()).problem(400, "badCSR", "unsigned");
    finalize(&key, &[]).problem(400, "badCSR", "unsigned");

    let wrong = |key, answer: Vec<u8>| {
        drop(finalize(key, &answer).problem(400, "badCSR", "answer is wrong"))
    };
    wrong(&victim, answer(&key, &ciphertext(&victim), &own, url));
    wrong(&victim, answer(&key, &ciphertext(&key), &own, url));
    // What the key's true holder would answer, were the challenge passed on to it.
    wrong(&victim, answer(&victim, &ciphertext(&victim), &server.api.stranger().thumbprint(), url));
    wrong(&key, answer(&key, &ciphertext(&key), &own, &pending.url));
    wrong(&key, answer(&key, &[ciphertext(&key), ciphertext(&key)][0], &own, url));
    let spent = answer(&key, &ciphertext(&key), &own, url);
    wrong(&key, Vec::new());
    finalize(&key, &spent).problem(400, "badCSR", "fresh");

    let chain =
        user.download(finalize(&key, &documented_answer(&key, &ciphertext(&key), &own, url)));
    assert_eq!(summary(&chain).key_fingerprint, key.public_key().fingerprint());
}

/// As docs/requests.md has it, for ML-KEM-768, from nothing but HMAC.
fn documented_answer(key: &PrivateKey, ciphertext: &[u8], account: &str, order: &str) -> Vec<u8> {
    let mac = |key: &[u8], parts: &[&[u8]]| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), &parts.concat()).as_ref().to_vec()
    };
    let suite = b"HPKE-v1HPKE\x00\x41\x00\x01\xff\xff";
    let extract = |salt: &[u8], label: &[u8], input: &[u8]| mac(salt, &[suite, label, input]);
    let expand =
        |key: &[u8], label: &[u8], info: &[u8]| mac(key, &[&[0, 32], suite, label, info, &[1]]);
    let shared = key.decapsulation_key().unwrap().decapsulate(ciphertext).unwrap();
    let context =
        [vec![0], extract(b"", b"psk_id_hash", b""), extract(b"", b"info_hash", b"tls13 auth-kem")]
            .concat();
    let exporter = expand(&extract(&shared, b"secret", b""), b"exp", &context);
    let public = key.public_key();
    let parts = [account.as_bytes(), order.as_bytes(), public.key(), ciphertext];
    let message = parts.map(|part| [&(part.len() as u64).to_le_bytes(), part].concat()).concat();
    mac(&expand(&exporter, b"sec", b"acme possession"), &[&message])
}

#[test]
fn a_proof_must_be_whole_and_have_parameters_from_the_list() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} --allow-parties 256"));
    let user = server.api.user();
    let generate = |parties| {
        Csr::generate(NAMES, ALGORITHMS.key_algorithm("ML-KEM-512").unwrap(), parties).unwrap()
    };
    let (order, (key, csr)) = (user.ready_order(&world, NAMES), generate(256));
    user.finalize(&order, generate(32).1.der()).problem(400, "badCSR", "32");
    let mut changed = csr.der().to_vec();
    changed[csr.der().len() / 2] ^= 1;
    user.finalize(&order, &changed).problem(400, "badCSR", "proof");
    Identity::new(user.download(user.finalize(&order, csr.der())), key).unwrap();
}

#[test]
fn a_statement_needs_an_unrevoked_signer_from_this_ca() {
    let world = World::new();
    let server = world.serve(OPEN);
    let user = server.api.user();
    let (signing, key) = (new_key("ECDSA-P256"), new_key("P256-HQC-1"));
    let signer = Identity::new(user.certificate(&world, NAMES, &signing), signing).unwrap();
    let by = |signer: &Identity| {
        user.finalize(
            &user.ready_order(&world, NAMES),
            Csr::with_statement(NAMES, &key.public_key(), signer).unwrap().der(),
        )
    };
    assert_eq!(summary(&user.download(by(&signer))).key_algorithm, "P256-HQC-1");
    world.ok("ca init other --alg ECDSA-P256");
    world.ok("ca issue other --alg ECDSA-P256 --name a.test --out stranger");
    by(&world.identity("stranger")).problem(400, "badCSR", "signer");
    user.revoke(signer.chain(), 0).expect(200);
    by(&signer).problem(400, "badCSR", "revoked");
}
