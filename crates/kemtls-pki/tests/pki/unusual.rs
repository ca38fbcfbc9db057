//! Certificates that other programs accept. Each is taken, or refused with its true cause.

use kemtls_pki::{CertificateSummary, PrivateKey, VerifyError};

use crate::kit::*;

const EC: &str = "1.2.840.10045.2.1";
const PSS: &str = "1.2.840.113549.1.1.10";

/// The verdict on a path whose leaf has had its fields changed, and been signed again.
fn with_fields(path: &Path, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Result<(), VerifyError> {
    let mut chain = path.chain();
    let mut all = fields(&fields(&chain[0])[0]);
    change(&mut all);
    chain[0] = signed(&sequence(&[&all.concat()]), &all[2], &path.issuer.key);
    verify(&path.store(), &chain).map(drop)
}

#[track_caller]
fn assert_explains(error: impl ToString, cause: &str) {
    let message = error.to_string();
    assert_says(&message, cause);
    assert!(message.contains("; "), "{message:?} has no remedy");
    for word in ["altered", "malformed", "unknown", "damaged"] {
        assert!(!message.contains(word), "{message}");
    }
}

#[test]
fn ecdsa_with_null_parameters_verifies_and_with_any_others_does_not() {
    let path = Path::under("Ed25519", "ECDSA-P256");
    let with = |parameters: &[u8]| {
        with_fields(&path, |all| all[2] = sequence(&[&oid("1.2.840.10045.4.3.2"), parameters]))
    };
    with(&[5, 0]).unwrap();
    with(&[2, 1, 0]).unwrap_err();
}

#[test]
fn an_unusual_field_is_named() {
    let dates = |tag, start: &str| sequence(&[&der(tag, &[start.as_bytes()]), &utc(2040)]);
    let extensions = |one: &[u8]| der(0xa3, &[&sequence(&[one])]);
    let pss = |salt| {
        let hash = sequence(&[&oid("2.16.840.1.101.3.4.2.1"), &[5, 0]]);
        let mask = der(0xa1, &[&sequence(&[&oid("1.2.840.113549.1.1.8"), &hash])]);
        sequence(&[
            &oid(PSS),
            &sequence(&[&der(0xa0, &[&hash]), &mask, &der(0xa2, &[&[2, 1, salt]])]),
        ])
    };
    let path = Path::new();
    let with_ids = [&path.leaf.spki[..], &[0x82, 2, 0, 1]].concat();
    for (at, field, cause) in [
        (0, vec![0xa0, 3, 2, 1, 1], "X.509 version 2"),
        (1, vec![2, 0x81, 1, 5], "encoded in BER"),
        (2, pss(94), "SHA-256 and a salt of 94 bytes"),
        (2, sequence(&[&oid("2.16.840.1.101.3.4.3.10")]), "ECDSA with SHA-3"),
        (3, replaced(&common_name("issuer"), &[0x0c, 6], &[0x13, 6]), "another string type"),
        (3, common_name("ISSUER"), "another string type, case"),
        (4, dates(0x17, "2001010000Z"), "the date 2001010000Z"),
        (4, dates(0x18, "20200101000000.5Z"), "whole seconds"),
        (4, dates(0x17, "600101000000Z"), "before 1970"),
        (6, with_ids, "subjectUniqueID"),
        (7, extensions(&sequence(&[&oid("1.2.3"), &[1, 1, 1], &der(4, &[&[5, 0]])])), "0xFF"),
        (
            7,
            extensions(&extension(BASIC_CONSTRAINTS, false, &[0x30, 0x81, 0])),
            "(basicConstraints) in BER",
        ),
        (7, extensions(&extension(KEY_USAGE, false, &[3, 4, 0, 0x20, 0, 0])), "more bytes"),
        (7, extensions(&extension("2.5.29.32", true, &sequence(&[]))), "(certificatePolicies)"),
    ] {
        assert_explains(with_fields(&path, |all| all[at] = field).unwrap_err(), cause);
    }
}

#[test]
fn an_unsupported_form_of_key_is_named_in_a_leaf_and_in_each_ca() {
    let spki = |identifier: &[&[u8]], key: &[u8]| {
        sequence(&[&sequence(identifier), &der(3, &[&[0], key])])
    };
    let short_rsa = sequence(&[&der(2, &[&[0x7f; 128]]), &[2, 3, 1, 0, 1]]);
    for (spki, cause) in [
        (spki(&[&oid(EC), &sequence(&[&[2, 1, 1]])], &[4; 65]), "explicit parameters"),
        (spki(&[&oid(EC), &oid("1.3.132.0.33")], &[4; 57]), "P-224"),
        (spki(&[&oid(EC), &oid("1.2.840.10045.3.1.7")], &[2; 33]), "a compressed point"),
        (spki(&[&oid("1.2.840.113549.1.1.1"), &[5, 0]], &short_rsa), "RSA with 1023 bits"),
        (spki(&[&oid(PSS)], &short_rsa), "RSA-PSS as a key's own type"),
    ] {
        for (path, subject) in Path::with_each(|draft| draft.spki = spki.clone()) {
            let error = path.verify().unwrap_err();
            assert_explains(&error, cause);
            assert!(subject == "CN=leaf" || error.to_string().contains(subject), "{error}");
        }
    }
}

#[test]
fn a_private_key_of_an_unsupported_form_is_named() {
    let explicit =
        sequence(&[&[2, 1, 1], &der(4, &[&[1; 32]]), &der(0xa0, &[&sequence(&[&[2, 1, 1]])])]);
    assert_explains(PrivateKey::from_bytes(&explicit).unwrap_err(), "-ec_param_enc named_curve");
    let three_primes = sequence(&[&[2, 1, 1].repeat(9), &sequence(&[])]);
    assert_explains(PrivateKey::from_bytes(&three_primes).unwrap_err(), "more than two primes");
}

#[test]
fn a_certificate_with_a_compressed_point_is_not_taken_for_another_keys() {
    let mut leaf = Draft::leaf("ECDSA-P256", DIGITAL_SIGNATURE);
    let point = leaf.key.public_key().key().to_vec();
    leaf.spki =
        sequence(&[&fields(&leaf.spki)[0], &der(3, &[&[0, 2 + point[64] % 2], &point[1..33]])]);
    let chain = kemtls_pki::Chain::from_der(&[&leaf.self_signed()]);
    assert_explains(kemtls_pki::Identity::new(chain, leaf.key).unwrap_err(), "a compressed point");
}

#[test]
fn a_name_that_can_match_nothing_is_pointed_out() {
    for (name, cause) in [
        ("d*.example.com", "the whole first label"),
        ("db.example.com.", "end in a dot"),
        ("10.0.0.1", "not as a DNS name"),
    ] {
        assert_explains(
            Path::with(|path| _ = path.leaf.names(&[&dns(name)])).verify().unwrap_err(),
            cause,
        );
    }
    let path = Path::with(|path| path.leaf.remove(ALT_NAMES).name = HOST.into());
    assert_explains(path.verify().unwrap_err(), "only in its common name");
}

#[test]
fn a_subject_reads_the_same_in_every_string_type() {
    let wide = |width: usize| {
        b"M\xfcller"
            .iter()
            .flat_map(|&byte| [&[0; 3][..width - 1], &[byte]].concat())
            .collect::<Vec<_>>()
    };
    let path = Path::new();
    for value in [der(0x14, &[&wide(1)]), der(0x1e, &[&wide(2)]), der(0x1c, &[&wide(4)])] {
        let mut all = fields(&fields(&path.chain()[0])[0]);
        all[5] = sequence(&[&der(0x31, &[&sequence(&[&oid("2.5.4.3"), &value])])]);
        let leaf = signed(&sequence(&[&all.concat()]), &all[2], &path.issuer.key);
        assert_eq!(CertificateSummary::from_der(&leaf).unwrap().subject, "CN=Müller");
    }
}
