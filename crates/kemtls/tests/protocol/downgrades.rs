//! A client that knows a server to be post-quantum accepts nothing less from its name.

use std::fs;

use kemtls::{Error, Identity, TrustStore};
use tempfile::tempdir;

use crate::{kit::*, revocation::revoking};

/// What a quantum computer could forge: a classical key, and a chain with a classical signature.
static FORGED: Shared<[Identity; 2]> =
    Shared::new(|| [ECDSA.clone(), for_server(&CLASSICAL_CA, DEFAULT_KEM)]);

fn both_roots() -> TrustStore {
    let roots = [&CA, &CLASSICAL_CA].map(|ca| ca.trust_store());
    let roots: Vec<_> = roots.iter().flat_map(TrustStore::certificates).collect();
    TrustStore::from_bytes(kemtls::pki::Chain::from_der(&roots).to_pem().as_bytes()).unwrap()
}

fn trusting() -> ClientBuilder {
    client().trust(both_roots())
}

fn to(client: &ClientConfig, server: ServerBuilder) -> Link {
    Link::new(client, &server.build().unwrap())
}

fn classical_group() -> ServerBuilder {
    server(&KEM).groups(["X25519"])
}

#[track_caller]
fn assert_refuses(client: &ClientConfig, server: ServerBuilder) {
    let mut link = to(client, server);
    link.run().assert_refused(Client, Alert::INSUFFICIENT_SECURITY, "allow-downgrade");
    assert!(matches!(link.client.failure(), Error::Downgrade { .. }));
    assert_says(link.server.failure(), "insufficient_security");
    assert_eq!(link.count(Client, Content::Message(FINISHED)), 0);
}

#[track_caller]
fn assert_refuses_all(client: &ClientConfig) {
    FORGED.iter().for_each(|forged| assert_refuses(client, server(forged)));
    assert_refuses(client, classical_group());
}

#[test]
fn a_ticket_or_a_cached_chain_refuses_a_classical_key_chain_or_group_however_often_it_is_tried() {
    for genuine in [&KEM, &SIGNING] {
        for client in [trusting(), trusting().cache_in_memory().resumption(false)] {
            let client = client.build().unwrap();
            to(&client, server(genuine)).complete();
            // More attempts than there are tickets.
            (0..2).for_each(|_| assert_refuses_all(&client));
            to(&client, server(genuine)).complete();
        }
    }
}

#[test]
fn a_file_in_the_cache_guards_a_new_process_and_outlasts_every_failure() {
    let folder = tempdir().unwrap();
    let process = || trusting().cache_in_folder(folder.path()).resumption(false);
    let stored = || fs::read_to_string(folder.path().join("server.test.pem")).unwrap();
    to(&process().build().unwrap(), server(&KEM)).complete();

    let client = process().build().unwrap();
    let mut cut = to(&client, server(&KEM));
    cut.inject(&Item::new(Server, Epoch::Plain, ALERT, &[2, 80])).assert_learnt_nothing(Client);
    assert_refuses_all(&client);
    assert_refuses_all(&process().build().unwrap());
    // This one cannot use a KEM key at all.
    assert_refuses(&process().identity(CLIENT_SIGNING.clone()).build().unwrap(), server(&ECDSA));

    let lenient = process().allow_downgrade(true).build().unwrap();
    for weaker in [server(&FORGED[0]), server(&FORGED[1]), classical_group()] {
        let mut link = to(&lenient, weaker);
        link.complete();
        assert!(link.client.library().is_downgraded());
    }
    assert_eq!(stored(), KEM.chain().to_pem());
}

#[test]
fn a_server_that_has_only_ever_chosen_a_classical_group_may_go_on_until_it_does_better() {
    let folder = tempdir().unwrap();
    let process = || trusting().cache_in_folder(folder.path()).build().unwrap();
    assert_eq!(to(&process(), classical_group()).complete().protocol, Protocol::Kemtls);
    assert_eq!(to(&process(), classical_group()).complete().protocol, Protocol::KemtlsPdk);
    assert_refuses(&process(), server(&ECDSA));
    to(&process(), server(&KEM)).complete();
    assert_refuses(&process(), classical_group());
}

#[test]
fn a_handshake_that_began_earlier_puts_nothing_weaker_in_the_cache() {
    let folder = tempdir().unwrap();
    let process = || trusting().cache_in_folder(folder.path()).build().unwrap();
    let client = process();
    let mut slow = to(&client, server(&ECDSA));
    to(&client, server(&KEM)).complete();
    slow.complete();
    assert_refuses_all(&client);
    assert_refuses_all(&process());
}

#[test]
fn the_memory_is_for_one_name_and_ends_when_its_chain_expires() {
    let clock = Clock::new();
    let client = trusting().clock(clock.reader()).build().unwrap();
    to(&client, server(&CA.issue(&request(&[HOST], DEFAULT_KEM).days(1)).unwrap())).complete();
    let other = CA.issue(&request(&[OTHER_HOST], "ECDSA-P256")).unwrap();
    let other = End::server(&server(&other).build().unwrap());
    Link::between(End::client(&client, OTHER_HOST), other).complete();
    assert_refuses(&client, server(&ECDSA));
    clock.advance(2 * DAY);
    to(&client, server(&ECDSA)).complete();
}

#[test]
fn a_successor_remembers_unless_its_roots_or_lists_disown_the_chain() {
    let first = trusting().build().unwrap();
    to(&first, server(&KEM)).complete();
    let successor = |roots| client().trust(roots).successor_of(&first).build().unwrap();
    assert_refuses_all(&successor(both_roots()));
    assert_refuses(&successor(revoking(&[&OLD_KEM])), server(&ECDSA));
    to(&successor(revoking(&[&KEM])), server(&ECDSA)).complete();
    to(&successor(CLASSICAL_CA.trust_store()), server(&FORGED[1])).complete();
}

#[test]
fn a_file_guards_without_its_crl_and_outlasts_a_reader_with_other_roots() {
    let folder = tempdir().unwrap();
    let process = |roots| client().trust(roots).cache_in_folder(folder.path()).build().unwrap();
    to(&process(both_roots()), server(&KEM)).complete();
    let classical_list = CLASSICAL_CA.crl(&[], std::time::Duration::from_secs(HOUR)).unwrap();
    assert_refuses(&process(both_roots().with_crls([classical_list]).unwrap()), server(&FORGED[1]));
    to(&process(CLASSICAL_CA.trust_store()), server(&FORGED[1])).complete();
    assert_refuses_all(&process(both_roots()));
    // A revoked chain guards nothing, and gives way.
    to(&process(revoking(&[&KEM])), server(&ECDSA)).complete();
    to(&process(both_roots()), server(&ECDSA)).complete();
}
