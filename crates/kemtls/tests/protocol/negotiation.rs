//! What a server picks from an offer.

use kemtls::{ALGORITHMS, Identity, Requirement, algorithms::Algorithms};

use crate::kit::*;

fn listener(identities: &[&Identity]) -> ServerConfig {
    let more = identities[1..].iter().map(|&identity| identity.clone());
    more.fold(server(identities[0]), ServerBuilder::identity).build().unwrap()
}

#[track_caller]
fn assert_gets(client: ClientBuilder, name: &str, server: &ServerConfig, expected: &Identity) {
    let mut link = Link::between(End::client(&client.build().unwrap(), name), End::server(server));
    link.complete();
    assert_eq!(link.client.library().peer().unwrap().public_key(), Some(expected.public_key()));
}

fn table(edit: impl FnOnce(&mut Algorithms)) -> Algorithms {
    let mut table = ALGORITHMS.clone();
    edit(&mut table);
    table
}

#[test]
fn one_listener_gives_each_client_the_best_certificate_that_it_can_use() {
    let classical = for_server(&CLASSICAL_CA, "ECDSA-P256");
    let without_kems = table(|table| table.kems.to_mut().clear());
    let old = table(|table| {
        table.kems.to_mut().clear();
        table.signatures.to_mut().retain(|row| !row.info.is_post_quantum());
    });
    for order in [[&classical, &SIGNING, &KEM], [&KEM, &classical, &SIGNING]] {
        let server = listener(&order);
        assert_gets(client(), HOST, &server, &KEM);
        assert_gets(client().algorithms(without_kems.clone()), HOST, &server, &SIGNING);
        assert_gets(client().identity(CLIENT_SIGNING.clone()), HOST, &server, &SIGNING);
        let old = client().algorithms(old.clone()).trust(CLASSICAL_CA.trust_store());
        assert_gets(old, HOST, &server, &classical);
    }
}

#[test]
fn a_post_quantum_signature_beats_a_classical_kem() {
    assert_gets(client(), HOST, &listener(&[&for_server(&CA, "X25519"), &SIGNING]), &SIGNING);
}

#[test]
fn a_classically_certified_kem_beats_a_signature_unless_pq_auth_is_required() {
    let kem = for_server(&CLASSICAL_CA, DEFAULT_KEM);
    let server = listener(&[&SIGNING, &kem]);
    assert_gets(client().trust(CLASSICAL_CA.trust_store()), HOST, &server, &kem);
    assert_gets(client().require(Requirement::PqAuthentication), HOST, &server, &SIGNING);
    assert_gets(client(), HOST, &listener(&[&kem, &KEM]), &KEM);
}

#[test]
fn an_expired_certificate_gives_way_to_a_weaker_one_but_still_serves_its_pin() {
    let brief = CA.issue(&request(&[HOST], DEFAULT_KEM).days(1)).unwrap();
    let clock = Clock::new();
    let server = server(&brief).identity(ECDSA.clone()).clock(clock.reader()).build().unwrap();
    assert_gets(client(), HOST, &server, &brief);
    clock.advance(2 * DAY);
    assert_gets(client(), HOST, &server, &ECDSA);
    let agreed = Link::new(&pinning(&brief).build().unwrap(), &server).complete();
    assert_eq!(agreed.protocol, Protocol::KemtlsPdk);
}

#[test]
fn a_client_that_sends_no_name_gets_the_certificate_with_an_address() {
    let addressed = CA.issue(&request(&[HOST, "192.0.2.1"], "ECDSA-P256")).unwrap();
    let server = listener(&[&KEM, &addressed]);
    assert_gets(client(), "192.0.2.1", &server, &addressed);
    assert_gets(client(), HOST, &server, &KEM);
}

#[test]
fn a_chain_whose_signatures_the_client_listed_beats_a_stronger_one() {
    let checkable = for_server(&CLASSICAL_CA, DEFAULT_KEM);
    let old = table(|table| table.signatures.to_mut().retain(|row| !row.info.is_post_quantum()));
    let client = || client().algorithms(old.clone());
    let server = listener(&[&KEM, &checkable]);
    assert_gets(client().trust(CLASSICAL_CA.trust_store()), HOST, &server, &checkable);
    // With no such chain, the server sends what it has.
    assert_gets(client(), HOST, &listener(&[&KEM]), &KEM);
}

#[test]
fn the_server_name_comes_before_the_algorithm() {
    let other = CA.issue(&request(&[OTHER_HOST], "ECDSA-P256")).unwrap();
    let wildcard = CA.issue(&request(&["*.wild.test"], "Ed25519")).unwrap();
    let server = listener(&[&KEM, &other, &wildcard]);
    assert_gets(client(), HOST, &server, &KEM);
    assert_gets(client(), "OTHER.test.", &server, &other);
    assert_gets(client(), "a.wild.test", &server, &wildcard);

    let stranger = End::client(&client().build().unwrap(), "third.test");
    let mut link = Link::between(stranger, End::server(&server));
    link.run().assert_refused(Client, Alert::BAD_CERTIFICATE, "third.test");
}

#[test]
fn an_address_is_checked_but_not_sent_as_a_server_name() {
    let identity = CA.issue(&request(&["192.0.2.1"], DEFAULT_KEM)).unwrap();
    let client = End::client(&client().build().unwrap(), "192.0.2.1");
    let mut link = Link::between(client, End::server(&listener(&[&identity])));
    assert_eq!(link.complete().server_name, None);
    assert!(!link.offered(SERVER_NAME));
}

#[test]
fn a_stored_key_is_matched_only_under_a_name_of_its_certificate() {
    let other = CA.issue(&request(&[OTHER_HOST], DEFAULT_KEM)).unwrap();
    let server = listener(&[&KEM, &other]);
    let mut client = custom().storing_key(&other);
    let agreed = client.to(&server).complete();
    assert!(agreed.stored_key_declined && agreed.protocol == Protocol::Kemtls);

    client = custom().storing_key(&other);
    client.name = OTHER_HOST;
    assert_eq!(client.to(&server).complete().protocol, Protocol::KemtlsPdk);
}

#[test]
fn a_stored_key_need_not_be_among_the_offered_schemes() {
    let mut client = custom().storing_key(&KEM);
    client.settings.algorithms.kems.to_mut().clear();
    assert_eq!(client.to(&listener(&[&KEM])).complete().protocol, Protocol::KemtlsPdk);
}

#[test]
fn a_client_with_only_a_signing_certificate_is_told_why_a_kem_server_refuses_it() {
    let mut link = link(client().identity(CLIENT_SIGNING.clone()), server(&KEM));
    link.run().assert_refused(Server, Alert::HANDSHAKE_FAILURE, "needs a signing certificate");
    assert_says(link.client.failure(), "so KEMTLS was not offered");
}

#[test]
fn a_server_retries_to_reach_a_stronger_family_but_not_within_one() {
    for (offered, chosen, retried) in [
        (&["X25519", "SecP256r1MLKEM768"][..], "SecP256r1MLKEM768", true),
        (&["X25519", "MLKEM768"], "MLKEM768", true),
        (&["MLKEM1024", "X25519MLKEM768"], "X25519MLKEM768", true),
        (&["SecP384r1MLKEM1024", "X25519MLKEM768"], "SecP384r1MLKEM1024", false),
        (&["P-384", "X25519"], "P-384", false),
    ] {
        let agreed = link(client().groups(offered), server(&KEM)).complete();
        assert_eq!((agreed.group.info.name, agreed.hello_retry), (chosen, retried));
    }
}

#[test]
fn a_group_that_is_not_standard_must_be_named() {
    let mut link = link(client().groups(["P256-MLKEM512"]), server(&KEM));
    link.run().assert_refused(Server, Alert::HANDSHAKE_FAILURE, "no key exchange group");
}

#[test]
fn the_clients_order_picks_the_suite() {
    let suites = ["TLS_CHACHA20_POLY1305_SHA256", "TLS_AES_128_GCM_SHA256"];
    let agreed = link(client().cipher_suites(suites), server(&KEM)).complete();
    assert_eq!(agreed.cipher_suite.name, suites[0]);
    let mut link =
        link(client().cipher_suites(&suites[..1]), server(&KEM).cipher_suites(&suites[1..]));
    link.run().assert_refused(Server, Alert::HANDSHAKE_FAILURE, "no cipher suite");
}

#[test]
fn the_servers_order_picks_the_application_protocol_in_every_flow() {
    for flow in FLOWS {
        let mut link = flow.link_with(|c| c.alpn(["a", "b", "c"]), |s| s.alpn(["z", "c", "b"]));
        assert_eq!(link.complete().alpn.as_deref(), Some(&b"c"[..]));
        assert_eq!(link.server.agreed().alpn.as_deref(), Some(&b"c"[..]));
    }
}

#[test]
fn application_protocols_matter_only_if_both_sides_have_some() {
    assert_eq!(link(client().alpn(["a"]), server(&KEM)).complete().alpn, None);
    assert_eq!(link(client(), server(&KEM).alpn(["a"])).complete().alpn, None);
    let lenient = server(&KEM).alpn(["b"]).allow_other_alpn(true);
    assert_eq!(link(client().alpn(["a"]), lenient).complete().alpn, None);
    let mut link = link(client().alpn(["a"]), server(&KEM).alpn(["b"]));
    link.run().assert_refused(Server, Alert::NO_APPLICATION_PROTOCOL, "ALPN");
    assert_says(link.client.failure(), "none of our application protocols");
}

#[test]
fn a_kem_scheme_is_never_offered_for_signatures_on_certificates() {
    let mut link = KEMTLS_MUTUAL.link();
    link.complete();
    for offer in [link.message(Client, CLIENT_HELLO), link.message(Server, CERTIFICATE_REQUEST)] {
        let listed = offer.extension(SIGNATURE_ALGORITHMS_CERT).unwrap();
        assert!(!listed[2..].chunks(2).any(is_kem));
    }
}

#[test]
fn a_certificate_request_lists_only_schemes_of_the_servers_own_kind() {
    for (flow, kems) in [(&KEMTLS_MUTUAL, true), (&SIGNED_MUTUAL, false)] {
        let mut link = flow.link();
        let request = link.run().message(Server, CERTIFICATE_REQUEST);
        let listed = request.extension(SIGNATURE_ALGORITHMS).unwrap();
        assert!(listed[2..].chunks(2).all(|code| is_kem(code) == kems));
    }
}

fn is_kem(code: &[u8]) -> bool {
    ALGORITHMS.kems.iter().any(|row| usize::from(row.scheme) == number(code))
}
