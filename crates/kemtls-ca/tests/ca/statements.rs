//! Statements of possession (RFC 9883), honest and not.

use std::time::SystemTime;

use kemtls_ca::*;
use kemtls_pki::*;

use crate::kit::*;

fn signer(ca: &Ca, names: &[&str]) -> Identity {
    ca.issue(&Request::new(names, algorithm("Ed25519"))).unwrap()
}

fn leaf(identity: &Identity) -> &[u8] {
    identity.chain().certificates().next().unwrap()
}

/// A request for `name` that names one certificate, encloses another, and is signed by `key`.
fn stated(name: &str, named: &[u8], enclosed: &[u8], key: &PrivateKey) -> Csr {
    let named = fields(&fields(named)[0]);
    let statement = sequence(&[&sequence(&[&named[3], &named[1]]), enclosed]);
    let attribute = sequence(&[&oid("1.3.6.1.4.1.22112.2.1"), &der(0x31, &[&statement])]);
    let body = request_body("x", &self::key("ML-KEM-512").public_key(), &[&dns(name)], &attribute);
    Csr::from_bytes(&signed(&body, &signature_identifier(key), key)).unwrap()
}

fn accept(ca: &Ca, csr: &Csr) -> Result<AcceptedCsr, Error> {
    ca.accept(csr, &CsrPolicy::default())
}

#[test]
fn a_signing_certificate_vouches_for_any_kem_key_of_its_names() {
    let (_folder, ca) = saved_ca();
    let signer = signer(&ca, &["*.example.com", "10.0.0.5"]);
    for kem in ["MLKEM768-X25519", "P256-HQC-1", "P256-BIKE-L1"] {
        let (key, names) = (key(kem), [HOST, "*.example.com", "10.0.0.5"]);
        let csr = Csr::with_statement(&names, &key.public_key(), &signer).unwrap();
        let issued = ca.sign(&accept(&ca, &csr).unwrap(), &Terms::default()).unwrap();
        assert_eq!(Identity::new(issued.chain, key).unwrap().names(), names);
    }
    let serial = CertificateSummary::from_der(leaf(&signer)).unwrap().serial;
    for enclosed in [leaf(&signer), &[]] {
        let accepted = accept(&ca, &stated(HOST, leaf(&signer), enclosed, signer.key())).unwrap();
        assert_eq!(accepted.signer_serial(), Some(serial.as_str()));
    }
}

#[test]
fn a_statement_from_the_wrong_signer_is_refused() {
    let (_folder, ca) = saved_ca();
    let (owner, other) = (signer(&ca, &[HOST]), signer(&ca, &["evil.example.com"]));
    let foreign = signer(&self::ca("Ed25519"), &[HOST]);
    let kem = ca.issue(&Request::new(&[HOST], algorithm("X25519"))).unwrap();
    for (named, enclosed, key, words) in [
        (&owner, leaf(&owner), other.key(), "not signed by the signer"),
        (&owner, &[], other.key(), "not signed by the signer"),
        (&kem, leaf(&kem), other.key(), "not signed by the signer"),
        (&owner, leaf(&other), other.key(), "names another signer"),
        (&other, leaf(&other), other.key(), "does not cover db.example.com"),
        (&foreign, leaf(&foreign), foreign.key(), "not from a CA that is trusted"),
        (&foreign, &[], foreign.key(), "not from a CA that is trusted"),
    ] {
        assert_says(accept(&ca, &stated(HOST, leaf(named), enclosed, key)).unwrap_err(), words);
    }
}

#[test]
fn a_statement_covers_no_wider_name_than_its_signer() {
    let ca = ca("Ed25519");
    for (held, asked) in [
        (HOST, "*.example.com"),
        ("*.example.com", "example.com"),
        ("*.example.com", "a.db.example.com"),
        ("*.example.com", "*.db.example.com"),
    ] {
        let signer = signer(&ca, &[held]);
        let csr = stated(asked, leaf(&signer), leaf(&signer), signer.key());
        assert_says(accept(&ca, &csr).unwrap_err(), "does not cover");
    }
}

#[test]
fn a_revoked_signer_vouches_for_nothing() {
    let (_folder, ca) = saved_ca();
    let signer = signer(&ca, &[HOST]);
    let csr = stated(HOST, leaf(&signer), leaf(&signer), signer.key());
    accept(&ca, &csr).unwrap();
    ca.revoke(leaf(&signer), Reason::KeyCompromise, SystemTime::now()).unwrap();
    for csr in [&csr, &stated(HOST, leaf(&signer), &[], signer.key())] {
        assert_says(accept(&ca, csr).unwrap_err(), "was revoked");
    }
    let issuer = TrustStore::from_bytes(ca.issuer().to_pem().as_bytes()).unwrap();
    let crl = ca.crl(&[], std::time::Duration::from_secs(3600)).unwrap();
    let policy = CsrPolicy::default().signers(issuer.with_crls([crl]).unwrap());
    assert_says(csr.verify(&policy, SystemTime::now()).unwrap_err(), "was revoked");
}

#[test]
fn another_cas_signer_must_be_a_valid_signing_leaf() {
    let root = Draft::ca("root", "Ed25519");
    let policy = CsrPolicy::default().signers(store(&[root.self_signed()]));
    let check = |change: fn(&mut Draft)| {
        let mut signer = Draft::leaf("Ed25519", DIGITAL_SIGNATURE);
        change(&mut signer);
        let der = signer.signed_by(&root);
        stated(HOST, &der, &der, &signer.key).verify(&policy, year(2030))
    };
    check(|_| ()).unwrap();
    assert_says(check(|signer| signer.years = [2020, 2021]).unwrap_err(), "expired");
    assert_says(check(|signer| signer.years = [2035, 2036]).unwrap_err(), "not valid before");
    assert_says(
        check(|signer| _ = signer.key_usage(KEY_AGREEMENT)).unwrap_err(),
        "digitalSignature",
    );
    assert_says(check(|signer| _ = signer.constraints(true, None)).unwrap_err(), "signed by a CA");
}

#[test]
fn a_statement_is_bound_to_its_key_which_must_be_usable() {
    let ca = ca("Ed25519");
    let (signer, honest) = (signer(&ca, &[HOST]), key("X25519").public_key());
    let csr = Csr::with_statement(&[HOST], &honest, &signer).unwrap();
    let moved = replaced(csr.der(), honest.key(), key("X25519").public_key().key());
    assert_says(accept(&ca, &Csr::from_bytes(&moved).unwrap()).unwrap_err(), "it was altered");

    let zero = PublicKey::from_bytes(&replaced(honest.spki(), honest.key(), &[0; 32])).unwrap();
    let csr = Csr::with_statement(&[HOST], &zero, &signer).unwrap();
    assert_says(accept(&ca, &csr).unwrap_err(), "X25519: ");
}
