//! Each rule of path validation, with a certificate that breaks that rule alone.

use std::time::Duration;

use kemtls_pki::{
    Purpose,
    VerifyError::{self, *},
};

use crate::kit::*;

#[test]
fn a_valid_chain_tells_who_holds_which_key() {
    let path = Path::new();
    let peer = path.verify().unwrap();
    assert_eq!(peer.public_key().spki(), path.leaf.spki);
    assert_eq!(peer.names(), [HOST]);
    assert_eq!(peer.subject(), "CN=leaf");
}

#[test]
fn issuers_may_come_in_any_order_among_strangers_and_the_root() {
    let path = Path::new();
    let mut chain = path.chain();
    chain.insert(1, path.root.self_signed());
    chain.insert(1, Draft::ca("stranger", "Ed25519").self_signed());
    verify(&path.store(), &chain).unwrap();
}

#[test]
fn a_missing_issuer_or_root_is_named() {
    let path = Path::new();
    let alone = verify(&path.store(), &path.chain()[..1]);
    refused!(alone, UnknownIssuer { issuer, .. } if issuer == "CN=issuer");
    let other = store(&[Draft::ca("other", "Ed25519").self_signed()]);
    let mut chain = path.chain();
    chain.push(path.root.self_signed());
    let error = refused!(verify(&other, &chain), UnknownIssuer { .. });
    assert_eq!(error.alert(), 48);
    assert_says(error, "\"CN=root\" is unknown");
}

#[test]
fn a_ca_with_the_right_name_and_another_key_is_refused() {
    let (path, impostor) = (Path::new(), Path::new());
    assert_eq!(refused!(verify(&path.store(), &impostor.chain()), BadSignature).alert(), 42);
    let mixed = [impostor.chain().remove(0), path.chain().remove(1)];
    refused!(verify(&path.store(), &mixed), BadSignature);
    refused!(verify(&path.store(), &Path::under("ECDSA-P256", "Ed25519").chain()), BadSignature);
}

#[test]
fn both_halves_of_a_composite_signature_must_verify() {
    for composite in ["MLDSA65-ECDSA-P256", "MLDSA44-Ed25519"] {
        let path = Path::under(composite, composite);
        let (store, chain) = (path.store(), path.chain());
        verify(&store, &chain).unwrap();
        // The classical half is the last 72 bytes at most, and ML-DSA's stands before it.
        for (certificate, from_end) in [(0, 10), (0, 1000), (1, 10), (1, 1000)] {
            let mut chain = chain.clone();
            let at = chain[certificate].len() - from_end;
            chain[certificate][at] ^= 1;
            refused!(verify(&store, &chain), BadSignature);
        }
    }
}

#[test]
fn no_changed_or_cut_certificate_is_accepted() {
    let path = Path::with(|path| path.leaf = Draft::leaf("X25519", KEY_AGREEMENT));
    let (store, chain) = (path.store(), path.chain());
    for certificate in 0..2 {
        for at in 0..chain[certificate].len() {
            for flip in [0x01, 0x80] {
                let mut changed = chain.clone();
                changed[certificate][at] ^= flip;
                assert!(verify(&store, &changed).is_err(), "{certificate}, {at}, {flip}");
            }
            let mut cut = chain.clone();
            cut[certificate].truncate(at);
            refused!(verify(&store, &cut), Malformed(_));
        }
    }
    refused!(verify(&store, &[]), NoCertificate);
}

#[test]
fn an_expired_leaf_issuer_or_root_is_named_with_its_date() {
    for (path, subject) in Path::with_each(|draft| draft.years = [2020, 2029]) {
        let error = refused!(path.verify(), Expired { certificate, .. } if certificate == subject);
        assert_eq!(error.alert(), 45);
        assert_says(error, "expired at 2029-01-01T00:00:00Z");
    }
}

#[test]
fn a_leaf_issuer_or_root_from_the_future_is_refused() {
    for (path, subject) in Path::with_each(|draft| draft.years = [2031, 2040]) {
        refused!(path.verify(), NotYetValid { certificate, .. } if certificate == subject);
    }
}

#[test]
fn a_path_lasts_until_its_first_certificate_expires() {
    for (path, _) in Path::with_each(|draft| draft.years = [2020, 2035]) {
        assert_eq!(path.verify().unwrap().not_after(), year(2035));
        let at = |now| path.store().verify(&slices(&path.chain()), Purpose::Any, now);
        at(year(2035)).unwrap();
        refused!(at(year(2035) + Duration::from_secs(1)), Expired { .. });
    }
}

#[test]
fn a_renewed_root_takes_over_from_the_expired_one_beside_it() {
    let path = Path::new();
    let expired = Draft { years: [2010, 2020], ..path.root.clone() };
    let both = store(&[expired.self_signed(), path.root.self_signed()]);
    assert_eq!(verify(&both, &path.chain()).unwrap().not_after(), year(2040));
}

#[test]
fn an_issuer_or_a_trusted_certificate_that_is_no_ca_cannot_issue() {
    let says_no = Path::with_each(|draft| _ = draft.constraints(false, None));
    let says_nothing = Path::with_each(|draft| _ = draft.remove(BASIC_CONSTRAINTS));
    for (path, subject) in says_no[1..].iter().chain(&says_nothing[1..]) {
        refused!(path.verify(), NotACa { certificate, .. } if certificate == subject);
    }
}

#[test]
fn a_ca_cannot_stand_as_a_leaf() {
    refused!(Path::with(|path| _ = path.leaf.constraints(true, None)).verify(), LeafIsCa { .. });
}

#[test]
fn only_a_root_may_be_of_version_1() {
    let [leaf, issuer, root] = Path::with_each(|draft| draft.is_version_1 = true);
    assert_says(refused!(leaf.0.verify(), Unusual { .. }), "version 3");
    assert_says(refused!(issuer.0.verify(), Unusual { .. }), "version 3");
    root.0.verify().unwrap();
}

#[test]
fn a_trusted_self_signed_leaf_is_held_to_its_own_limits() {
    let check = |change: &dyn Fn(&mut Draft)| {
        let mut leaf = Draft::leaf("Ed25519", DIGITAL_SIGNATURE);
        change(&mut leaf);
        let chain = [leaf.self_signed()];
        verify(&store(&chain), &chain)
    };
    check(&|_| ()).unwrap();
    check(&|leaf| _ = leaf.constraints(true, None)).unwrap();
    refused!(check(&|leaf| leaf.years = [2020, 2021]), Expired { .. });
    refused!(check(&|leaf| _ = leaf.names(&[&dns("example.org")])), WrongName { .. });
    refused!(check(&|leaf| _ = leaf.purposes(&[CLIENT_AUTH])), WrongPurpose { .. });
    refused!(check(&|leaf| _ = leaf.key_usage(KEY_CERT_SIGN)), WrongKeyUsage { .. });
    refused!(check(&|leaf| leaf.spki = key("Ed25519").public_key().spki().into()), BadSignature);
}

#[test]
fn a_trusted_root_is_in_order_as_a_file_but_is_no_client() {
    let root = [Draft::ca("root", "Ed25519").self_signed()];
    store(&root).verify(&slices(&root), Purpose::Any, year(2030)).unwrap();
    let as_client = store(&root).verify(&slices(&root), Purpose::Client, year(2030));
    refused!(as_client, WrongKeyUsage { .. });
}

#[test]
fn an_intermediate_ca_is_in_order_as_a_file_only_if_it_could_issue() {
    let check = |change: &dyn Fn(&mut Path)| {
        let mut path = Path::with(|path| path.leaf = Draft::ca("sub", "Ed25519"));
        change(&mut path);
        path.verify_as(Purpose::Any)
    };
    assert_eq!(check(&|_| ()).unwrap().subject(), "CN=sub");
    check(&|path| _ = path.leaf.constraints(true, Some(0))).unwrap();
    refused!(check(&|path| path.leaf.years = [2020, 2021]), Expired { .. });
    refused!(check(&|path| _ = path.leaf.key_usage(DIGITAL_SIGNATURE)), WrongKeyUsage { .. });
    refused!(check(&|path| _ = path.issuer.constraints(true, Some(0))), PathTooLong);
    refused!(check(&|path| _ = path.root.constraints(true, Some(1))), PathTooLong);
    refused!(check(&|path| path.leaf = Draft::ca("sub", "ML-KEM-512")), LeafIsCa { .. });
}

#[test]
fn an_intermediate_ca_needs_its_signature_and_is_never_a_peer() {
    let mut path = Path::new();
    path.issuer.key_usage(KEY_CERT_SIGN | DIGITAL_SIGNATURE).names(&[&dns(HOST)]);
    let (store, issuer) = (path.store(), path.issuer.signed_by(&path.root));
    store.verify(&[&issuer], Purpose::Any, year(2030)).unwrap();
    for at in 0..issuer.len() {
        let mut changed = issuer.clone();
        changed[at] ^= 1;
        assert!(store.verify(&[&changed], Purpose::Any, year(2030)).is_err(), "{at}");
    }
    refused!(store.verify(&[&issuer], Purpose::Client, year(2030)), LeafIsCa { .. });
    refused!(verify(&store, &[issuer]), LeafIsCa { .. });
}

#[test]
fn a_roots_path_length_is_kept() {
    refused!(Path::with(|path| _ = path.root.constraints(true, Some(0))).verify(), PathTooLong);
    Path::with(|path| _ = path.root.constraints(true, Some(1))).verify().unwrap();
}

#[test]
fn an_issuers_path_length_is_kept() {
    let through_a_sub_ca = |length| {
        let path = Path::with(|path| _ = path.issuer.constraints(true, Some(length)));
        let mut sub = Draft::ca("sub", "Ed25519");
        sub.constraints(true, Some(0));
        let chain =
            [path.leaf.signed_by(&sub), sub.signed_by(&path.issuer), path.chain().remove(1)];
        verify(&path.store(), &chain)
    };
    refused!(through_a_sub_ca(0), PathTooLong);
    through_a_sub_ca(1).unwrap();
}

#[test]
fn a_leaf_needs_the_key_usage_of_its_kind_of_key() {
    let kinds = [
        ("MLKEM768-X25519", KEY_ENCIPHERMENT, "keyEncipherment"),
        ("X25519", KEY_AGREEMENT, "keyAgreement"),
        ("ML-DSA-44", DIGITAL_SIGNATURE, "digitalSignature"),
    ];
    for (algorithm, bit, name) in kinds {
        let mut path = Path::with(|path| path.leaf = Draft::leaf(algorithm, bit));
        path.verify().unwrap();
        path.leaf.key_usage(!bit);
        let error = refused!(path.verify(), WrongKeyUsage { needed, .. } if *needed == name);
        assert_eq!(error.alert(), 43);
        refused!(path.verify_as(Purpose::Any), WrongKeyUsage { .. });
    }
}

#[test]
fn an_issuer_and_a_root_need_key_cert_sign() {
    for (path, subject) in &Path::with_each(|draft| _ = draft.key_usage(!KEY_CERT_SIGN))[1..] {
        let error = refused!(path.verify(), WrongKeyUsage { needed: "keyCertSign", .. });
        assert_says(error, subject);
    }
}

#[test]
fn a_usage_bit_among_the_unused_ones_does_not_count() {
    let padded = der(3, &[&[7, DIGITAL_SIGNATURE | KEY_ENCIPHERMENT]]);
    let path = Path::with(|path| _ = path.leaf.set(KEY_USAGE, true, padded));
    refused!(path.verify(), WrongKeyUsage { .. });
}

#[test]
fn without_usage_extensions_every_use_is_allowed() {
    for (path, _) in Path::with_each(|draft| _ = draft.remove(KEY_USAGE)) {
        path.verify().unwrap();
    }
    let path = Path::with(|path| _ = path.leaf.remove(EXTENDED_KEY_USAGE));
    path.verify().unwrap();
    path.verify_as(Purpose::Client).unwrap();
}

#[test]
fn extended_key_usage_binds_the_leaf_the_issuer_and_the_root() {
    for (path, subject) in Path::with_each(|draft| _ = draft.purposes(&[CLIENT_AUTH])) {
        refused!(path.verify(), WrongPurpose { certificate, .. } if certificate == subject);
    }
    refused!(Path::new().verify_as(Purpose::Client), WrongPurpose { purpose: "client", .. });
}

#[test]
fn any_purpose_means_a_server_or_a_client() {
    let with = |purpose| Path::with(|path| _ = path.leaf.purposes(&[purpose]));
    with(SERVER_AUTH).verify_as(Purpose::Any).unwrap();
    with(CLIENT_AUTH).verify_as(Purpose::Any).unwrap();
    let code_signing = with("1.3.6.1.5.5.7.3.3").verify_as(Purpose::Any);
    refused!(code_signing, WrongPurpose { purpose: "server or client", .. });
}

#[test]
fn an_unknown_extension_is_refused_only_when_critical() {
    for (path, subject) in Path::with_each(|draft| _ = draft.set("1.2.3.4", true, vec![5, 0])) {
        let error =
            refused!(path.verify(), UnknownCriticalExtension { oid, .. } if oid == "1.2.3.4");
        assert_says(error, subject);
    }
    for (path, _) in Path::with_each(|draft| _ = draft.set("1.2.3.4", false, vec![5, 0])) {
        path.verify().unwrap();
    }
}

#[test]
fn a_repeated_extension_is_refused() {
    let path = Path::with(|path| path.leaf.extensions.push(path.leaf.extensions[0].clone()));
    assert_says(refused!(path.verify(), Unusual { .. }), "(keyUsage) twice");
}

#[test]
fn an_unsupported_key_or_signature_is_named_by_its_oid() {
    let spki = sequence(&[&sequence(&[&oid("1.3.6.1.4.1.22554.5.6.2")]), &der(3, &[&[0; 9]])]);
    let error =
        refused!(Path::with(|path| path.leaf.spki = spki).verify(), UnsupportedAlgorithm(_));
    assert_eq!(error.alert(), 43);
    assert_says(error, "1.3.6.1.4.1.22554.5.6.2 (pre-standard Kyber");
    let sha1 = Path::with(|path| path.issuer.signature_oid = Some("1.2.840.10045.4.1"));
    assert_says(refused!(sha1.verify(), UnsupportedAlgorithm(_)), "ECDSA with SHA-1");
}

#[test]
fn a_kem_key_of_the_wrong_length_is_an_illegal_parameter() {
    let spki = sequence(&[&sequence(&[&oid("2.16.840.1.101.3.4.4.2")]), &der(3, &[&[0; 801]])]);
    let error = refused!(Path::with(|path| path.leaf.spki = spki).verify(), InvalidKey(_));
    assert_eq!(error.alert(), 47);
}

#[test]
fn a_leaf_past_64_kib_is_refused_with_its_size() {
    let path = Path::with(|path| _ = path.leaf.set("1.2.3.4", false, vec![0; 70_000]));
    refused!(path.verify(), TooLarge { size: 70_000.., limit: 65_535, .. });
}

#[test]
fn a_chain_has_eight_certificates_at_most_unless_set() {
    let path = Path::new();
    let mut chain = path.chain();
    chain.resize(8, path.root.self_signed());
    verify(&path.store(), &chain).unwrap();
    chain.push(path.root.self_signed());
    let error = refused!(verify(&path.store(), &chain), ChainTooLong { .. });
    assert_eq!(error.setting(), Some(kemtls_pki::Setting::MaxChain));
    assert_says(error, "9 certificates, and the limit is 8");
    verify(&path.store().with_max_chain(9), &chain).unwrap();
}

#[test]
fn one_classical_link_makes_a_path_classical() {
    let is_post_quantum = |path: Path| path.verify().unwrap().is_post_quantum();
    assert!(is_post_quantum(Path::under("ML-DSA-44", "MLDSA44-Ed25519")));
    assert!(!is_post_quantum(Path::under("Ed25519", "ML-DSA-44")));
    assert!(!is_post_quantum(Path::under("ML-DSA-44", "Ed25519")));
    let leaf = Draft::leaf("X25519", KEY_AGREEMENT);
    assert!(!is_post_quantum(Path { leaf, ..Path::under("ML-DSA-44", "ML-DSA-44") }));
}

#[test]
fn a_cross_signed_issuer_is_post_quantum_only_through_a_trusted_post_quantum_root() {
    let path = Path::under("ML-DSA-44", "ML-DSA-44");
    let old_root = Draft::ca("old root", "Ed25519");
    let mut chain = path.chain();
    chain.push(path.issuer.signed_by(&old_root));
    let roots = [old_root.self_signed(), path.root.self_signed()];
    for _ in 0..2 {
        assert!(!verify(&store(&roots[..1]), &chain).unwrap().is_post_quantum());
        assert!(verify(&store(&roots), &chain).unwrap().is_post_quantum());
        chain.swap(1, 2);
    }
}

#[test]
fn a_subject_cannot_forge_or_flood_a_log() {
    let mut path = Path::with(|path| path.leaf.name = "a\n\x1b[2J, CN=admin\u{202e}".into());
    assert_eq!(path.verify().unwrap().subject(), r"CN=a\n\u{1b}[2J\, CN=admin\u{202e}");
    (path.leaf.name, path.leaf.years) = ("\n".repeat(10_000), [2020, 2021]);
    let message = path.verify().unwrap_err().to_string();
    assert!(message.len() < 300 && !message.contains('\n'), "{message}");
}

#[test]
fn a_kind_of_name_constraint_that_cannot_be_checked_is_called_unsupported() {
    let directory = der(0xa4, &[&sequence(&[])]);
    for (path, subject) in &Path::with_each(|draft| _ = draft.permit(&directory))[1..] {
        let error = refused!(path.verify(), UnsupportedNameConstraint { .. });
        assert_says(error, &format!("{subject}\" has a name constraint on directory names"));
    }
    let mut path = Path::with(|path| _ = path.issuer.permit(&der(0x81, &[b"example.com"])));
    path.verify().unwrap();
    path.leaf.names(&[&dns(HOST), &der(0x81, &[b"admin@example.com"])]);
    refused!(path.verify(), UnsupportedNameConstraint { kind: "e-mail addresses", .. });

    // No name below is an e-mail address, so the root's constraint is the one at fault.
    path.leaf.names(&[&dns(HOST)]);
    path.root.permit(&dns("example.org"));
    refused!(path.verify(), NameConstraints { .. });
}

#[test]
fn pre_standard_dilithium_is_called_so_in_a_key_and_in_a_signature() {
    const DILITHIUM: &str = "1.3.6.1.4.1.2.267.7.6.5";
    let spki = sequence(&[&sequence(&[&oid(DILITHIUM)]), &der(3, &[&[0; 1953]])]);
    let holds = Path::with(|path| path.leaf.spki = spki);
    let signed = Path::with(|path| path.leaf.signature_oid = Some(DILITHIUM));
    assert_says(holds.verify().unwrap_err(), "pre-standard Dilithium");
    assert_says(signed.verify().unwrap_err(), "pre-standard Dilithium");
    let chain = kemtls_pki::Chain::from_der(&slices(&holds.chain()));
    assert_says(
        kemtls_pki::Identity::new(chain, key("ML-DSA-65")).unwrap_err(),
        "pre-standard Dilithium",
    );
}

#[test]
fn a_kem_leaf_may_claim_no_signing_usage() {
    for (algorithm, own) in [("ML-KEM-768", KEY_ENCIPHERMENT), ("X25519", KEY_AGREEMENT)] {
        for (bit, name) in [
            (DIGITAL_SIGNATURE, "digitalSignature"),
            (0x40, "nonRepudiation"),
            (KEY_CERT_SIGN, "keyCertSign"),
            (CRL_SIGN, "cRLSign"),
        ] {
            let path = Path::with(|path| path.leaf = Draft::leaf(algorithm, own | bit));
            refused!(path.verify(), SigningUsageOnKem { usage, .. } if *usage == name);
        }
    }
    let rsa_style = Draft::leaf("ECDSA-P256", DIGITAL_SIGNATURE | KEY_ENCIPHERMENT);
    Path::with(|path| path.leaf = rsa_style).verify().unwrap();
}

/// Checks a leaf's key of this algorithm, after a change to its bytes.
fn check_changed_key(algorithm: &str, change: fn(&mut Vec<u8>)) -> Result<(), VerifyError> {
    let mut path = Path::with(|path| path.leaf = Draft::leaf(algorithm, 0));
    let mut key = path.leaf.key.public_key().key().to_vec();
    change(&mut key);
    path.leaf.spki = sequence(&[&fields(&path.leaf.spki)[0], &der(3, &[&[0], &key])]);
    path.leaf.remove(KEY_USAGE);
    path.verify()?.check_key()
}

#[test]
fn a_key_that_no_handshake_could_use_is_found_without_one() {
    let off_the_curve: fn(&mut Vec<u8>) = |key| *key.last_mut().unwrap() ^= 1;
    let short: fn(&mut Vec<u8>) = |key| _ = key.pop();
    for (algorithm, change) in [
        ("ECDSA-P256", off_the_curve),
        ("MLKEM768-P256", off_the_curve),
        ("MLDSA44-ECDSA-P256", off_the_curve),
        ("Ed25519", short),
        ("ML-DSA-44", short),
        ("MLDSA44-Ed25519", short),
        ("ML-KEM-768", |key| key[..3].fill(0xff)),
        ("X25519", |key| key.fill(0)),
        ("RSA", |key| *key = sequence(&[&fields(key)[0], &[2, 1, 1]])),
        ("RSA", |key| *key = sequence(&[&der(2, &[&[0x7e; 300]]), &[2, 3, 1, 0, 1]])),
    ] {
        check_changed_key(algorithm, |_| ()).unwrap();
        let outcome = check_changed_key(algorithm, change);
        assert!(matches!(outcome, Err(InvalidKey(_))), "{algorithm}: {outcome:?}");
    }
}

#[test]
fn a_remembered_issuer_is_still_checked_for_all_but_its_signature() {
    use std::time::{Duration, SystemTime};

    use kemtls_ca::{Ca, Request};
    use kemtls_pki::{Purpose, VerifyError};

    let signature = kemtls_crypto::ALGORITHMS.signature("ML-DSA-44").unwrap();
    let ca = Ca::new(signature, signature).unwrap();
    let kem = kemtls_crypto::ALGORITHMS.key_algorithm("ML-KEM-512").unwrap();
    let identity = ca.issue(&Request::new(&["a.test"], kem)).unwrap();
    let (store, now) = (ca.trust_store().remembering_issuers(), SystemTime::now());
    let good: Vec<_> = identity.chain().certificates().collect();
    for _ in 0..2 {
        store.verify(&good, Purpose::Any, now).unwrap();
    }
    // A bit of each certificate's key, and of its signature.
    for (which, at) in [(0, 400), (0, good[0].len() - 9), (1, 400), (1, good[1].len() - 9)] {
        let (mut chain, mut damaged) = (good.clone(), good[which].to_vec());
        damaged[at] ^= 1;
        chain[which] = &damaged;
        assert_eq!(store.verify(&chain, Purpose::Any, now).unwrap_err(), VerifyError::BadSignature);
    }
    let later = store.verify(&good, Purpose::Any, now + Duration::from_secs(91 * 86_400));
    assert!(matches!(later, Err(VerifyError::Expired { .. })));
}
