//! `known_issuers` and `certificate_authorities`.

use kemtls::{
    Identity, TrustStore,
    pki::{Ca, Chain, LoadOptions},
};

use crate::kit::{crypto::sha256, *};

/// The roots of these CAs, each with its issuer.
fn trust(cas: &[&Ca]) -> TrustStore {
    let all = cas.iter().flat_map(|ca| [ca.root().leaf(), ca.issuer().leaf()]);
    TrustStore::from_der(all, LoadOptions::default()).unwrap()
}

fn id(ca: &Ca) -> Vec<u8> {
    sha256(ca.issuer().leaf())[..8].into()
}

fn listed(link: &Link, from: Side) -> Option<Vec<u8>> {
    let kind = if from == Client { CLIENT_HELLO } else { CERTIFICATE_REQUEST };
    link.message(from, kind).extension(KNOWN_ISSUERS)
}

fn sends_issuer(link: &Link, from: Side) -> bool {
    contains(&link.message(from, CERTIFICATE).body, CA.issuer().leaf())
}

#[test]
fn both_chains_go_without_a_known_issuer_and_arrive_whole() {
    for (flow, retry) in [(&KEMTLS_MUTUAL, false), (&SIGNED_MUTUAL, false), (&KEMTLS_MUTUAL, true)]
    {
        let client = flow.client_builder().trust(trust(&[&OTHER_CA, &CA]));
        let client = if retry { retrying(client) } else { client };
        let mut link = link(client, flow.server_builder().require_client_auth(trust(&[&CA])));
        assert!(link.complete().issuers_omitted && link.server.agreed().issuers_omitted);
        assert_eq!(listed(&link, Client), Some(field(1, &[id(&OTHER_CA), id(&CA)].concat())));
        assert_eq!(listed(&link, Server), Some(field(1, &id(&CA))));
        assert!(!sends_issuer(&link, Client) && !sends_issuer(&link, Server));
        assert_eq!(link.client.library().peer().unwrap().chain(), Some(flow.server.chain()));
        assert_eq!(
            link.server.library().peer().unwrap().chain(),
            Some(flow.client.unwrap().chain())
        );
    }
}

#[test]
fn a_side_with_the_extension_off_neither_lists_nor_leaves_out() {
    for off in [Client, Server] {
        let client =
            KEMTLS_MUTUAL.client_builder().trust(trust(&[&CA])).known_issuers(off != Client);
        let server = server(&KEM).require_client_auth(trust(&[&CA])).known_issuers(off != Server);
        let mut link = link(client, server);
        assert!(!link.complete().issuers_omitted && listed(&link, off).is_none());
        assert!(sends_issuer(&link, Client) && sends_issuer(&link, Server));
    }
}

#[test]
fn no_issuer_is_listed_under_a_bundle_of_many_roots() {
    let curve = kemtls::ALGORITHMS.signature("ECDSA-P256").unwrap();
    let others: Vec<_> = (0..16).map(|_| Ca::new(curve, curve).unwrap()).collect();
    for (count, is_listed) in [(15, true), (16, false)] {
        let roots = others[..count].iter().chain([&*CA]).map(|ca| ca.root().leaf());
        let roots = TrustStore::from_der(roots, LoadOptions::default()).unwrap();
        let client = client().trust(roots).resumption(false).build().unwrap();
        let server = server(&KEM).build().unwrap();
        Link::new(&client, &server).complete();
        let mut second = Link::new(&client, &server);
        second.complete();
        assert_eq!(listed(&second, Client).is_some(), is_listed);
    }
}

#[test]
fn an_issuer_is_learned_only_from_the_validated_path_of_a_finished_handshake() {
    let padded = |identity: &Identity| {
        let chain: Vec<_> =
            identity.chain().certificates().chain([OTHER_CA.issuer().leaf()]).collect();
        Identity::new(Chain::from_der(&chain), identity.key().clone()).unwrap()
    };
    let client = client().resumption(false).identity(padded(&CLIENT_KEM)).build().unwrap();
    let server = server(&padded(&KEM)).require_client_auth(CA.trust_store()).build().unwrap();
    Link::new(&client, &server).edit(Client, FINISHED, |finished| flip_last(&mut finished.body));
    for expected in [None, Some(field(1, &id(&CA)))] {
        let mut link = Link::new(&client, &server);
        assert_eq!(link.complete().issuers_omitted, expected.is_some());
        assert_eq!([listed(&link, Client), listed(&link, Server)], [expected.clone(), expected]);
        assert!(contains(&link.message(Server, CERTIFICATE).body, OTHER_CA.issuer().leaf()));
    }
}

#[test]
fn eight_issuers_are_listed_and_one_that_gives_way_still_serves_the_handshakes_that_listed_it() {
    let ed25519 = kemtls::ALGORITHMS.signature("Ed25519").unwrap();
    let cas: Vec<_> = (0..9).map(|_| Ca::new(ed25519, ed25519).unwrap()).collect();
    let roots = TrustStore::from_der(cas.iter().map(|ca| ca.root().leaf()), LoadOptions::default());
    let client = client().trust(roots.unwrap()).resumption(false).build().unwrap();
    let to = |ca| Link::new(&client, &server(&for_server(ca, DEFAULT_KEM)).build().unwrap());
    to(&cas[0]).complete();
    let mut waiting = to(&cas[0]);
    cas[1..].iter().for_each(|ca| _ = to(ca).complete());
    assert!(waiting.complete().issuers_omitted);
    let mut link = to(&cas[1]);
    assert!(!link.complete().issuers_omitted);
    assert_eq!(listed(&link, Client).unwrap().len(), 1 + 8 * 8);
}

#[test]
fn a_cached_chain_is_recognised_whether_or_not_the_server_leaves_issuers_out() {
    let client = client().trust(trust(&[&CA])).cache_in_memory().resumption(false).build().unwrap();
    let to = |on| Link::new(&client, &server(&SIGNING).known_issuers(on).build().unwrap());
    let mut first = to(true);
    first.complete();
    let shortened = sha256(&first.message(Server, CERTIFICATE).encoded());
    for on in [true, false] {
        let mut link = to(on);
        assert!(link.complete().cached_certificate);
        assert_eq!(link.message(Server, CERTIFICATE).body[1..] == shortened, on);
    }
}

#[test]
fn an_id_that_was_slipped_in_only_makes_the_handshake_fail() {
    let mut link = KEMTLS_MUTUAL.link();
    link.edit(Server, CERTIFICATE_REQUEST, |request| {
        request.set(KNOWN_ISSUERS, &field(1, &id(&CA)))
    });
    assert!(!sends_issuer(&link, Client));
    link.assert_learnt_nothing(Client).assert_learnt_nothing(Server);
}

#[test]
fn a_leaf_is_sent_even_if_its_own_id_is_listed() {
    let ids = field(1, &sha256(KEM.chain().leaf())[..8]);
    let mut link = KEMTLS.link();
    link.edit(Client, CLIENT_HELLO, |hello| hello.set(KNOWN_ISSUERS, &ids));
    assert_eq!(link.message(Server, CERTIFICATE).body, certificate_body(&KEM));
}

#[test]
fn a_list_of_another_length_is_refused_in_every_flow() {
    for body in [vec![], field(1, &[]), field(1, &[7; 9]), field(1, &[7; 72]), vec![8; 10]] {
        for flow in [&KEMTLS, &PDK, &RESUMED] {
            let mut link = flow.link();
            link.edit(Client, CLIENT_HELLO, |hello| hello.set(KNOWN_ISSUERS, &body));
            link.assert_refused(Server, Alert::DECODE_ERROR, "known_issuers");
        }
        let mut link = KEMTLS_MUTUAL.link();
        link.edit(Server, CERTIFICATE_REQUEST, |request| request.set(KNOWN_ISSUERS, &body));
        link.assert_refused(Client, Alert::DECODE_ERROR, "known_issuers");
    }
}

#[test]
fn a_second_hello_must_list_the_same_issuers() {
    let mut link = KEMTLS.link_after_retry(true);
    link.flight(Client).flight(Server);
    link.edit(Client, CLIENT_HELLO, |hello| hello.set(KNOWN_ISSUERS, &field(1, &id(&CA))));
    link.assert_refused(Server, Alert::ILLEGAL_PARAMETER, "changed its ClientHello");
}

#[test]
fn a_client_prefers_a_chain_from_a_named_ca_to_a_stronger_one() {
    let (stranger, ours) = (for_client(&OTHER_CA, "ML-DSA-44"), for_client(&CA, "ECDSA-P256"));
    let mut link = SIGNED_MUTUAL
        .link_between(client().identity(stranger).identity(ours), SIGNED_MUTUAL.server_builder());
    assert_eq!(link.complete().client_auth.unwrap().algorithm.info().name, "ECDSA-P256");
    let names = link.message(Server, CERTIFICATE_REQUEST).extension(CERTIFICATE_AUTHORITIES);
    assert_eq!(names, Some(field(2, &field(2, &CA.root().issuer_names().unwrap()[0]))));
}

#[test]
fn a_server_can_keep_the_names_of_its_client_cas_to_itself() {
    let mut link = SIGNED_MUTUAL.link_with(|it| it, |server| server.name_client_cas(false));
    link.complete();
    assert_eq!(link.message(Server, CERTIFICATE_REQUEST).extension(CERTIFICATE_AUTHORITIES), None);
}

#[test]
fn a_malformed_list_of_cas_is_refused() {
    for body in [vec![], field(2, &[]), field(2, &field(2, &[])), field(2, &[0, 9, 1])] {
        let mut link = SIGNED_MUTUAL.link();
        link.edit(Server, CERTIFICATE_REQUEST, |request| {
            request.set(CERTIFICATE_AUTHORITIES, &body)
        });
        link.assert_refused(Client, Alert::DECODE_ERROR, "certificate_authorities");
    }
}

#[test]
fn a_server_with_very_many_roots_names_none() {
    let ed25519 = kemtls::ALGORITHMS.signature("Ed25519").unwrap();
    let cas: Vec<_> = (0..120).map(|_| Ca::new(ed25519, ed25519).unwrap()).collect();
    let cas: Vec<_> = cas.iter().chain([&*CA]).collect();
    let mut link =
        KEMTLS_MUTUAL.link_with(|it| it, |server| server.require_client_auth(trust(&cas)));
    link.complete();
    assert_eq!(link.message(Server, CERTIFICATE_REQUEST).extension(CERTIFICATE_AUTHORITIES), None);
}
