//! Requests that are signed, or made with a proof.

use std::time::SystemTime;

use kemtls_ca::*;
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_pki::*;
use kemtls_traits::KeyAlgorithm;

use crate::kit::*;

fn proven(name: &str, kem: &str) -> Csr {
    Csr::generate(&[name], algorithm(kem), 32).unwrap().1
}

fn accept(der: &[u8]) -> Result<AcceptedCsr, Error> {
    ca("Ed25519").accept(&Csr::from_bytes(der)?, &CsrPolicy::default())
}

fn sign(ca: &Ca, csr: &Csr) -> Issued {
    ca.sign(&ca.accept(csr, &CsrPolicy::default()).unwrap(), &Terms::default()).unwrap()
}

/// The request's body, algorithm and signature.
fn parts(csr: &Csr) -> [Vec<u8>; 3] {
    fields(csr.der()).try_into().unwrap()
}

#[test]
fn every_provable_key_is_stored_certified_and_usable() {
    let (ca, name) = (ca("Ed25519"), ServerName::parse(HOST).unwrap());
    let provable: Vec<_> =
        ALGORITHMS.key_algorithms().filter(|&row| Csr::can_generate(row)).collect();
    assert_eq!(provable.len(), 12);
    for row in provable {
        let (key, csr) = Csr::generate(&[HOST], row, 32).unwrap();
        let csr = Csr::from_bytes(csr.to_pem().as_bytes()).unwrap();
        assert_eq!((csr.possession(), csr.parties()), (Possession::Generation, Some(32)));
        let key = PrivateKey::from_bytes(&key.to_pem()).unwrap();
        let identity = Identity::new(sign(&ca, &csr).chain, key).unwrap();
        let chain: Vec<_> = identity.chain().certificates().collect();
        let peer =
            ca.trust_store().verify(&chain, Purpose::Server(&name), SystemTime::now()).unwrap();

        let KeyAlgorithm::Kem(row) = row else { panic!("{row} signs") };
        let mut ciphertext = vec![0; row.kem.sizes().ciphertext];
        let sent = row.kem.encapsulate(peer.public_key().key(), &mut SystemRandom, &mut ciphertext);
        let received = identity.key().decapsulation_key().unwrap().decapsulate(&ciphertext);
        assert_eq!(*sent.unwrap(), *received.unwrap(), "{row}");
    }
}

#[test]
fn a_seedless_hybrid_has_an_oid_of_its_own_that_no_public_key_may_use() {
    let own = oid("1.2.840.113556.1.8000.2554.41764.40400.37167.17812.34671.12474554.4226936.3.3");
    let (key, _) = Csr::generate(&[HOST], algorithm("MLKEM768-X25519"), 32).unwrap();
    assert_eq!(fields(&unpem(&key.to_pem()))[1], sequence(&[&own]));
    let spki = sequence(&[&sequence(&[&own]), &der(3, &[&[0], key.public_key().key()])]);
    assert_says(PublicKey::from_bytes(&spki).unwrap_err(), "unsupported algorithm");
}

#[test]
fn the_proof_covers_the_request_without_its_key_and_then_the_whole() {
    let csr = proven(HOST, "ML-KEM-512");
    let [body, identifier, signature] = parts(&csr);
    let mut keyless = fields(&body);
    keyless[2] = sequence(&[&fields(&keyless[2])[0], &[3, 1, 0]]);
    let parameters = kemtls_pop::Parameters::new("ML-KEM-512", 32).unwrap();
    assert_eq!(identifier, sequence(&[&oid(parameters.oid())]));
    let (first, second) = (sequence(&slices(&keyless)), [body, identifier].concat());
    let proof = &signature[signature.len() - parameters.proof_len()..];
    let key = csr.public_key().key();
    kemtls_pop::verify(parameters, key, &first, &second, proof, Default::default()).unwrap();
}

#[test]
fn a_proof_cannot_be_moved_to_another_name_key_or_attribute() {
    for kem in ["ML-KEM-512", "MLKEM768-X25519", "P256-MLKEM512"] {
        let made = |names| parts(&Csr::generate(names, algorithm(kem), 32).unwrap().1);
        let [body, identifier, proof] = made(&[HOST, "b.test"]);
        accept(&sequence(&[&body, &identifier, &proof])).unwrap();
        let other = fields(&made(&["b.test", HOST, "evil.test"])[0]);
        // The subject, the key and the attributes, which hold the names.
        for at in 1..4 {
            let mut moved = fields(&body);
            moved[at] = other[at].clone();
            let moved = sequence(&[&sequence(&slices(&moved)), &identifier, &proof]);
            assert_says(accept(&moved).unwrap_err(), "proof of possession is not valid");
        }
    }
}

#[test]
fn a_hybrids_proof_does_not_pass_with_another_curve_key() {
    let csr = proven(HOST, "MLKEM768-X25519");
    let victim = key("X25519").public_key();
    let moved = replaced(csr.der(), &csr.public_key().key()[1184..], victim.key());
    assert_says(accept(&moved).unwrap_err(), "proof of possession is not valid");
}

#[test]
fn parameters_off_the_list_and_wrong_lengths_are_refused() {
    let csr = proven(HOST, "ML-KEM-512");
    let [body, identifier, proof] = parts(&csr);
    let claim = |kem, parties| {
        let parameters = kemtls_pop::Parameters::new(kem, parties).unwrap();
        let proof = der(3, &[&vec![0; 1 + parameters.proof_len()]]);
        accept(&sequence(&[&body, &sequence(&[&oid(parameters.oid())]), &proof])).unwrap_err()
    };
    assert_says(claim("ML-KEM-512", 65536), "65536 parties, and only [32, 256, 1024] are allowed");
    assert_says(claim("ML-KEM-768", 32), "its key is of ML-KEM-512, but its proof for ML-KEM-768");
    let narrow = CsrPolicy::default().parties(&[256]);
    assert_says(csr.verify(&narrow, SystemTime::now()).unwrap_err(), "has 32 parties");
    let bits = &proof[4..];
    for wrong in [&bits[..bits.len() - 1], &[bits, &[0]].concat(), &[0]] {
        let error = accept(&sequence(&[&body, &identifier, &der(3, &[wrong])])).unwrap_err();
        assert_says(error, &(wrong.len() - 1).to_string());
    }
}

#[test]
fn a_kem_key_is_never_accepted_on_a_mere_signature_or_on_none() {
    let stranger = key("Ed25519");
    for kem in ["X25519", "ML-KEM-768", "MLKEM768-X25519"] {
        let unsigned = Csr::new(&[HOST], &key(kem)).unwrap();
        let signed = signed(&parts(&unsigned)[0], &signature_identifier(&stranger), &stranger);
        for request in [unsigned.der(), &signed] {
            assert_says(accept(request).unwrap_err(), "no proof of possession");
        }
    }
    let [_, unsigned, nothing] = parts(&Csr::new(&[HOST], &key("X25519")).unwrap());
    let [body, ..] = parts(&Csr::new(&[HOST], &stranger).unwrap());
    assert_says(accept(&sequence(&[&body, &unsigned, &nothing])).unwrap_err(), "it is unsigned");
}

#[test]
fn no_changed_byte_of_a_signed_request_is_accepted() {
    let (ca, csr) = (ca("Ed25519"), Csr::new(&[HOST, "::1"], &key("Ed25519")).unwrap());
    assert_eq!(sign(&ca, &csr).summary.names, [HOST, "::1"]);
    for at in 0..csr.der().len() {
        let mut changed = csr.der().to_vec();
        changed[at] ^= 0x01;
        let accepted =
            Csr::from_bytes(&changed).and_then(|csr| ca.accept(&csr, &CsrPolicy::default()));
        accepted.expect_err(&format!("byte {at}"));
    }
}

#[test]
fn the_certificate_has_the_cas_profile_whatever_was_asked() {
    let ca = ca("Ed25519");
    let got = sign(&ca, &Csr::load(from_openssl("wants-to-be-a-ca.csr")).unwrap()).summary;
    assert_eq!((got.is_ca, got.subject.as_str()), (false, "CN=db.example.com"));
    assert_eq!(got.names, [HOST, "10.0.0.5"]);
    assert_eq!(
        (got.key_usage, got.extended_key_usage),
        (vec!["digitalSignature"], vec!["server".into()])
    );

    let csr = Csr::load(from_openssl("common-name.csr")).unwrap();
    let terms = Terms::default().usage(Usage::Client).crl_url("http://ca.test/crl");
    let issued = ca.sign(&ca.accept(&csr, &CsrPolicy::default()).unwrap(), &terms).unwrap();
    assert_eq!(
        (issued.summary.names, issued.summary.extended_key_usage),
        (vec![HOST.into()], vec!["client".into()])
    );
    let point = der(0xa0, &[&der(0xa0, &[&der(0x86, &[b"http://ca.test/crl"])])]);
    let wanted = extension("2.5.29.31", false, &sequence(&[&sequence(&[&point])]));
    assert!(
        issued
            .chain
            .certificates()
            .next()
            .unwrap()
            .windows(wanted.len())
            .any(|found| found == wanted)
    );
}

#[test]
fn a_weak_key_is_refused_as_such() {
    let request = std::fs::read(from_openssl("rsa1024.csr")).unwrap();
    assert_says(accept(&request).unwrap_err(), "under 2048 bits");
}

#[test]
fn a_name_that_cannot_be_certified_is_refused_and_not_dropped() {
    let key = key("Ed25519");
    let ask = |subject: &str, names: &[&[u8]]| {
        let body = request_body(subject, &key.public_key(), names, &[]);
        accept(&signed(&body, &signature_identifier(&key), &key))
    };
    assert_eq!(ask("x", &[&dns("*.Example.COM.")]).unwrap().csr().names(), ["*.example.com"]);
    assert_says(
        ask("x", &[&dns(HOST), &der(0x81, &[b"a@b.c"])]).unwrap_err(),
        "e-mail address \"a@b.c\"",
    );
    assert_says(ask("x", &[&dns("a.test\0.evil\n")]).unwrap_err(), "\"a.test\\0.evil\\n\"");
    assert_says(ask("x", &[&dns("10.0.0.5")]).unwrap_err(), "invalid DNS name");
    assert_says(ask("x", &[&ip(&[1, 2, 3])]).unwrap_err(), "invalid IP address");
    assert_says(ask("Alice Doe", &[]).unwrap_err(), "\"Alice Doe\" is no host's name");
    assert_says(ask("x", &[&dns(HOST).repeat(3000)]).unwrap_err(), "fit into a certificate");
}

/// A signed request with these common names, and these attributes of one value each.
fn holding(common_names: &[&str], attributes: &[(&str, Vec<u8>)]) -> Csr {
    let key = key("Ed25519");
    let subject: Vec<_> = common_names.iter().flat_map(|name| fields(&common_name(name))).collect();
    let attribute = |(id, value): &(&str, Vec<u8>)| sequence(&[&oid(id), &der(0x31, &[value])]);
    let attributes: Vec<_> = attributes.iter().map(attribute).collect();
    let (subject, attributes) = (sequence(&slices(&subject)), der(0xa0, &slices(&attributes)));
    let body = sequence(&[&[2, 1, 0], &subject, key.public_key().spki(), &attributes]);
    Csr::from_bytes(&signed(&body, &signature_identifier(&key), &key)).unwrap()
}

const STANDARD: &str = "1.2.840.113549.1.9.14";
const MICROSOFT: &str = "1.3.6.1.4.1.311.2.1.14";

fn alt_names(names: &[&str]) -> Vec<u8> {
    let names: Vec<_> = names.iter().map(|name| dns(name)).collect();
    sequence(&[&extension(ALT_NAMES, false, &sequence(&slices(&names)))])
}

#[test]
fn names_in_microsofts_attribute_are_certified_unless_the_standard_one_has_others() {
    let both = (MICROSOFT, alt_names(&["a.test", "b.test"]));
    for standard in [None, Some(sequence(&[])), Some(alt_names(&["a.test", "B.test"]))] {
        let attributes = [both.clone()].into_iter().chain(standard.map(|it| (STANDARD, it)));
        let csr = holding(&["a.test"], &attributes.collect::<Vec<_>>());
        assert_eq!(sign(&ca("Ed25519"), &csr).summary.names, ["a.test", "b.test"]);
    }
    let csr = holding(&[], &[both, (STANDARD, alt_names(&["a.test"]))]);
    assert_says(accept(csr.der()).unwrap_err(), "b.test in Microsoft's attribute");
}

#[test]
fn names_in_a_place_that_is_not_read_refuse_the_request() {
    let list = sequence(&[&dns("b.test")]);
    let wide = |text: &str| der(0x1e, &[&text.bytes().flat_map(|c| [0, c]).collect::<Vec<_>>()]);
    let pair = |name| ("1.3.6.1.4.1.311.13.2.1", sequence(&[&wide(name), &wide("dns=b.test")]));
    for attribute in [
        (STANDARD, sequence(&[&extension("2.5.29.7", false, &list)])),
        (ALT_NAMES, list.clone()),
        ("1.2.840.113549.1.9.9", der(0x31, &[&sequence(&[&oid(ALT_NAMES), &der(0x31, &[&list])])])),
        pair("San"),
    ] {
        let csr = holding(&["a.test"], &[attribute]);
        assert_says(accept(csr.der()).unwrap_err(), "it asks for names under");
        csr.verify(&CsrPolicy::default(), SystemTime::now()).unwrap_err();
    }
    accept(holding(&["a.test"], &[pair("CertificateTemplate")]).der()).unwrap();
}

#[test]
fn a_common_name_that_would_be_lost_refuses_the_request_or_is_listed_as_left_out() {
    let listed = [(STANDARD, alt_names(&["*.a.test"]))];
    for (common, attributes, lost) in [
        (&["a.test"][..], &listed[..], "a.test"),
        (&["www.a.test", "::1"], &listed, "::1"),
        (&["a.test", "b.test"], &[], "b.test"),
    ] {
        let csr = holding(common, attributes);
        assert_says(accept(csr.der()).unwrap_err(), &format!("common name {lost} is not in"));
        let ca = ca("Ed25519");
        assert!(sign(&ca, &csr.with_common_name()).summary.names.contains(&lost.into()));
    }
    let email = ("1.2.840.113549.1.9.1", der(0x16, &[b"a@b.c"]));
    let csr = holding(&["www.a.test", "backup", "Alice Doe"], &[listed[0].clone(), email]);
    assert_eq!(csr.left_out(), ["CN=backup", "CN=Alice Doe", "emailAddress=a@b.c"]);
    assert_eq!(sign(&ca("Ed25519"), &csr).summary.names, ["*.a.test"]);
}

#[test]
fn a_request_past_its_limit_is_refused_with_size_limit_and_setting() {
    let error = Csr::from_bytes(&vec![0; (4 << 20) + 1]).unwrap_err();
    assert_eq!(error.setting(), Some(Setting::MaxRequestSize));
    assert_says(error, "4194305 bytes, and the limit 4194304 bytes");
    let csr = Csr::new(&[HOST], &key("Ed25519")).unwrap();
    let load =
        |limit| Csr::from_der_with(csr.der(), LoadOptions::default().max_request_size(limit));
    load(csr.der().len() as u64).unwrap();
    load(csr.der().len() as u64 - 1).unwrap_err();
}

#[test]
fn a_request_as_java_11_signs_it_with_null_parameters_is_accepted() {
    let key = key("ECDSA-P256");
    let body = request_body("x", &key.public_key(), &[&dns(HOST)], &[]);
    accept(&signed(&body, &sequence(&[&oid("1.2.840.10045.4.3.2"), &[5, 0]]), &key)).unwrap();
}
