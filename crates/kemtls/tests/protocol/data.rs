//! When data may flow, how it ends, and how its keys change.

use std::sync::LazyLock;

use kemtls::{ALGORITHMS, algorithms::CipherSuite};

use crate::kit::*;

#[test]
fn a_kemtls_client_that_is_told_to_sends_data_with_its_finished() {
    for (flow, round_trips) in [(&KEMTLS, 1), (&KEMTLS_MUTUAL, 2)] {
        let mut link = flow.link_with(|c| c.send_before_server_finished(true), |s| s);
        for _ in 0..round_trips {
            assert_says(link.client.write(b"too soon").unwrap_err(), "does not allow data yet");
            link.flight(Client).flight(Server);
        }
        assert!(link.client.may_send() && !link.client.is_established() && !link.server.may_send());
        let exported = link.client.library().export(b"label", &[], &mut [0; 8]);
        assert_says(exported.unwrap_err(), "before the peer's Finished");
        link.client.write(b"request").unwrap();
        assert_eq!(link.flight(Client).server.data, b"request");

        let stats = link.client.library().stats();
        assert!(stats.time_to_send.is_some() && stats.time_to_authenticated.is_none());
        assert!(link.flight(Server).client.is_established());
        assert!(link.client.library().stats().time_to_authenticated.is_some());
    }
}

#[test]
fn by_default_data_waits_for_the_servers_finished() {
    let mut link = KEMTLS.link();
    assert!(!link.flight(Client).flight(Server).client.may_send());
    assert_says(link.client.write(b"request").unwrap_err(), "wait for the server's Finished");
    assert!(link.flight(Client).flight(Server).client.may_send());
    assert_eq!(link.count(Client, DATA), 0);
}

#[test]
fn a_pdk_server_sends_data_before_it_knows_its_client() {
    for flow in [&PDK, &PDK_MUTUAL] {
        let mut link = flow.link();
        link.flight(Client).server.write(b"greeting").unwrap();
        assert_eq!(link.flight(Server).client.data, b"greeting");
        assert!(!link.server.is_established() && link.server.library().peer().is_none());
        assert_eq!(link.server.agreed().client_auth, None);
        link.flight(Client);
        assert_eq!(link.server.library().peer().is_some(), flow.client.is_some());
    }
}

#[test]
fn any_other_server_waits_for_the_clients_finished() {
    for flow in [&SIGNED, &SIGNED_MUTUAL, &RESUMED, &KEMTLS, &KEMTLS_MUTUAL] {
        let mut link = flow.link();
        assert_says(link.flight(Client).server.write(b"x").unwrap_err(), "does not allow data");
        link.complete();
    }
}

#[test]
fn either_side_can_close_its_direction_and_go_on_reading() {
    for first in [Client, Server] {
        let (mut link, second) = (KEMTLS.link(), first.other());
        link.run().end(first).write(b"question").unwrap();
        link.end(first).library().close().unwrap();
        link.end(first).library().close().unwrap();
        assert_says(link.end(first).write(b"more").unwrap_err(), "closed");
        assert!(link.run().end(second).peer_closed() && !link.end(first).peer_closed());
        assert_eq!(link.end(second).data, b"question");

        link.end(second).write(b"answer").unwrap();
        link.end(second).library().close().unwrap();
        assert!(link.run().end(first).peer_closed());
        assert_eq!(link.end(first).data, b"answer");
        assert_eq!((link.count(Client, ALERT), link.count(Server, ALERT)), (1, 1));
    }
}

#[test]
fn a_side_that_may_send_can_close_before_the_peers_finished() {
    let mut kemtls = KEMTLS.link();
    kemtls.flight(Client).flight(Server).client.library().close().unwrap();
    assert!(kemtls.run().server.peer_closed() && kemtls.client.is_established());

    let mut pdk = PDK.link();
    pdk.flight(Client).server.library().close().unwrap();
    assert!(pdk.run().client.peer_closed() && pdk.server.is_established());
    assert_eq!(pdk.seen.iter().rfind(|item| item.from == Server).unwrap().content, ALERT);
}

#[test]
fn closing_before_data_may_flow_fails_the_handshake_on_both_sides() {
    let mut link = KEMTLS.link();
    link.flight(Client).server.library().close().unwrap();
    link.run().assert_learnt_nothing(Client).assert_learnt_nothing(Server);
    assert_says(link.client.failure(), "closed before the handshake was complete");
}

#[test]
fn whatever_follows_close_notify_is_ignored() {
    let mut link = KEMTLS.link();
    link.run().client.library().close().unwrap();
    link.run().inject(&Item::new(Client, Epoch::Application, DATA, b"late"));
    link.server.receive(b"no record at all");
    assert!(link.server.peer_closed() && link.server.error.is_none());
    assert_eq!(link.server.data, b"");
}

#[test]
fn data_is_read_before_the_close_or_the_error_behind_it() {
    for damaged in [false, true] {
        let mut link = KEMTLS.link();
        link.run().client.write(b"data").unwrap();
        link.client.library().close().unwrap();
        let mut bytes = link.client.take_output();
        if damaged {
            flip_last(&mut bytes);
        }
        let (server, mut buffer) = (link.server.library(), [0; 9]);
        server.receive(&bytes).unwrap();
        assert_eq!(server.read(&mut buffer[..3]).unwrap(), 3);
        assert!(!server.peer_closed());
        assert_eq!(server.read(&mut buffer[3..]).unwrap(), 1);
        assert_eq!(server.read(&mut buffer[4..]).ok(), (!damaged).then_some(0));
        assert_eq!((&buffer[..4], server.peer_closed()), (&b"data"[..], !damaged));
    }
}

#[test]
fn a_long_write_fills_whole_records() {
    let (mut link, data) = (KEMTLS.link(), Seeded::new(2).bytes(2 * 16_384 + 1));
    link.run().server.write(&data).unwrap();
    assert_eq!(link.run().client.data, data);
    assert_eq!(link.count(Server, DATA), 3);
}

fn key_updates(link: &Link, from: Side) -> Vec<u8> {
    link.seen.iter().filter(|item| item.is(from, KEY_UPDATE)).map(|item| item.body[0]).collect()
}

#[test]
fn requested_key_updates_get_one_answer_ahead_of_the_next_data() {
    for asker in [Client, Server] {
        let mut link = KEMTLS.link();
        link.run();
        for _ in 0..3 {
            link.end(asker).library().update_keys().unwrap();
        }
        assert_eq!(key_updates(link.run(), asker.other()), []);
        link.complete();
        link.complete();
        assert_eq!(key_updates(&link, asker), [1, 1, 1]);
        assert_eq!(key_updates(&link, asker.other()), [0]);
    }
}

#[test]
fn key_updates_that_cross_are_each_answered() {
    let mut link = KEMTLS.link();
    link.run().client.library().update_keys().unwrap();
    link.server.library().update_keys().unwrap();
    link.complete();
    assert_eq!([Client, Server].map(|side| key_updates(&link, side)), [[1, 0]; 2]);
}

#[test]
fn no_key_protects_more_records_than_its_suite_allows() {
    static WEAK: LazyLock<CipherSuite> = LazyLock::new(|| {
        let real = ALGORITHMS.cipher_suites[0];
        CipherSuite::new(real.name, real.code, real.hash, real.aead, 4)
    });
    let mut table = ALGORITHMS.clone();
    table.cipher_suites = vec![&*WEAK].into();
    let mut link =
        KEMTLS.link_with(|c| c.algorithms(table.clone()), |s| s.algorithms(table.clone()));
    // More updates than may come in a row without data.
    for _ in 0..120 {
        link.complete();
    }
    for side in [Client, Server] {
        let sent = link.seen.iter().filter(|i| i.from == side && i.epoch == Epoch::Application);
        let sent: Vec<_> = sent.collect();
        let mut under_each_key = sent.split_inclusive(|item| item.is(side, KEY_UPDATE));
        assert!(under_each_key.all(|records| records.len() <= 4));
        assert!(matches!(key_updates(&link, side).len(), 39..=41));
    }
}
