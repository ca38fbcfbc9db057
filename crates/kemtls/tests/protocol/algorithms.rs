//! Each row of the table in a handshake, and a row from outside it.

use kemtls::ALGORITHMS;

use crate::kit::*;

#[test]
fn every_group_carries_a_handshake() {
    for &group in ALGORITHMS.groups.iter() {
        let names = [group.info.name];
        let agreed = link(client().groups(names), server(&KEM).groups(names)).complete();
        assert_eq!((agreed.group, agreed.hello_retry), (group, false));
        assert_eq!(agreed.pq_key_exchange(), group.info.is_post_quantum());
    }
}

#[test]
fn a_hybrid_share_also_serves_its_classical_half() {
    for &hybrid in ALGORITHMS.groups.iter() {
        let Some((code, _)) = hybrid.classical_half else { continue };
        let half = ALGORITHMS.groups.iter().find(|group| group.code == code).unwrap().info.name;
        let client = client().groups([hybrid.info.name, half]);
        let agreed = link(client, server(&KEM).groups([half])).complete();
        assert_eq!((agreed.group.code, agreed.hello_retry), (code, false));
    }
}

#[test]
fn every_kem_authenticates_both_sides_in_the_full_handshake_and_in_pdk() {
    // The two larger McEliece sets are slow to generate; the command line's tests use them.
    for row in ALGORITHMS.kems.iter().filter(|row| row.kem.sizes().public_key < 500_000) {
        authenticates_both_sides(row.info.name, |client| client, |server| server);
    }
}

#[test]
fn a_kem_with_only_the_required_methods_is_a_group_and_a_certificate_key() {
    let group = authenticates_both_sides(own_kem::NAME, with_own_kem, with_own_kem);
    assert_eq!(group, own_kem::NAME);
}

/// Gives the group's name.
fn authenticates_both_sides(
    kem: &str,
    adjust_client: fn(ClientBuilder) -> ClientBuilder,
    adjust_server: fn(ServerBuilder) -> ServerBuilder,
) -> &'static str {
    let client = client().identity(for_client(&CA, kem)).cache_in_memory();
    let server = server(&for_server(&CA, kem)).require_client_auth(CA.trust_store());
    let (client, server) = (adjust_client(client).build(), adjust_server(server).build());
    let (client, server) = (client.unwrap(), server.unwrap());
    let groups = [Protocol::Kemtls, Protocol::KemtlsPdk].map(|protocol| {
        let agreed = Link::new(&client, &server).complete();
        assert_eq!(agreed.protocol, protocol);
        assert_eq!(agreed.server_auth.algorithm.info().name, kem);
        assert_eq!(agreed.client_auth, Some(agreed.server_auth));
        assert_eq!(agreed.pq_authentication(), kem != "X25519");
        agreed.group.info.name
    });
    groups[1]
}

#[test]
fn every_signature_authenticates_both_sides() {
    // The SLH-DSA sets differ only inside the algorithm, and all but this one are slow.
    let wanted = |name: &&str| !name.starts_with("SLH-DSA") || name.ends_with("128f");
    for name in ALGORITHMS.signatures.iter().map(|row| row.info.name).filter(wanted) {
        let both = request(&[HOST], name).usage(kemtls::pki::Usage::Both);
        let both = CA.issue(&both).unwrap();
        let server = server(&both).require_client_auth(CA.trust_store());
        let agreed = link(client().identity(both), server).complete();
        assert_eq!(agreed.server_auth.algorithm.info().name, name);
        assert_eq!(agreed.client_auth, Some(agreed.server_auth));
    }
}

#[test]
fn every_cipher_suite_carries_every_kind_of_handshake_and_a_key_update() {
    for &suite in ALGORITHMS.cipher_suites.iter() {
        for flow in [&SIGNED_MUTUAL, &KEMTLS_MUTUAL, &PDK_MUTUAL, &RESUMED] {
            for client in [|client| client, retrying] {
                let mut link = flow.link_with(|c| client(c).cipher_suites([suite.name]), |s| s);
                link.run().client.library().update_keys().unwrap();
                let agreed = link.complete();
                assert_eq!(agreed.cipher_suite, suite);
                assert_eq!(agreed.resumed, flow.holds == Holds::Ticket);
            }
        }
    }
}
