//! Pinned server keys.

use crate::kit::*;

#[test]
fn a_pin_alone_accepts_no_other_key() {
    let other_signer = for_server(&CA, "ML-DSA-44");
    for (pinned, shown) in [(&*OLD_KEM, &*KEM), (&SIGNING, &other_signer)] {
        let mut link = link(pinning(pinned), server(shown));
        link.run().assert_refused(Client, Alert::BAD_CERTIFICATE, "does not hold the pinned key");
        link.assert_learnt_nothing(Client);
    }
    let mut link = link(pinning(&KEM), server(&SIGNING));
    assert_says(link.run().client.failure(), "the pinned key's algorithm");
}

#[test]
fn a_pinned_key_must_be_the_leafs() {
    let mut link = link(pinning(&OLD_KEM), server(&KEM));
    link.edit(Server, CERTIFICATE, |certificate| {
        let entries = [&certificate.body[4..], &certificate_body(&OLD_KEM)[4..]].concat();
        certificate.body = [vec![0], field(3, &entries)].concat();
    });
    link.assert_refused(Client, Alert::BAD_CERTIFICATE, "does not hold the pinned key");
}

#[test]
fn a_pinned_key_needs_no_trusted_chain_name_or_date() {
    let clock = Clock::new();
    clock.advance(1000 * DAY);
    for (algorithm, protocol) in [(DEFAULT_KEM, Protocol::Kemtls), ("Ed25519", Protocol::Tls13)] {
        // The server declines PDK under a name that its certificate lacks.
        let identity = OTHER_CA.issue(&request(&[OTHER_HOST], algorithm)).unwrap();
        let mut link = link(pinning(&identity).clock(clock.reader()), server(&identity));
        assert_eq!(link.complete().protocol, protocol);
        let peer = link.client.library().peer().unwrap();
        assert!(peer.names().is_empty() && peer.chain().is_none());
    }
}

#[test]
fn a_pin_with_roots_accepts_either() {
    let (pinned, stranger) = (for_server(&OTHER_CA, DEFAULT_KEM), for_server(&OTHER_CA, "Ed25519"));
    let client = || pinning(&pinned).trust(CA.trust_store());
    assert_eq!(link(client(), server(&pinned)).complete().protocol, Protocol::KemtlsPdk);
    assert!(link(client(), server(&KEM)).complete().stored_key_declined);
    link(client(), server(&stranger)).run().assert_refused(Client, Alert::UNKNOWN_CA, "refused");
}

#[test]
fn a_pin_outlasts_failures_tickets_and_the_cache() {
    let client = pinning(&KEM).trust(CA.trust_store()).cache_in_memory().build().unwrap();
    let (real, rotated) = (server(&KEM).build().unwrap(), server(&OLD_KEM).build().unwrap());
    custom().posing_as(&KEM, &OLD_KEM).serving(&client).run().assert_learnt_nothing(Client);
    for _ in 0..2 {
        assert_eq!(Link::new(&client, &real).complete().protocol, Protocol::KemtlsPdk);
        assert_eq!(Link::new(&client, &rotated).complete().protocol, Protocol::Kemtls);
    }
}

#[test]
fn a_signing_pin_offers_no_stored_key() {
    let mut link = link(pinning(&SIGNING), server(&KEM).identity(SIGNING.clone()));
    assert!(link.complete().protocol == Protocol::Tls13 && !link.offered(STORED_AUTH_KEY));
}
