//! What a client demands of a server, and a server of its clients.

use kemtls::Requirement::{self, Kemtls, PqAuthentication, PqKeyExchange};

use crate::kit::*;

const ALL: [Requirement; 3] = [PqKeyExchange, PqAuthentication, Kemtls];

/// Runs a client that writes as soon as it is let.
fn assert_gets_no_data(mut link: Link, text: &str) {
    for _ in 0..4 {
        assert!(link.flight(Client).flight(Server).client.write(b"secret").is_err());
    }
    assert_says(link.assert_learnt_nothing(Client).client.failure(), text);
    assert_eq!(link.count(Client, DATA) + link.count(Client, Content::Message(FINISHED)), 0);
}

#[test]
fn a_server_that_meets_every_requirement_is_served() {
    for flow in [&KEMTLS, &KEMTLS_MUTUAL, &PDK, &PDK_MUTUAL] {
        let mut link = flow.link_with(|c| ALL.into_iter().fold(c, ClientBuilder::require), |s| s);
        assert_eq!(link.complete().protocol, flow.shape(false).protocol);
    }
}

#[test]
fn a_server_that_falls_short_gets_no_data() {
    for (requirement, server) in [
        (PqKeyExchange, server(&KEM).groups(["X25519", "P-256"])),
        (PqAuthentication, server(&ECDSA)),
        (PqAuthentication, server(&for_server(&CA, "X25519"))),
        (Kemtls, server(&SIGNING)),
    ] {
        let text = format!("{requirement} is required");
        assert_gets_no_data(link(client().require(requirement), server), &text);
    }
}

#[test]
fn one_classical_signature_on_the_chain_falls_short_of_pq_auth() {
    let [classical, lattice] =
        ["ECDSA-P256", "ML-DSA-44"].map(|name| kemtls::ALGORITHMS.signature(name).unwrap());
    for (root, issuer) in [(classical, lattice), (lattice, classical)] {
        let ca = kemtls::pki::Ca::new(root, issuer).unwrap();
        let client = client().trust(ca.trust_store()).require(PqAuthentication);
        let link = link(client, server(&for_server(&ca, DEFAULT_KEM)));
        assert_gets_no_data(link, "a signature on its chain is classical");
    }
}

#[test]
fn a_server_that_ignores_the_offer_is_refused() {
    let x25519 = for_server(&CA, "X25519");
    for (requirement, identity) in [(Kemtls, &*SIGNING), (PqAuthentication, &x25519)] {
        let mut link = link(client().require(requirement), server(&KEM));
        link.edit(Server, CERTIFICATE, |message| message.body = certificate_body(identity));
        assert_gets_no_data(link, "certificate was refused");
    }
    let mut link = link(client().require(PqKeyExchange), server(&KEM));
    link.edit(Server, SERVER_HELLO, |hello| hello.set(KEY_SHARE, &share(0x1D, &[9; 32])));
    assert_gets_no_data(link, "a group for which we sent no share");
}

#[test]
fn no_resumption_slips_under_a_requirement() {
    let resumes = |client: fn(ClientBuilder) -> ClientBuilder| {
        RESUMED.link_with(client, |server| server).complete().resumed
    };
    assert!(!resumes(|client| client.require(Kemtls)));
    assert!(!resumes(|client| client.require(PqAuthentication).groups(["X25519"])));
    assert!(resumes(|client| client.require(PqAuthentication)));
}

#[test]
fn settings_that_cannot_meet_a_requirement_are_refused_when_built() {
    for (client, text) in [
        (client().require(PqKeyExchange).groups(["X25519"]), "no group is post-quantum"),
        (pinning(&ECDSA).require(PqAuthentication), "pinned ECDSA-P256 key cannot be used"),
        (pinning(&SIGNING).require(Kemtls), "kemtls is required"),
        (client().require(Kemtls).identity(CLIENT_SIGNING.clone()), "no server could"),
    ] {
        assert_says(client.build().unwrap_err(), text);
    }
}

#[test]
fn a_server_refuses_a_client_that_falls_short_and_serves_one_that_does_not() {
    for (requirement, lacking) in [
        (PqKeyExchange, client().groups(["X25519"])),
        (PqAuthentication, pinning(&ECDSA)),
        (Kemtls, pinning(&SIGNING)),
    ] {
        let all = || server(&KEM).identity(SIGNING.clone()).identity(ECDSA.clone());
        let (lacking, strict) = (lacking.build().unwrap(), all().require(requirement));
        Link::new(&lacking, &all().build().unwrap()).complete();
        let (strict, text) = (strict.build().unwrap(), format!("falls short of {requirement}"));
        Link::new(&lacking, &strict).run().assert_refused(Server, Alert::HANDSHAKE_FAILURE, &text);
        let client = client().build().unwrap();
        for _ in 0..2 {
            assert!(requirement.is_met_by(&Link::new(&client, &strict).complete()));
        }
    }
}

#[test]
fn a_servers_pq_auth_covers_the_clients_chain_and_a_key_stored_for_pdk() {
    let weak = for_client(&CLASSICAL_CA, DEFAULT_KEM);
    for client in [client(), pinning(&KEM)] {
        let server = server(&KEM).require_client_auth(CLASSICAL_CA.trust_store());
        let mut link = link(client.identity(weak.clone()), server.require(PqAuthentication));
        link.run().assert_refused(Server, Alert::INSUFFICIENT_SECURITY, "pq-auth is required");
    }
    let weak = for_server(&CLASSICAL_CA, DEFAULT_KEM);
    let server = server(&weak).identity(KEM.clone()).require(PqAuthentication);
    let agreed = link(client().pin(weak.public_key().clone()), server).complete();
    assert!(agreed.stored_key_declined && agreed.pq_authentication());
}

#[test]
fn a_ticket_from_before_a_servers_requirement_does_not_slip_under_it() {
    for (requirement, groups, resumes) in [
        (PqAuthentication, "X25519", false),
        (PqAuthentication, "X25519MLKEM768", true),
        (Kemtls, "X25519MLKEM768", false),
    ] {
        let (client, keys) = (client().build().unwrap(), kemtls::TicketKeys::new());
        let server = || server(&KEM).ticket_keys(keys.clone()).groups([groups]);
        Link::new(&client, &server().build().unwrap()).complete();
        let mut link = Link::new(&client, &server().require(requirement).build().unwrap());
        assert_eq!((link.complete().resumed, link.offered(PRE_SHARED_KEY)), (resumes, true));
    }
}

#[test]
fn a_server_that_cannot_meet_its_requirement_is_refused_when_built() {
    let other = CA.issue(&request(&[OTHER_HOST], DEFAULT_KEM)).unwrap();
    let site = server(&other).identity(ECDSA.clone()).require(Kemtls).build().unwrap();
    for (server, text) in [
        (server(&KEM).require(PqKeyExchange).groups(["X25519"]), "no group is post-quantum"),
        (
            server(&ECDSA).require(PqAuthentication),
            "no certificate meets what is required: pq-auth",
        ),
        (server(&KEM).for_name(HOST, site), "no certificate for server.test meets"),
    ] {
        assert_says(server.build().unwrap_err(), text);
    }
}
