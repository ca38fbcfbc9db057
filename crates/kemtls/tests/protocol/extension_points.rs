//! A program's own resolver and verifier, and its choice of key shares and key algorithms.

use std::{
    error::Error as _,
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use kemtls::{
    ClientHello, ConfigError, Error, Identity, Requirement, Resolution, Resolver,
    danger::{Approval, Presented, Refusal, Verifier},
    pki::Purpose,
};

use crate::kit::*;

fn resolving(resolver: impl Resolver) -> ServerBuilder {
    ServerConfig::builder().key_log(KeyLog).resolver(resolver)
}

fn verifying(verifier: impl Verifier) -> ClientBuilder {
    ClientConfig::builder().key_log(KeyLog).danger_verifier(verifier)
}

fn anybody(_: &Presented<'_>) -> Result<Approval, Refusal> {
    Ok(Approval::default())
}

fn server_key(link: &mut Link) -> kemtls::PublicKey {
    link.complete();
    link.client.library().peer().unwrap().public_key().unwrap().clone()
}

#[test]
fn a_resolver_sees_the_offer_once_even_with_a_retry() {
    let (seen, site) = (Arc::new(Mutex::new(Vec::new())), server(&KEM).build().unwrap());
    let noted = seen.clone();
    let resolver = move |hello: &ClientHello<'_>| {
        assert_eq!(hello.server_name(), Some(HOST));
        assert!(hello.alpn().eq([&b"h2"[..], b"x"]) && hello.groups().eq([0x1D, 0x11EC]));
        assert!(hello.cipher_suites().eq([0x1301]) && hello.signature_schemes().eq([0xFF83]));
        assert!(hello.accepts(KEM.key().algorithm()) && !hello.accepts(ECDSA.key().algorithm()));
        noted.lock().unwrap().push(hello.stored_key().copied());
        Resolution::Use(site.clone())
    };
    let client =
        retrying(pinning(&KEM)).alpn(["h2", "x"]).cipher_suites(["TLS_AES_128_GCM_SHA256"]);
    let agreed = link(client, resolving(resolver)).complete();
    assert!(agreed.hello_retry && agreed.protocol == Protocol::KemtlsPdk);
    assert_eq!(*seen.lock().unwrap(), [Some(KEM.public_key().fingerprint())]);
}

#[test]
fn a_resolver_chooses_the_certificate_and_the_client_policy_by_the_protocol() {
    let admin =
        server(&OLD_KEM).alpn(["admin"]).require_client_auth(CA.trust_store()).build().unwrap();
    let resolver = move |hello: &ClientHello<'_>| match hello.alpn().any(|name| name == b"admin") {
        true => Resolution::Use(admin.clone()),
        false => Resolution::Default,
    };
    let server = server(&KEM).resolver(resolver).build().unwrap();
    let meet = |client: ClientBuilder| Link::new(&client.build().unwrap(), &server);
    assert_eq!(&server_key(&mut meet(client())), KEM.public_key());
    let trusted = client().alpn(["admin"]).identity(CLIENT_KEM.clone());
    assert_eq!(&server_key(&mut meet(trusted)), OLD_KEM.public_key());
    meet(client().alpn(["admin"])).run().assert_refused(Server, Alert::CERTIFICATE_REQUIRED, "");
}

#[test]
fn a_policy_that_a_resolver_would_void_is_refused() {
    let start = || resolving(|_: &ClientHello<'_>| Resolution::Default);
    for server in [
        start().require_client_auth(CA.trust_store()),
        start().require(kemtls::Requirement::PqKeyExchange),
    ] {
        let error = server.build().unwrap_err();
        assert!(matches!(error, kemtls::Error::Config(kemtls::ConfigError::PolicyWithoutIdentity)));
    }
}

#[test]
fn a_resolved_configuration_keeps_its_names_and_resumes_its_sessions() {
    let site = server(&OLD_KEM).for_name(HOST, server(&KEM).build().unwrap()).build().unwrap();
    let server = resolving(move |_: &ClientHello<'_>| Resolution::Use(site.clone()));
    let mut link = RESUMED.link_between(client(), server);
    assert_eq!(&server_key(&mut link), KEM.public_key());
    assert!(link.client.agreed().resumed);
}

#[test]
fn a_resolver_refuses_with_a_fatal_alert_and_without_a_choice_there_is_no_certificate() {
    for (resolution, alert) in [
        (Resolution::Refuse(Alert::UNRECOGNIZED_NAME), Alert::UNRECOGNIZED_NAME),
        (Resolution::Refuse(Alert::CLOSE_NOTIFY), Alert::INTERNAL_ERROR),
        (Resolution::Default, Alert::HANDSHAKE_FAILURE),
    ] {
        let server = resolving(move |_: &ClientHello<'_>| resolution.clone());
        link(client(), server).run().assert_refused(Server, alert, "");
    }
}

#[test]
fn a_resolver_that_would_never_be_asked_is_refused() {
    let site = resolving(|_: &ClientHello<'_>| Resolution::Default).build().unwrap();
    let error = server(&KEM).for_name(HOST, site).build().unwrap_err();
    assert!(matches!(error, Error::Config(ConfigError::NestedNames(_))));
}

#[test]
fn a_verifier_trusts_a_stranger_and_vouches_for_only_what_it_says() {
    let stranger = OTHER_CA.issue(&request(&[OTHER_HOST], DEFAULT_KEM)).unwrap();
    let mut plain = link(verifying(anybody), server(&stranger));
    assert!(!plain.complete().pq_authentication());
    let peer = plain.client.library().peer().unwrap();
    assert!(peer.names().is_empty() && peer.chain() == Some(stranger.chain()));

    let key = stranger.public_key().clone();
    let vouching = move |peer: &Presented<'_>| {
        assert!(matches!(peer.purpose, Purpose::Server(name) if name.as_str() == HOST));
        assert_eq!((peer.public_key, peer.chain.len()), (&key, 2));
        Ok(Approval::default().with_names(["friend"]).with_post_quantum(true))
    };
    let mut link = link(verifying(vouching), server(&stranger));
    assert!(link.complete().pq_authentication());
    assert_eq!(link.client.library().peer().unwrap().names(), ["friend"]);
}

#[test]
fn an_approved_chain_still_needs_its_key_and_the_requirements() {
    let client = verifying(anybody).build().unwrap();
    let other = for_server(&CA, "ML-DSA-44");
    for (victim, own) in [(&*KEM, &*OLD_KEM), (&*SIGNING, &other)] {
        custom().posing_as(victim, own).serving(&client).run().assert_learnt_nothing(Client);
    }
    let mut link = link(verifying(anybody).require(Requirement::PqAuthentication), server(&KEM));
    link.run().assert_refused(Client, Alert::INSUFFICIENT_SECURITY, "pq-auth is required");
}

#[derive(Debug)]
struct Banned;

impl fmt::Display for Banned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it is banned")
    }
}

impl std::error::Error for Banned {}

/// Approves until `is_banned` is set.
fn until(is_banned: &Arc<AtomicBool>) -> impl Verifier {
    let is_banned = is_banned.clone();
    move |peer: &Presented<'_>| match is_banned.load(Relaxed) {
        true => Err(Refusal::new(Alert::ACCESS_DENIED, Banned)),
        false => anybody(peer),
    }
}

#[test]
fn a_ticket_does_not_get_a_peer_past_a_verifier_that_has_changed_its_mind() {
    for side in [Client, Server] {
        let is_banned = Arc::new(AtomicBool::new(false));
        let (client, server) = match side {
            Client => (verifying(until(&is_banned)), server(&KEM)),
            Server => (
                client().identity(UNTRUSTED_CLIENT.clone()),
                server(&KEM).danger_require_client_auth(until(&is_banned)),
            ),
        };
        let (client, server) = (client.build().unwrap(), server.build().unwrap());
        Link::new(&client, &server).complete();
        assert_eq!(Link::new(&client, &server).complete().resumed, side == Client);
        is_banned.store(true, Relaxed);
        let mut link = Link::new(&client, &server);
        link.run().assert_refused(side, Alert::ACCESS_DENIED, "was refused: it is banned");
        assert!(link.end(side).failure().source().unwrap().is::<Banned>());
    }
}

#[test]
fn a_servers_verifier_decides_in_every_mutual_flow_and_anonymity_follows_the_policy() {
    let named = |peer: &Presented<'_>| {
        assert!(matches!(peer.purpose, Purpose::Client));
        Ok(Approval::from(CA.trust_store().verify(peer.chain, peer.purpose, peer.now)?))
    };
    for flow in [&SIGNED_MUTUAL, &KEMTLS_MUTUAL, &PDK_MUTUAL] {
        let mut link = flow.link_with(|c| c, |s| s.danger_require_client_auth(named));
        assert_eq!(link.complete().protocol, flow.shape(false).protocol);
        assert_eq!(link.server.library().peer().unwrap().names(), [CLIENT_NAME]);
    }
    link(client(), server(&KEM).danger_allow_client_auth(named)).complete();
    let mut link = link(client(), server(&KEM).danger_require_client_auth(named));
    link.run().assert_refused(Server, Alert::CERTIFICATE_REQUIRED, "");
}

#[test]
fn a_leaf_that_cannot_be_read_never_reaches_the_verifier() {
    let mut link = link(verifying(|_: &Presented<'_>| panic!("it was asked")), server(&KEM));
    link.edit(Server, CERTIFICATE, |item| item.body = vec![0, 0, 0, 6, 0, 0, 1, 0x30, 0, 0]);
    link.assert_refused(Client, Alert::BAD_CERTIFICATE, "certificate was refused");
}

#[test]
fn no_roots_vouch_for_a_peer_that_only_a_verifier_approved() {
    let standing = |client| {
        let mut link = link(client, server(&KEM));
        link.complete();
        link.client
            .library()
            .peer()
            .unwrap()
            .standing(&CA.trust_store(), kemtls::pki::Usage::Server)
    };
    assert_eq!(standing(client()), kemtls::pki::Standing::Trusted);
    assert_eq!(standing(verifying(anybody)), kemtls::pki::Standing::Untrusted);
}

#[test]
fn a_verifier_beside_roots_or_a_cache_is_refused() {
    for builder in [client(), ClientConfig::builder().cache_in_memory()] {
        let error = builder.danger_verifier(anybody).build().unwrap_err();
        assert!(matches!(error, Error::Config(ConfigError::VerifierConflict)));
    }
}

#[test]
fn key_shares_go_in_the_order_of_the_groups_and_save_a_retry() {
    let retries = |shares: &[&str]| {
        link(client().key_shares(shares), server(&KEM).groups(["P-384"])).complete().hello_retry
    };
    assert!(!retries(&["P-384", "X25519MLKEM768"]));
    assert!(retries(&["X25519"]) && retries(&[]));
    let error = client().require(Requirement::PqKeyExchange).key_shares(["X25519"]).build();
    assert!(matches!(error, Err(Error::Config(ConfigError::ShareNotOffered(_)))));
    assert!(matches!(client().key_shares(["X2519"]).build(), Err(Error::UnknownAlgorithm(_))));
}

#[test]
fn a_list_of_key_algorithms_binds_the_leaf_and_not_the_chain() {
    let both = || server(&KEM).identity(Identity::clone(&ECDSA));
    let mut chosen = link(client().server_key_algorithms(["ECDSA-P256"]), both());
    assert_eq!(&server_key(&mut chosen), ECDSA.public_key());
    let mut link = link(client().server_key_algorithms(["Ed25519"]), both());
    assert_says(link.run().client.failure(), "only the listed key algorithms were offered");
}
