//! Private keys under a passphrase.

use std::{io, path::Path, sync::Mutex};

use kemtls_pki::{Error, ErrorKind, LoadOptions, PrivateKey, PublicKey};

use crate::kit::*;

const PASSPHRASE: &[u8] = "grüße 1".as_bytes();
const SUPPORTED: [&str; 6] =
    ["aes256", "long-salt", "aes128-sha1", "aes192-sha512", "des3", "scrypt"];

fn load(name: &str, passphrase: &[u8]) -> Result<PrivateKey, Error> {
    let options = LoadOptions::default().passphrase(passphrase);
    PrivateKey::load_with(from_openssl(&format!("{name}.key")), options)
}

#[test]
fn each_encryption_that_openssl_writes_opens_with_its_passphrase_alone() {
    let public = PublicKey::load(from_openssl("key.pub")).unwrap();
    for name in SUPPORTED {
        assert_eq!(load(name, PASSPHRASE).expect(name).public_key(), public);
        for wrong in [&b""[..], b"gr\xfc\xdfe 1"] {
            assert!(matches!(load(name, wrong).unwrap_err().kind(), ErrorKind::WrongPassphrase));
        }
    }
    assert_eq!(load("pkcs12", PASSPHRASE).unwrap().public_key(), public);
    let error = PrivateKey::load(from_openssl("aes256.key")).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Encrypted));
}

#[test]
fn our_encryption_is_openssls_with_more_rounds_and_never_the_same_twice() {
    let key = load("aes256", PASSPHRASE).unwrap();
    let [first, second] = [(); 2].map(|()| key.to_encrypted_pem(PASSPHRASE).unwrap());
    let opened = PrivateKey::from_bytes_with(&first, LoadOptions::default().passphrase(PASSPHRASE));
    assert_eq!(opened.unwrap().public_key(), key.public_key());
    assert!(matches!(PrivateKey::from_bytes(&first).unwrap_err().kind(), ErrorKind::Encrypted));
    assert_says(key.to_encrypted_pem(b"").err().unwrap(), "empty passphrase");

    // The OIDs and the hash, the rounds, and the salt and the IV.
    let parameters = |pem: &[u8]| {
        let scheme = fields(&fields(&unpem(pem))[0]);
        let [kdf, cipher] = [0, 1].map(|at| fields(&fields(&scheme[1])[at]));
        let cost = fields(&kdf[1]);
        let names = [&scheme[0], &kdf[0], &cost[2], &cipher[0]].map(Vec::clone);
        (names, cost[1].clone(), [cost[0].clone(), cipher[1].clone()])
    };
    let theirs = parameters(&std::fs::read(from_openssl("aes256.key")).unwrap());
    let [first, second] = [first, second].map(|pem| parameters(&pem));
    assert_eq!((first.0, first.1), (theirs.0, der(2, &[&600_000u32.to_be_bytes()[1..]])));
    assert!(first.2[0] != second.2[0] && first.2[1] != second.2[1]);
}

#[test]
fn another_encryption_is_named_with_the_command_that_converts_it() {
    let headers = "KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n";
    let legacy = pem("RSA PRIVATE KEY", &[0; 48]).replacen("KEY-----\n", headers, 1);
    for (error, words) in [
        (load("rc4", PASSPHRASE), "RC4"),
        (load("camellia", PASSPHRASE), "Camellia"),
        (PrivateKey::from_bytes(legacy.as_bytes()), "traditional PEM"),
    ] {
        assert_says(error.as_ref().unwrap_err(), words);
        assert_says(error.unwrap_err(), "openssl pkcs8 -topk8");
    }
}

#[test]
fn the_passphrase_is_asked_for_only_where_it_is_needed() {
    let asked = Mutex::new(Vec::new());
    let ask = |file: Option<&Path>| {
        asked.lock().unwrap().push(file.unwrap().to_owned());
        Err(io::Error::other("nobody is there"))
    };
    let load = |name| {
        PublicKey::load_with(from_openssl(name), LoadOptions::default().ask_passphrase(&ask))
    };
    load("key.pub").unwrap();
    load("camellia.key").unwrap_err();
    assert_says(load("des3.key").unwrap_err(), "nobody is there");
    assert_eq!(*asked.lock().unwrap(), [from_openssl("des3.key")]);
}

#[test]
fn a_file_cannot_demand_endless_work() {
    let refusal = |function: &str, numbers: &[&[u8]]| {
        let numbers: Vec<u8> = numbers.iter().flat_map(|number| der(2, &[number])).collect();
        let kdf = sequence(&[&oid(function), &sequence(&[&der(4, &[b"salt"]), &numbers])]);
        let cipher = sequence(&[&oid("2.16.840.1.101.3.4.1.42"), &der(4, &[&[0; 16]])]);
        let scheme = sequence(&[&oid("1.2.840.113549.1.5.13"), &sequence(&[&kdf, &cipher])]);
        let file = sequence(&[&scheme, &der(4, &[&[0; 64]])]);
        PrivateKey::from_bytes_with(&file, LoadOptions::default().passphrase(b"x")).unwrap_err()
    };
    let (pbkdf2, scrypt) = ("1.2.840.113549.1.5.12", "1.3.6.1.4.1.11591.4.11");
    assert_says(
        refusal(pbkdf2, &[&[0, 0x98, 0x96, 0x81]]),
        "10000001 rounds of its key derivation",
    );
    assert_says(refusal(scrypt, &[&[0x40, 0, 0], &[8], &[1]]), "N=4194304");
    assert_says(
        refusal(scrypt, &[&[0x40, 0, 0, 0, 0, 0, 0, 0], &[8], &[1]]),
        "the limit is 256 MiB",
    );
    assert_says(refusal(scrypt, &[&[2], &[4, 1], &[2]]), "r=1024");
    assert_says(refusal(scrypt, &[&[2], &[1], &[17]]), "p=17");
    assert_says(refusal(pbkdf2, &[&[0]]), "damaged");
    assert_says(refusal(pbkdf2, &[&[1, 0, 0, 0, 1]]), "damaged");
    assert_says(refusal(scrypt, &[&[2], &[0x7f; 9], &[1]]), "damaged");
    for [n, r, p] in [[3, 1, 1], [0, 1, 1], [2, 0, 1], [2, 1, 0]] {
        assert_says(refusal(scrypt, &[&[n], &[r], &[p]]), "damaged");
    }
}

#[test]
fn an_iv_of_the_wrong_length_is_refused_as_damage() {
    let parts = fields(&unpem(&std::fs::read(from_openssl("des3.key")).unwrap()));
    let scheme = fields(&parts[0]);
    let [kdf, cipher] = fields(&scheme[1]).try_into().unwrap();
    for len in [0, 7, 9] {
        let cipher = sequence(&[&fields(&cipher)[0], &der(4, &[&vec![0; len]])]);
        let file = sequence(&[&sequence(&[&scheme[0], &sequence(&[&kdf, &cipher])]), &parts[1]]);
        let options = LoadOptions::default().passphrase(PASSPHRASE);
        let error = PrivateKey::from_bytes_with(&file, options).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Malformed(_)), "{error}");
    }
}

#[test]
fn no_changed_byte_of_an_encrypted_key_causes_a_panic() {
    let der = unpem(&std::fs::read(from_openssl("des3.key")).unwrap());
    let options = LoadOptions::default().passphrase(PASSPHRASE);
    let loads = |at: usize| {
        let mut changed = der.clone();
        changed[at] ^= 0x04;
        PrivateKey::from_bytes_with(&changed, options).is_ok()
    };
    // CBC has no tag, so a change that lands in the seed alone gives another key.
    assert!((0..der.len()).filter(|&at| loads(at)).count() <= 32);
}
