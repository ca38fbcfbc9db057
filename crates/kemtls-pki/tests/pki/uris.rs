//! URIs as names: in leaves, in access rules and under name constraints.

use kemtls_pki::{NamePattern, VerifyError::*, canonical_name};

use crate::kit::*;

const APP: &str = "spiffe://example.org/app";

fn uri(text: &str) -> Vec<u8> {
    der(0x86, &[text.as_bytes()])
}

#[test]
fn a_server_is_checked_by_its_uri_whose_path_must_match_exactly() {
    let path =
        Path::with(|path| _ = path.leaf.names(&[&uri("SPIFFE://Example.org/app"), &dns(HOST)]));
    assert_eq!(path.verify_for(APP).and(path.verify()).unwrap().names(), [APP, HOST]);
    for other in ["spiffe://example.org/App", "spiffe://example.org/app/", "example.org"] {
        refused!(path.verify_for(other), WrongName { .. });
    }
}

#[test]
fn a_uri_cannot_pose_as_another_kind_of_name_nor_another_kind_as_a_uri() {
    let posing = [uri(HOST), uri("fd00::1"), uri("spiffe://a/b\nc"), dns(APP)];
    let path = Path::with(|path| _ = path.leaf.names(&posing.each_ref().map(Vec::as_slice)));
    assert!(path.verify_as(kemtls_pki::Purpose::Any).unwrap().names().is_empty());
    assert!(!NamePattern::parse("*.example.org").unwrap().matches("spiffe://a.example.org"));
    // ACME and routes take hosts alone.
    assert_says(canonical_name(APP).unwrap_err(), "the host alone");
}

#[test]
fn a_rule_is_an_exact_uri_or_all_that_is_below_one() {
    let rules = [APP, "spiffe://Example.org/app/*", "spiffe://example.org/*"]
        .map(|it| NamePattern::parse(it).unwrap());
    for (name, expected) in [
        (APP, [true, false, true]),
        ("spiffe://example.org/app/a/b", [false, true, true]),
        ("spiffe://example.org/application", [false, false, true]),
        ("spiffe://example.org/APP", [false, false, true]),
        ("spiffe://example.org/app/%2E./admin", [false; 3]),
        ("spiffe://example.org.evil.test/app", [false; 3]),
    ] {
        assert_eq!(rules.each_ref().map(|rule| rule.matches(name)), expected, "{name}");
    }
    for bad in
        ["spiffe://*", "spiffe://example.org/a*", "spiffe://*.example.org/a", "spiffe://a/*/b/*"]
    {
        assert!(NamePattern::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_constraint_on_uris_binds_every_uri_of_the_leaf_even_an_invalid_one() {
    for (mut path, _) in
        Path::with_each(|ca| _ = ca.permit(&uri("example.org"))).into_iter().skip(1)
    {
        path.leaf.names(&[&dns(HOST), &uri(APP)]);
        path.verify().unwrap();
        for other in ["spiffe://a.example.org/app", "spiffe://example.org/a b", "urn:a"] {
            path.leaf.names(&[&dns(HOST), &uri(APP), &uri(other)]);
            refused!(path.verify(), NameConstraints { .. });
        }
    }
    let mut path = Path::with(|path| _ = path.issuer.exclude(&uri(".example.org")));
    path.leaf.names(&[&uri(APP)]);
    path.verify_for(APP).unwrap();
    for other in
        ["spiffe://A.example.org:1/x", "spiffe://a.example.org./x", "spiffe://a.%65xample.org/x"]
    {
        path.leaf.names(&[&uri(APP), &uri(other)]);
        refused!(path.verify_for(APP), NameConstraints { .. });
    }
}

#[test]
fn the_signature_covers_the_uris() {
    let path = Path::with(|path| _ = path.leaf.names(&[&dns(HOST), &uri(APP)]));
    let mut chain = path.chain();
    chain[0] = replaced(&chain[0], b"org/app", b"org/adm");
    refused!(verify(&path.store(), &chain), BadSignature);
}
