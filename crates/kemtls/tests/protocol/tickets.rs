//! Resumption.

use kemtls::pki::Usage;

use crate::kit::*;

fn tickets(link: &Link) -> Vec<&Item> {
    link.seen.iter().filter(|item| item.is(Server, NEW_SESSION_TICKET)).collect()
}

fn pair(flow: &Flow) -> (ClientConfig, ServerConfig) {
    (flow.client_builder().build().unwrap(), flow.server_builder().build().unwrap())
}

#[test]
fn tickets_wait_for_the_servers_first_data_or_its_close_notify_and_never_follow_an_abort() {
    type Act = fn(&mut kemtls::Connection);
    for (act, count) in [
        ((|server| server.write(b"!").unwrap()) as Act, 2),
        (|server| server.close().unwrap(), 2),
        (|server| server.abort(Alert::ACCESS_DENIED), 0),
    ] {
        for flow in [&SIGNED, &KEMTLS, &PDK, &RESUMED] {
            let mut link = flow.link();
            link.run().client.write(b"request").unwrap();
            assert!(tickets(link.run()).is_empty() && link.server.data == b"request");
            act(link.server.library());
            assert_eq!(tickets(link.run()).len(), count);
        }
    }
}

#[test]
fn a_small_ticket_remembers_a_client_with_a_large_chain() {
    let client = client().identity(for_client(&CA, "ML-DSA-87")).build().unwrap();
    let server = SIGNED_MUTUAL.server_builder().build().unwrap();
    let [first, second] = [false, true].map(|resumed| {
        let mut link = Link::new(&client, &server);
        assert_eq!(link.complete().resumed, resumed);
        assert!(link.server.agreed().client_auth.unwrap().post_quantum);
        assert!(matches!(&tickets(&link)[..], [a, b] if a.body.len().max(b.body.len()) < 256));
        let peer = link.server.library().peer().unwrap();
        (peer.names().to_vec(), peer.fingerprint(), peer.not_after())
    });
    assert_eq!(first, second);
    assert_eq!(first.0, [CLIENT_NAME]);
}

#[test]
fn a_client_offers_each_ticket_once() {
    let (client, server) = pair(&KEMTLS);
    Link::new(&client, &server).complete();
    let offers = [(); 3].map(|()| {
        let mut link = Link::new(&client, &server);
        link.take(Client);
        link.seen[0].extension(PRE_SHARED_KEY).map(|offer| offer[..60].to_vec())
    });
    assert!(matches!(offers, [Some(first), Some(second), None] if first != second));
}

#[test]
fn tickets_are_neither_sent_nor_offered_where_one_side_turns_them_off() {
    for (ours, theirs) in [(false, true), (true, false)] {
        let mut link = RESUMED.link_with(|c| c.resumption(ours), |s| s.resumption(theirs));
        assert!(!link.complete().resumed && !link.offered(PRE_SHARED_KEY));
        assert!(tickets(&link).is_empty());
    }
}

#[test]
fn a_ticket_is_bound_to_its_server_name_on_both_sides() {
    let both = CA.issue(&request(&[HOST, OTHER_HOST], DEFAULT_KEM)).unwrap();
    let (honest, server) = (client().build().unwrap(), server(&both).build().unwrap());
    Link::new(&honest, &server).complete();
    let mut link = Link::between(End::client(&honest, OTHER_HOST), End::server(&server));
    assert!(!link.complete().resumed && !link.offered(PRE_SHARED_KEY));

    let mut careless = custom();
    careless.to(&server).complete();
    careless.name = OTHER_HOST;
    let mut link = careless.to(&server);
    assert!(!link.complete().resumed && link.offered(PRE_SHARED_KEY));
}

#[test]
fn a_ticket_from_another_server_or_a_damaged_one_leads_to_a_full_handshake() {
    let (client, server) = pair(&KEMTLS);
    Link::new(&client, &server).complete();
    let mut link = Link::new(&client, &pair(&KEMTLS).1);
    assert!(!link.complete().resumed && link.offered(PRE_SHARED_KEY));

    // Its version, period, salt and content.
    for at in [0, 4, 10, 40] {
        let (client, server) = pair(&KEMTLS);
        Link::new(&client, &server).meddle(|item| vec![item]).server_speaks().meddle(|mut item| {
            if item.is(Server, NEW_SESSION_TICKET) {
                item.body[12 + at] ^= 1;
            }
            vec![item]
        });
        let mut link = Link::new(&client, &server);
        assert!(!link.complete().resumed && link.offered(PRE_SHARED_KEY));
    }
}

#[test]
fn a_ticket_resumes_only_under_a_suite_with_its_hash() {
    for (suite, resumed) in [(2, true), (1, false)] {
        for groups in [&["X25519MLKEM768"][..], &["X25519", "X25519MLKEM768"]] {
            let (mut client, server) = (custom().groups(groups), pair(&KEMTLS).1);
            client.to(&server).complete();
            client.settings.algorithms.cipher_suites.to_mut().swap(0, suite);
            assert_eq!(client.to(&server).complete().resumed, resumed);
        }
    }
}

#[test]
fn either_sides_clock_ends_a_ticket_after_six_hours() {
    for side in [Client, Server] {
        for (wait, resumed) in [(6 * HOUR - 1, true), (6 * HOUR, false)] {
            let clocks = [Clock::new(), Clock::new()];
            let client = client().clock(clocks[0].reader()).build().unwrap();
            let server = server(&KEM).clock(clocks[1].reader()).build().unwrap();
            Link::new(&client, &server).complete();
            clocks[side as usize].advance(wait);
            let mut link = Link::new(&client, &server);
            assert_eq!(link.complete().resumed, resumed);
            assert_eq!(link.offered(PRE_SHARED_KEY), resumed || side == Server);
        }
    }
}

#[test]
fn resuming_does_not_renew_a_session() {
    let clock = Clock::new();
    let client = client().build().unwrap();
    let server = server(&KEM).clock(clock.reader()).build().unwrap();
    for (resumed, hours_left) in [(false, 6), (true, 4), (true, 2), (false, 6)] {
        let mut link = Link::new(&client, &server);
        assert_eq!(link.complete().resumed, resumed);
        assert_eq!(number(&tickets(&link)[0].body[..4]) as u64, hours_left * HOUR);
        clock.advance(2 * HOUR);
    }
}

#[test]
fn a_ticket_does_not_outlive_either_sides_certificate() {
    let brief = request(&[HOST], DEFAULT_KEM).usage(Usage::Both).days(1);
    let brief = CA.issue(&brief).unwrap();
    for (ours, theirs, refuser) in [(&*CLIENT_KEM, &brief, Client), (&brief, &*KEM, Server)] {
        let clock = Clock::new();
        let client = client().identity(ours.clone()).clock(clock.reader()).build().unwrap();
        let server = server(theirs).require_client_auth(CA.trust_store()).clock(clock.reader());
        let server = server.build().unwrap();
        clock.advance(23 * HOUR);
        Link::new(&client, &server).complete();
        clock.advance(2 * HOUR);
        let mut link = Link::new(&client, &server);
        link.run().assert_refused(refuser, Alert::CERTIFICATE_EXPIRED, "expired");
    }
}

#[test]
fn the_server_itself_ends_a_ticket_with_its_certificate() {
    let brief = CA.issue(&request(&[HOST], DEFAULT_KEM).days(1)).unwrap();
    let clock = Clock::new();
    let client = client().build().unwrap();
    let server = server(&brief).clock(clock.reader()).build().unwrap();
    clock.advance(23 * HOUR);
    let mut link = Link::new(&client, &server);
    link.complete();
    assert!(number(&tickets(&link)[0].body[..4]) as u64 <= 2 * HOUR);

    clock.advance(2 * HOUR);
    let mut link = Link::new(&client, &server);
    assert!(!link.complete().resumed && link.offered(PRE_SHARED_KEY));
    assert!(tickets(&link).is_empty());
}

#[test]
fn a_resumed_session_is_no_stronger_than_the_first() {
    let strength = |link: &mut Link| {
        let agreed = link.complete();
        assert!(agreed == *link.server.agreed() && agreed.resumed && agreed.pq_key_exchange());
        (agreed.pq_authentication(), agreed.client_auth.map(|auth| auth.post_quantum))
    };
    let server = server(&ECDSA).identity(KEM.clone()).allow_client_auth(CA.trust_store());
    let server = server.build().unwrap();

    let mut client = custom().identity(&CLIENT_SIGNING);
    client.settings.algorithms.kems.to_mut().clear();
    client.to(&server).complete();
    client.settings = custom().settings;
    assert_eq!(strength(&mut client.to(&server)), (false, Some(true)));

    // Whoever breaks a classical key exchange may learn the ticket's secret.
    let mut client = custom().identity(&CLIENT_KEM).groups(&["X25519"]);
    assert!(client.to(&server).complete().pq_authentication());
    client.settings = custom().settings;
    for _ in 0..2 {
        assert_eq!(strength(&mut client.to(&server)), (false, Some(false)));
    }
}

#[test]
fn of_a_ticket_and_a_stored_key_the_server_takes_one() {
    let client = custom().storing_key(&KEM).identity(&CLIENT_KEM);
    let build = || server(&KEM).allow_client_auth(CA.trust_store()).build().unwrap();
    let server = build();
    client.to(&server).complete();
    for (server, protocol) in [(server, Protocol::Tls13), (build(), Protocol::KemtlsPdk)] {
        let mut link = client.to(&server);
        assert_eq!(link.complete().protocol, protocol);
        assert!(link.offered(PRE_SHARED_KEY) && link.offered(STORED_AUTH_KEY));
        assert!(
            !link.offered(EARLY_AUTH) && link.count(Client, Content::Message(CERTIFICATE)) == 0
        );
    }
}

#[test]
fn a_ticket_is_not_taken_without_a_fresh_key_exchange() {
    let mut link = RESUMED.link();
    link.edit(Client, CLIENT_HELLO, |hello| hello.set(PSK_MODES, &[1, 0]));
    assert_eq!(link.message(Server, SERVER_HELLO).extension(PRE_SHARED_KEY), None);
}
