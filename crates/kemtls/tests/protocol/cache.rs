//! The cache of servers' chains.

use std::{fs, path::Path};

use kemtls::{Identity, Requirement};
use tempfile::tempdir;

use crate::kit::*;

fn in_memory() -> ClientBuilder {
    client().cache_in_memory().resumption(false)
}

/// Each of these stands for a new process.
fn in_folder(folder: &Path) -> ClientBuilder {
    client().cache_in_folder(folder).resumption(false)
}

fn to(client: &ClientConfig, identity: &Identity) -> Link {
    Link::new(client, &server(identity).build().unwrap())
}

fn offers_something(client: &ClientConfig, name: &str) -> bool {
    let mut link = Link::between(End::client(client, name), custom().server());
    link.take(Client);
    link.offered(STORED_AUTH_KEY) || link.offered(CACHED_INFO)
}

fn file(folder: &Path) -> Option<String> {
    fs::read_to_string(folder.join("server.test.pem")).ok()
}

#[test]
fn a_kept_kem_chain_leads_to_pdk_and_a_signing_one_to_cached_information() {
    for (identity, pdk) in [(&KEM, true), (&SIGNING, false)] {
        let (folder, remembering) = (tempdir().unwrap(), in_memory().build().unwrap());
        for known in [false, true, true] {
            for client in [&remembering, &in_folder(folder.path()).build().unwrap()] {
                let agreed = to(client, identity).complete();
                assert_eq!(agreed.protocol == Protocol::KemtlsPdk, known && pdk);
                assert_eq!(agreed.cached_certificate, known && !pdk);
            }
        }
        assert_eq!(file(folder.path()), Some(identity.chain().to_pem()));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_chain_is_kept_only_after_the_servers_finished() {
    for identity in [&KEM, &SIGNING] {
        let folder = tempdir().unwrap();
        let client = in_folder(folder.path()).build().unwrap();
        let mut link = to(&client, identity);
        link.replace(|item| item.is(Server, FINISHED), |_| Vec::new());
        assert!(!offers_something(&client, HOST) && file(folder.path()).is_none());

        link = to(&client, identity);
        link.edit(Server, FINISHED, |finished| flip_last(&mut finished.body));
        assert!(!offers_something(&client, HOST) && file(folder.path()).is_none());
    }
}

#[test]
fn a_chain_is_used_only_for_the_name_that_it_was_validated_for() {
    let folder = tempdir().unwrap();
    let client = in_folder(folder.path()).build().unwrap();
    to(&client, &KEM).complete();
    assert!(offers_something(&client, HOST) && !offers_something(&client, OTHER_HOST));
    fs::write(folder.path().join("other.test.pem"), KEM.chain().to_pem()).unwrap();
    assert!(!offers_something(&client, OTHER_HOST));
}

#[test]
fn a_file_is_used_only_under_the_readers_roots_and_requirements() {
    let folder = tempdir().unwrap();
    let trusting = || in_folder(folder.path()).trust(CLASSICAL_CA.trust_store());
    to(&trusting().build().unwrap(), &for_server(&CLASSICAL_CA, DEFAULT_KEM)).complete();
    let offers = |client: ClientBuilder| offers_something(&client.build().unwrap(), HOST);
    assert!(offers(trusting()));
    assert!(!offers(in_folder(folder.path())));
    assert!(!offers(trusting().require(Requirement::PqAuthentication)));
    assert!(!offers(trusting().identity(CLIENT_SIGNING.clone())));
    assert!(!offers(pinning(&SIGNING).cache_in_folder(folder.path())));
}

#[test]
fn a_chain_is_used_only_until_it_expires() {
    for algorithm in [DEFAULT_KEM, "ML-DSA-44"] {
        let brief = CA.issue(&request(&[HOST], algorithm).days(1)).unwrap();
        let (folder, clock) = (tempdir().unwrap(), Clock::new());
        let client = in_folder(folder.path()).clock(clock.reader()).build().unwrap();
        to(&client, &brief).complete();
        clock.advance(DAY - HOUR);
        assert!(offers_something(&client, HOST));
        clock.advance(2 * HOUR);
        assert!(!offers_something(&client, HOST));
    }
}

#[test]
fn a_damaged_file_is_a_miss_and_is_replaced() {
    let (folder, good) = (tempdir().unwrap(), KEM.chain().to_pem());
    let mut forged: Vec<_> = KEM.chain().certificates().map(<[u8]>::to_vec).collect();
    forged[0][500] ^= 1;
    let forged = kemtls::pki::Chain::from_der(&[&forged[0], &forged[1]]).to_pem();
    for damaged in [&b""[..], b"\xFF\0 rubbish", &good.as_bytes()[..2000], forged.as_bytes()] {
        fs::write(folder.path().join("server.test.pem"), damaged).unwrap();
        let mut link = link(in_folder(folder.path()), server(&KEM));
        assert!(link.complete().protocol == Protocol::Kemtls && !link.offered(STORED_AUTH_KEY));
        assert_eq!(file(folder.path()).as_ref(), Some(&good));
    }
}

#[test]
fn a_file_that_cannot_be_written_is_reported_and_harms_no_connection() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("server.test.pem")).unwrap();
    let mut link = link(in_folder(folder.path()), server(&KEM));
    link.complete();
    assert_says(link.client.library().cache_error().unwrap(), "server.test.pem");
}

#[test]
fn a_rotated_key_costs_one_full_handshake() {
    let client = in_memory().build().unwrap();
    to(&client, &OLD_KEM).complete();
    assert!(to(&client, &KEM).complete().stored_key_declined);
    assert_eq!(to(&client, &KEM).complete().protocol, Protocol::KemtlsPdk);
    assert!(to(&client, &SIGNING).complete().stored_key_declined);
    let renewed = for_server(&CA, "ML-DSA-44");
    assert!(!to(&client, &renewed).complete().cached_certificate);
    assert!(to(&client, &renewed).complete().cached_certificate);
}

#[test]
fn after_a_failed_pdk_handshake_the_key_is_kept_but_not_offered_until_one_succeeds() {
    let folder = tempdir().unwrap();
    let client = in_folder(folder.path()).build().unwrap();
    to(&client, &KEM).complete();
    let mut link = to(&client, &KEM);
    link.run().client.receive(b"not a record");
    assert!(link.client.error.is_some() && offers_something(&client, HOST));

    custom().posing_as(&KEM, &OLD_KEM).serving(&client).run().assert_learnt_nothing(Client);
    assert!(!offers_something(&client, HOST));
    assert_eq!(file(folder.path()), Some(KEM.chain().to_pem()));
    assert_eq!(to(&client, &KEM).complete().protocol, Protocol::Kemtls);
    assert_eq!(to(&client, &KEM).complete().protocol, Protocol::KemtlsPdk);
}

#[test]
fn a_failure_with_an_old_key_casts_no_doubt_on_its_successor() {
    let folder = tempdir().unwrap();
    let client = in_folder(folder.path()).build().unwrap();
    to(&client, &OLD_KEM).complete();
    let mut slow = to(&client, &OLD_KEM);
    to(&client, &KEM).complete();
    slow.inject(&Item::new(Server, Epoch::Plain, ALERT, &[2, 80])).assert_learnt_nothing(Client);
    assert_eq!(file(folder.path()), Some(KEM.chain().to_pem()));
    assert_eq!(to(&client, &KEM).complete().protocol, Protocol::KemtlsPdk);
}
