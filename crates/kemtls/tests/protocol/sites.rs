//! A configuration for each name, and a server's previous key.

use crate::kit::*;

fn dial(client: &ClientConfig, name: &str, server: &ServerConfig) -> Link {
    Link::between(End::client(client, name), End::server(server))
}

#[test]
fn the_name_asked_picks_the_configuration_exact_before_wildcard() {
    let names = ["a.site.test", "b.site.test", "deep.b.site.test", "site.test", "127.0.0.1"];
    let identity = CA.issue(&request(&names, DEFAULT_KEM)).unwrap();
    let speaking = |protocol| server(&identity).alpn([protocol]);
    let server = speaking("default")
        .for_name("*.Site.Test", speaking("wildcard").build().unwrap())
        .for_name("A.site.test.", speaking("exact").build().unwrap());
    let server = server.build().unwrap();
    let client = client().alpn(["default", "wildcard", "exact"]);
    for client in [client, retrying(self::client()).alpn(["default", "wildcard", "exact"])] {
        let client = client.build().unwrap();
        let chosen = names.map(|name| dial(&client, name, &server).complete().alpn.unwrap());
        assert_eq!(chosen, ["exact", "wildcard", "default", "default", "default"].map(Vec::from));
    }
}

#[test]
fn a_name_that_picked_the_configuration_is_acknowledged() {
    let identity = CA.issue(&request(&[HOST, OTHER_HOST], DEFAULT_KEM)).unwrap();
    let server = server(&identity).for_name(HOST, server(&identity).build().unwrap());
    let (server, client) = (server.build().unwrap(), client().build().unwrap());
    // The second handshake is a resumption, in which no name is acknowledged.
    let acknowledged = [HOST, HOST, OTHER_HOST].map(|name| {
        let mut link = dial(&client, name, &server);
        link.complete();
        link.message(Server, ENCRYPTED_EXTENSIONS).extension(SERVER_NAME).is_some()
    });
    assert_eq!(acknowledged, [true, false, false]);
}

#[test]
fn a_names_client_roots_bind_every_flow_under_that_name() {
    let identity = CA.issue(&request(&[HOST, OTHER_HOST], DEFAULT_KEM)).unwrap();
    let strict = server(&identity).require_client_auth(OTHER_CA.trust_store()).build().unwrap();
    let server = server(&identity).require_client_auth(CA.trust_store());
    let server = server.for_name(OTHER_HOST, strict).build().unwrap();
    for builder in [client, || client().cache_in_memory()] {
        let ours = builder().identity(CLIENT_KEM.clone()).build().unwrap();
        let theirs = builder().identity(UNTRUSTED_CLIENT.clone()).build().unwrap();
        for _ in 0..2 {
            dial(&ours, HOST, &server).complete();
            dial(&theirs, OTHER_HOST, &server).complete();
            for (client, name) in [(&ours, OTHER_HOST), (&theirs, HOST)] {
                dial(client, name, &server).run().assert_refused(Server, Alert::UNKNOWN_CA, "");
            }
        }
    }
}

#[test]
fn names_that_could_never_be_served_are_refused() {
    let site = || server(&KEM).build().unwrap();
    let nested = server(&KEM).for_name(HOST, site()).build().unwrap();
    for (builder, complaint) in [
        (server(&KEM).for_name("10.0.0.1", site()), "is an address"),
        (server(&KEM).for_name("a.*.test", site()), "wildcard"),
        (server(&KEM).for_name("a.test", site()).for_name("A.TEST.", site()), "two configurations"),
        (server(&KEM).for_name("a.test", nested), "names of its own"),
    ] {
        assert_says(builder.build().unwrap_err(), complaint);
    }
}

#[test]
fn a_previous_key_serves_pdk_and_is_never_presented() {
    for current in [&*KEM, &*ECDSA] {
        let rotated = || server(current).previous_identity(OLD_KEM.clone());
        assert_eq!(link(pinning(&OLD_KEM), rotated()).complete().protocol, Protocol::KemtlsPdk);

        let mut fresh = link(client(), rotated());
        fresh.complete();
        let presented = fresh.client.library().peer().unwrap().fingerprint();
        assert_eq!(presented, current.public_key().fingerprint());
    }
}

#[test]
fn a_previous_key_holds_only_under_its_own_names() {
    let current = CA.issue(&request(&[OTHER_HOST], DEFAULT_KEM)).unwrap();
    let server = server(&current).previous_identity(OLD_KEM.clone()).build().unwrap();
    let client = pinning(&OLD_KEM).trust(CA.trust_store()).build().unwrap();
    assert!(dial(&client, OTHER_HOST, &server).complete().stored_key_declined);
}

#[test]
fn a_previous_key_must_be_a_kem_key_beside_a_current_one() {
    let signing = server(&KEM).previous_identity(ECDSA.clone());
    assert_says(signing.build().unwrap_err(), "must be a KEM key");
    let alone = ServerConfig::builder().previous_identity(KEM.clone());
    assert_says(alone.build().unwrap_err(), "at least one certificate");
}

#[test]
fn names_that_share_their_identities_each_get_their_own_certificate() {
    let names = ["a.site.test", "*.site.test", OTHER_HOST];
    let identities = names.map(|name| CA.issue(&request(&[name], DEFAULT_KEM)).unwrap());
    let all = identities.iter().cloned().fold(server(&KEM), ServerBuilder::identity);
    let all = all.build().unwrap();
    let sharing = || ServerConfig::builder().key_log(KeyLog).identities_of(&all);
    let server = sharing().for_name("*.site.test", sharing().build().unwrap()).build().unwrap();
    for (asked, given) in ["a.site.test", "b.site.test", OTHER_HOST].into_iter().zip(names) {
        let mut link = dial(&client().build().unwrap(), asked, &server);
        link.complete();
        assert_eq!(link.client.library().peer().unwrap().names(), [given]);
    }
}

#[test]
fn an_open_connection_does_not_keep_its_configuration_alive() {
    let witness = std::sync::Arc::new(());
    let clock = || {
        let witness = witness.clone();
        move || {
            let _held = &witness;
            std::time::SystemTime::now()
        }
    };
    let mut link = link(client().cache_in_memory().clock(clock()), server(&KEM).clock(clock()));
    assert_eq!(std::sync::Arc::strong_count(&witness), 3);
    link.complete();
    assert_eq!(std::sync::Arc::strong_count(&witness), 1);
}
