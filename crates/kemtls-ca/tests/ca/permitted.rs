//! URIs as names, and the constraints that a CA sets on its own issuer.

use kemtls_ca::*;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::*;

use crate::{
    kit::*,
    rotation::{check, root_key, rotate},
};

const APP: &str = "spiffe://example.org/app";

fn permitting(names: &[&str]) -> Ca {
    let row = ALGORITHMS.signature("Ed25519").unwrap();
    Ca::new_permitting(row, row, &Permitted::only(names).unwrap(), &ALGORITHMS).unwrap()
}

#[test]
fn a_uri_is_certified_from_a_request_and_is_never_the_common_name() {
    let ca = ca("Ed25519");
    let csr = Csr::new(&["SPIFFE://Example.ORG/App", "urn:dev:7"], &key("Ed25519")).unwrap();
    let issued =
        ca.sign(&ca.accept(&csr, &CsrPolicy::default()).unwrap(), &Terms::default()).unwrap();
    assert_eq!(issued.summary.names, ["spiffe://example.org/App", "urn:dev:7"]);
    assert_eq!(issued.summary.subject, "");
    for bad in
        ["spiffe://example.org/*", "spiffe:///a", "spiffe://a/b c", "https://a.test/", "1://a"]
    {
        assert!(ca.issue(&Request::new(&[bad], algorithm("X25519"))).is_err(), "{bad}");
    }
}

#[test]
fn the_ca_issues_exactly_what_peers_accept_from_a_thief_of_its_key() {
    let names = [
        "example.org",
        "a.b.example.org",
        "*.example.org",
        "badexample.org",
        "10.1.2.3",
        "11.0.0.1",
        "fd00::1",
        APP,
        "spiffe://a.example.org/app",
        "spiffe://example.org@evil.test/app",
        "urn:dev:7",
    ];
    let cases: [(&[&str], &str); 6] = [
        (&[], "yyyyyyyyyyy"),
        (&["Example.org"], "yyy----yy--"),
        (&["*.example.org"], "-yy-----y--"),
        (&["10.0.0.0/9"], "----y------"),
        (&["spiffe://example.org", "fd00::/8"], "------yy---"),
        (&["11.0.0.1", "b.example.org"], "-y---y-----"),
    ];
    for (permitted, expected) in cases {
        let folder = tempfile::tempdir().unwrap();
        let ca = permitting(permitted).save(&folder, Overwrite::No).unwrap();
        let subject = ca.issuers().unwrap().remove(0).summary.subject;
        let key = PrivateKey::load(folder.path().join("issuer.key")).unwrap();
        let thief = Draft { key, ..Draft::ca(&subject.replace("CN=", ""), "Ed25519") };
        for (name, expected) in names.into_iter().zip(expected.chars()) {
            let mut leaf = Draft::leaf("Ed25519", DIGITAL_SIGNATURE);
            leaf.names(&[&kemtls_x509::name::encode(name)]);
            let stolen = Chain::from_der(&[&leaf.signed_by(&thief), ca.issuer().leaf()]);
            let issued = ca.issue(&Request::new(&[name], algorithm("X25519")));
            let verdicts = [issued.is_ok(), check(&ca, &stolen).is_ok()];
            assert_eq!(verdicts, [expected == 'y'; 2], "{name} under {permitted:?}");
        }
    }
}

#[test]
fn what_no_constraint_can_express_is_refused() {
    for bad in [APP, "urn:dev", "10.0.0.1/8", "10.0.0.0/33", "a b", "*", ""] {
        assert!(Permitted::only(&[bad]).is_err(), "{bad}");
    }
}

#[test]
fn a_rotation_keeps_the_constraints_unless_it_is_given_others() {
    let folder = tempfile::tempdir().unwrap();
    permitting(&["a.test"]).save(&folder, Overwrite::No).unwrap();
    // An earlier release would ignore them.
    assert_eq!(std::fs::read(folder.path().join("format")).unwrap(), b"3\n");
    let permits = |ca: Ca| ["a.test", "b.test"].map(|name| ca.check_names(&[name]).is_ok());
    assert_eq!(permits(rotate(&folder)), [true, false]);
    let other = NewIssuer::default().permitted(Permitted::only(&["b.test"]).unwrap());
    assert_eq!(
        permits(Ca::rotate(&folder, &root_key(&folder), &other, &ALGORITHMS).unwrap()),
        [false, true]
    );
}
