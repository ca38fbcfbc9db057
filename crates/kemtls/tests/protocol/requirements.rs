//! What a client demands of a server.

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
fn a_requirement_makes_data_wait_for_the_servers_finished_unless_told_otherwise() {
    for requirement in ALL {
        let waiting = || client().require(requirement);
        let eager = waiting().send_before_server_finished(true);
        for (client, sends) in [(waiting(), false), (eager, true)] {
            let mut link = link(client, server(&KEM));
            assert_eq!(link.flight(Client).flight(Server).client.may_send(), sends);
        }
    }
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
