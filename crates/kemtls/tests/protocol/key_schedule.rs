//! The specification's key schedules, worked out again. Two engines with the same mistake agree
//! with each other, so only this shows that each secret enters where it should.

use crate::kit::{crypto::*, *};

const SERVER_CONTEXT: &str = "server authentication";
const CLIENT_CONTEXT: &str = "client authentication";

fn handshake(mutual: bool, pdk: bool, retry: bool) -> Link {
    let identity = for_server(&CA, own_kem::NAME);
    let (mut client, mut server) = (client(), with_own_kem(server(&identity)));
    if mutual {
        client = client.identity(for_client(&CA, own_kem::NAME));
        server = server.require_client_auth(CA.trust_store());
    }
    if pdk {
        client = client.pin(identity.public_key().clone());
    }
    let groups = &["X25519", own_kem::NAME][usize::from(!retry)..];
    let mut link = link(with_own_kem(client).groups(groups), server);
    link.complete();
    link
}

fn encapsulated(link: &Link, from: Side, kind: u8, context: &str) -> Vec<u8> {
    hpke_export(own_kem::SCHEME, &own_kem::secret_in(link.message(from, kind)), context)
}

fn handshake_secret(link: &Link, early_secret: &[u8]) -> Vec<u8> {
    let hello = link.seen.iter().rfind(|item| item.is(Server, SERVER_HELLO)).unwrap();
    next_stage(early_secret, &own_kem::secret_in(hello))
}

fn main_secret(link: &Link, before: &[u8], mutual: bool) -> Vec<u8> {
    let client = mutual.then(|| encapsulated(link, Server, KEM_ENCAPSULATION, CLIENT_CONTEXT));
    next_stage(before, client.as_deref().unwrap_or(ZEROS))
}

/// Each row: the key log's label, the stage, the schedule's label, and the last message covered.
type Row<'a> = (&'a str, &'a [u8], &'a str, (Side, u8));

fn assert_logs_hold_only(link: &Link, rows: &[Row<'_>]) {
    let random = &link.message(Client, CLIENT_HELLO).body[2..34];
    for end in [&link.client, &link.server] {
        for &(name, stage, label, (from, kind)) in rows {
            let expected = derive(stage, label, &link.transcript(from, kind));
            assert_eq!(end.secret(name), Some(&*expected), "{name}");
        }
        assert_eq!(end.log.len(), rows.len());
        assert!(end.log.iter().all(|line| line.client_random == random));
    }
}

fn assert_finished_is_keyed_by(link: &Link, main_secret: &[u8]) {
    for (side, label) in [(Client, "client finished"), (Server, "server finished")] {
        let transcript = link.transcript(side, FINISHED);
        let before = sha256(&transcript[..transcript.len() - 36]);
        let expected = mac(&expand_label(main_secret, label, &[], 32), &before);
        assert_eq!(link.message(side, FINISHED).body, expected, "{label}");
    }
}

#[test]
fn the_full_handshake_follows_its_schedule() {
    for (mutual, retry) in [(false, false), (true, false), (false, true), (true, true)] {
        let link = handshake(mutual, false, retry);
        let handshake = handshake_secret(&link, &mac(ZEROS, ZEROS));
        let server_secret = encapsulated(&link, Client, KEM_ENCAPSULATION, SERVER_CONTEXT);
        let authenticated = next_stage(&handshake, &server_secret);
        let main = main_secret(&link, &authenticated, mutual);
        let (hello, sent) = ((Server, SERVER_HELLO), (Client, KEM_ENCAPSULATION));
        let rows: &[Row<'_>] = &[
            ("CLIENT_HANDSHAKE_TRAFFIC_SECRET", &handshake, "c hs traffic", hello),
            ("SERVER_HANDSHAKE_TRAFFIC_SECRET", &handshake, "s hs traffic", hello),
            ("CLIENT_AUTH_HANDSHAKE_TRAFFIC_SECRET", &authenticated, "c ahs traffic", sent),
            ("SERVER_AUTH_HANDSHAKE_TRAFFIC_SECRET", &authenticated, "s ahs traffic", sent),
            ("CLIENT_TRAFFIC_SECRET_0", &main, "c ap traffic", (Client, FINISHED)),
            ("SERVER_TRAFFIC_SECRET_0", &main, "s ap traffic", (Server, FINISHED)),
            ("EXPORTER_SECRET", &main, "exp master", (Server, FINISHED)),
        ];
        assert_logs_hold_only(&link, rows);
        assert_finished_is_keyed_by(&link, &main);
    }
}

#[test]
fn pdk_follows_its_schedule() {
    for (mutual, retry) in [(false, false), (true, false), (false, true)] {
        let link = handshake(mutual, true, retry);
        // The hello holds one ciphertext only: its key share is a public key.
        let early = mac(ZEROS, &encapsulated(&link, Client, CLIENT_HELLO, SERVER_CONTEXT));
        let handshake = handshake_secret(&link, &early);
        let main = main_secret(&link, &handshake, mutual);
        let (offer, hello) = ((Client, CLIENT_HELLO), (Server, SERVER_HELLO));
        let rows: &[Row<'_>] = &[
            ("CLIENT_EARLY_HANDSHAKE_TRAFFIC_SECRET", &early, "c e hs traffic", offer),
            ("CLIENT_HANDSHAKE_TRAFFIC_SECRET", &handshake, "c hs traffic", hello),
            ("SERVER_HANDSHAKE_TRAFFIC_SECRET", &handshake, "s hs traffic", hello),
            ("CLIENT_TRAFFIC_SECRET_0", &main, "c ap traffic", (Client, FINISHED)),
            ("SERVER_TRAFFIC_SECRET_0", &main, "s ap traffic", (Server, FINISHED)),
            ("EXPORTER_SECRET", &main, "exp master", (Server, FINISHED)),
        ];
        assert_logs_hold_only(&link, &rows[usize::from(!mutual)..]);
        assert_finished_is_keyed_by(&link, &main);
    }
}

#[test]
fn a_ticket_after_kemtls_holds_a_secret_from_the_whole_handshake() {
    let client = with_own_kem(client()).build().unwrap();
    let server = with_own_kem(server(&for_server(&CA, own_kem::NAME))).build().unwrap();
    let mut first = Link::new(&client, &server);
    first.complete();
    let server_secret = encapsulated(&first, Client, KEM_ENCAPSULATION, SERVER_CONTEXT);
    let authenticated = next_stage(&handshake_secret(&first, &mac(ZEROS, ZEROS)), &server_secret);
    let main = next_stage(&authenticated, ZEROS);
    let resumption = derive(&main, "res master", &first.transcript(Server, FINISHED));
    let newest = first.seen.iter().rfind(|item| item.is(Server, NEW_SESSION_TICKET)).unwrap();
    let nonce = &newest.body[9..9 + usize::from(newest.body[8])];

    let mut link = Link::new(&client, &server);
    assert!(link.complete().resumed);
    let early = mac(ZEROS, &expand_label(&resumption, "resumption", nonce, 32));
    let handshake = handshake_secret(&link, &early);
    let main = next_stage(&handshake, ZEROS);
    let (hello, finished) = ((Server, SERVER_HELLO), (Server, FINISHED));
    let rows: &[Row<'_>] = &[
        ("CLIENT_HANDSHAKE_TRAFFIC_SECRET", &handshake, "c hs traffic", hello),
        ("SERVER_HANDSHAKE_TRAFFIC_SECRET", &handshake, "s hs traffic", hello),
        ("CLIENT_TRAFFIC_SECRET_0", &main, "c ap traffic", finished),
        ("SERVER_TRAFFIC_SECRET_0", &main, "s ap traffic", finished),
        ("EXPORTER_SECRET", &main, "exp master", finished),
    ];
    assert_logs_hold_only(&link, rows);
}

#[test]
fn exported_material_comes_from_the_logged_exporter_secret() {
    let mut link = KEMTLS.link();
    let mut material = [0; 32];
    link.run().client.library().export(b"label", b"context", &mut material).unwrap();
    let secret = derive(link.client.secret("EXPORTER_SECRET").unwrap(), "label", &[]);
    assert_eq!(material[..], derive(&secret, "exporter", b"context"));
}

#[test]
fn no_random_key_share_or_encapsulation_is_used_twice() {
    let client = pinning(&KEM).build().unwrap();
    let server = server(&KEM).build().unwrap();
    let [first, second] = [(); 2].map(|()| {
        let mut link = Link::new(&client, &server);
        link.complete();
        let (ours, theirs) = (&link.seen[0], link.message(Server, SERVER_HELLO));
        let fields = [(ours, KEY_SHARE), (ours, STORED_AUTH_KEY), (theirs, KEY_SHARE)];
        let fields = fields.map(|(hello, kind)| hello.extension(kind).unwrap());
        let parts = fields.iter().flat_map(|field| [&field[40..72], &field[field.len() - 32..]]);
        let randoms = [&ours.body[2..34], &ours.body[35..67], &theirs.body[2..34]];
        parts.chain(randoms).map(<[u8]>::to_vec).collect::<Vec<_>>()
    });
    assert!(first.iter().all(|part| !second.contains(part)));
}
