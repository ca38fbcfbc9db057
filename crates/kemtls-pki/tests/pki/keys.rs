//! Key files, and joining a key with its chain.

use kemtls_ca::*;
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_pki::*;
use kemtls_traits::KeyAlgorithm;

use crate::kit::*;

fn pkcs8(version: u8, identifier: &[u8], key: &[u8], more: &[u8]) -> Vec<u8> {
    sequence(&[&[2, 1, version], &sequence(&[identifier]), &der(4, &[key]), more])
}

#[test]
fn every_kind_of_key_survives_its_file() {
    // The small SLH-DSA sets take seconds to generate, and are stored as the fast ones are.
    // So it is with the larger McEliece sets.
    let is_slow = |name: &str| ["s", "460896", "6688128"].iter().any(|end| name.ends_with(end));
    for algorithm in ALGORITHMS.key_algorithms().filter(|row| !is_slow(row.info().name)) {
        let key = PrivateKey::generate(algorithm).unwrap();
        let loaded = PrivateKey::from_bytes(&key.to_pem()).unwrap();
        assert_eq!(loaded.algorithm(), algorithm);
        assert_eq!(*loaded.to_pem(), *key.to_pem());
        assert_eq!(loaded.signing_key().is_none(), matches!(algorithm, KeyAlgorithm::Kem(_)));
        let public = PublicKey::from_bytes(key.public_key().to_pem().as_bytes()).unwrap();
        assert_eq!(public, loaded.public_key());
        assert_eq!(public.fingerprint(), *ALGORITHMS.sha256.hash(&[public.spki()]));
    }
}

#[test]
fn a_loaded_key_decapsulates_what_was_sent_to_its_certificate() {
    let identity = ca("Ed25519").issue(&Request::new(&[HOST], algorithm("X-Wing"))).unwrap();
    let public = PublicKey::from_bytes(identity.chain().to_pem().as_bytes()).unwrap();
    let kem = ALGORITHMS.kem("X-Wing").unwrap().kem;
    let mut ciphertext = vec![0; kem.sizes().ciphertext];
    let secret = kem.encapsulate(public.key(), &mut SystemRandom, &mut ciphertext).unwrap();
    let key = PrivateKey::from_bytes(&identity.key().to_pem()).unwrap();
    assert_eq!(*key.decapsulation_key().unwrap().decapsulate(&ciphertext).unwrap(), *secret);
}

#[test]
fn lattice_keys_are_written_as_seeds() {
    assert_eq!(unpem(&key("ML-KEM-768").to_pem()).len(), 22 + 64);
    assert_eq!(unpem(&key("ML-DSA-65").to_pem()).len(), 22 + 32);
}

#[test]
fn sec1_and_pkcs1_keys_load() {
    let scalar = [&[2, 1, 1][..], &der(4, &[&[7; 32]])].concat();
    let curve = oid("1.2.840.10045.3.1.7");
    let sec1 = pem("EC PRIVATE KEY", &sequence(&[&scalar, &der(0xa0, &[&curve])]));
    let from_sec1 = PrivateKey::from_bytes((pem("EC PARAMETERS", &curve) + &sec1).as_bytes());
    let identifier = [oid("1.2.840.10045.2.1"), curve].concat();
    let from_pkcs8 = PrivateKey::from_bytes(&pkcs8(0, &identifier, &sequence(&[&scalar]), &[]));
    assert_eq!(from_sec1.unwrap().public_key(), from_pkcs8.unwrap().public_key());
    assert_says(PrivateKey::from_bytes(&sequence(&[&scalar])).unwrap_err(), "names its curve");

    let rsa = key("RSA");
    let pkcs1 = pem("RSA PRIVATE KEY", &rsa.signing_key().unwrap().private_key());
    assert_eq!(PrivateKey::from_bytes(pkcs1.as_bytes()).unwrap().public_key(), rsa.public_key());
}

#[test]
fn a_version_2_key_must_agree_with_the_public_key_beside_it() {
    let (own, other) = (key("Ed25519"), key("Ed25519"));
    let with = |public: PublicKey| {
        let more = [der(0xa0, &[]), der(0x81, &[&[0], public.key()])].concat();
        let stored = own.signing_key().unwrap().private_key();
        PrivateKey::from_bytes(&pkcs8(1, &oid("1.3.101.112"), &stored, &more))
    };
    assert_eq!(with(own.public_key()).unwrap().public_key(), own.public_key());
    assert_says(with(other.public_key()).unwrap_err(), "another key's");
}

#[test]
fn a_key_under_its_second_oid_keeps_its_certified_bytes() {
    let x_wing = oid("1.3.6.1.4.1.62253.25722");
    let key = PrivateKey::from_bytes(&pkcs8(0, &x_wing, &[9; 32], &[])).unwrap();
    let mut path = Path::new();
    path.leaf.spki = sequence(&[&sequence(&[&x_wing]), &der(3, &[&[0], key.public_key().key()])]);
    let identity = Identity::new(Chain::from_der(&slices(&path.chain())), key.clone()).unwrap();
    assert_eq!(identity.public_key().algorithm(), algorithm("MLKEM768-X25519"));
    assert_eq!(identity.public_key().spki(), path.leaf.spki);
    assert_eq!(path.verify().unwrap().public_key().spki(), path.leaf.spki);
    assert_ne!(identity.public_key().fingerprint(), key.public_key().fingerprint());
}

#[test]
fn an_unknown_algorithm_is_named_by_its_oid() {
    let load = |id| PrivateKey::from_bytes(&pkcs8(0, &oid(id), &[0; 32], &[])).unwrap_err();
    assert_says(load("1.2.3.4"), "unsupported algorithm 1.2.3.4");
    assert_says(load("1.3.6.1.4.1.2.267.7.6.5"), "pre-standard Dilithium");
    assert_says(load("2.16.840.1.101.3.4.4.2"), "ML-KEM-768: the private key is not valid");
}

#[test]
fn two_different_keys_in_one_file_are_refused() {
    let (one, two) = (key("X25519").to_pem(), key("X25519").to_pem());
    assert_says(PrivateKey::from_bytes(&[&*one, &two].concat()).unwrap_err(), "found several");
    PrivateKey::from_bytes(&[&*one, &one].concat()).unwrap();
}

#[test]
fn a_key_that_is_not_the_certified_one_is_refused_with_both_algorithms() {
    let folder = tempfile::tempdir().unwrap();
    let [chain, key_file] = ["server.pem", "server.key"].map(|name| folder.path().join(name));
    let issued = ca("Ed25519").issue(&Request::new(&[HOST], algorithm("P256-MLKEM512"))).unwrap();
    std::fs::write(&chain, issued.chain().to_pem()).unwrap();
    std::fs::write(&key_file, &*key("ML-KEM-768").to_pem()).unwrap();
    let expected = format!(
        "{} does not belong to {}\n  \
         the certificate holds a P256-MLKEM512 key, the key file an ML-KEM-768 key",
        key_file.display(),
        chain.display()
    );
    assert_eq!(Identity::load(&chain, &key_file).unwrap_err().to_string(), expected);
    let same_kind = Identity::new(issued.chain().clone(), key("P256-MLKEM512"));
    assert_says(same_kind.unwrap_err(), "but not the same one");
    assert_says(Identity::new(Chain::from_der(&[]), key("X25519")).unwrap_err(), "an empty chain");
}

#[test]
fn an_identity_sums_up_the_chain_that_it_sends() {
    let identity = |path: &Path| {
        let mut chain = path.chain();
        chain.push(path.root.self_signed());
        Identity::new(Chain::from_der(&slices(&chain)), path.leaf.key.clone()).unwrap()
    };
    let mut path = Path::under("ECDSA-P384", "ML-DSA-44");
    (path.leaf.years, path.issuer.years) = ([2025, 2039], [2021, 2033]);
    let mixed = identity(&path);
    assert_eq!(mixed.signature_codes(), [0x0904, 0x0503]);
    assert!(!mixed.is_post_quantum());
    assert_eq!((mixed.not_before(), mixed.not_after()), (year(2025), year(2033)));

    let pure = identity(&Path::under("ML-DSA-44", "ML-DSA-44"));
    assert_eq!(pure.signature_codes(), [0x0904]);
    assert!(pure.is_post_quantum());
}

#[test]
fn only_a_true_self_signature_is_left_out_of_the_codes() {
    let leaf = Draft::leaf("ML-DSA-44", DIGITAL_SIGNATURE);
    let identity =
        |der: Vec<u8>| Identity::new(Chain::from_der(&[&der]), leaf.key.clone()).unwrap();
    assert_eq!(identity(leaf.self_signed()).signature_codes(), []);
    let namesake = identity(leaf.signed_by(&Draft::ca("leaf", "Ed25519")));
    assert_eq!(namesake.signature_codes(), [0x0807]);
    assert!(!namesake.is_post_quantum());
}

#[test]
fn debug_output_holds_no_key() {
    assert_eq!(format!("{:?}", key("Ed25519")), "PrivateKey(Ed25519)");
    let expected = r#"Ca { root: "Ed25519", issuer: "Ed25519", folder: None, .. }"#;
    assert_eq!(format!("{:?}", ca("Ed25519")), expected);
}

/// Does not compile unless all of these can be shared between threads.
const _: fn() = || {
    fn shared<T: Clone + Send + Sync + 'static>() {}
    shared::<(PrivateKey, PublicKey, Chain, Identity, ServerName, TrustStore, Verified)>();
    shared::<(Ca, Request, Error, VerifyError)>();
};

#[test]
fn a_seed_without_its_tag_is_the_same_key() {
    for (name, id, len) in
        [("ML-DSA-44", "2.16.840.1.101.3.4.3.17", 32), ("ML-KEM-768", "2.16.840.1.101.3.4.4.2", 64)]
    {
        // It begins as a tagged seed of its length would.
        let seed = der(0x80, &[&vec![7; len - 2]]);
        let load =
            |stored: &[u8]| PrivateKey::from_bytes(&pkcs8(0, &oid(id), stored, &[])).expect(name);
        assert_eq!(*load(&seed).to_pem(), *load(&der(0x80, &[&seed])).to_pem());
    }
}
