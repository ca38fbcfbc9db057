//! The record layer's checks.

use crate::kit::{Epoch::*, *};

const UNEXPECTED: Alert = Alert::UNEXPECTED_MESSAGE;

fn established() -> Link {
    let mut link = KEMTLS.link();
    link.run();
    link
}

#[test]
fn bytes_that_are_not_tls_are_refused_at_once() {
    for bytes in [&b"GET /"[..], b"HTTP/", b"SSH-2", b"\x80\x2e\x01\x03\x01", b"\x18\x03\x03\0\x01"]
    {
        for side in [Client, Server] {
            let mut link = KEMTLS.link();
            link.end(side).receive(bytes);
            link.assert_refused(side, UNEXPECTED, "not TLS records");
        }
    }
}

#[test]
fn an_established_connection_refuses_records_that_have_no_place() {
    let cases: [(Epoch, Content, &[u8], Alert, &str); 11] = [
        (Plain, ALERT, &[1, 0], UNEXPECTED, "no place here"),
        (Plain, CHANGE_CIPHER_SPEC, &[1], UNEXPECTED, "no place here"),
        (Plain, Content::Message(KEY_UPDATE), &[0], UNEXPECTED, "without protection"),
        (Plain, DATA, b"too short", Alert::BAD_RECORD_MAC, "damaged or forged"),
        (Application, CHANGE_CIPHER_SPEC, &[1], UNEXPECTED, "no place here"),
        (Application, Content::Record(24), &[1], UNEXPECTED, "no place here"),
        (Application, Content::Record(0), &[0; 3], UNEXPECTED, "without a content type"),
        (Application, HANDSHAKE, &[], UNEXPECTED, "empty handshake record"),
        (Application, ALERT, &[], UNEXPECTED, "empty alert record"),
        (Application, ALERT, &[3, 0], Alert::ILLEGAL_PARAMETER, "unknown level"),
        (Application, ALERT, &[1, 0, 0], Alert::DECODE_ERROR, "malformed alert"),
    ];
    for (epoch, content, body, alert, text) in cases {
        for from in [Client, Server] {
            let mut link = established();
            link.inject(&Item::new(from, epoch, content, body));
            link.assert_refused(from.other(), alert, text);
        }
    }
}

#[test]
fn change_cipher_spec_is_one_plain_byte_after_the_first_hello() {
    let mut link = KEMTLS.link();
    link.inject(&Item::new(Client, Plain, CHANGE_CIPHER_SPEC, &[1]));
    link.assert_refused(Server, UNEXPECTED, "no place here");
    for from in [Client, Server] {
        for (epoch, body) in [(Plain, &[2][..]), (Plain, &[1, 1]), (Plain, &[]), (Handshake, &[1])]
        {
            let mut link = KEMTLS.link();
            let bad = Item::new(from, epoch, CHANGE_CIPHER_SPEC, body);
            link.replace(|i| i.from == from && i.content == CHANGE_CIPHER_SPEC, |_| vec![bad]);
            link.assert_refused(from.other(), UNEXPECTED, "no place here");
        }
    }
}

#[test]
fn change_cipher_spec_is_ignored_anywhere_before_the_peers_finished() {
    for (flow, retry) in every_flow() {
        let (mut link, mut first) = (flow.link_after_retry(retry), true);
        link.meddle(|item| match item.is_handshake() && !std::mem::take(&mut first) {
            true => vec![Item::new(item.from, Plain, CHANGE_CIPHER_SPEC, &[1]), item],
            false => vec![item],
        });
        assert_eq!(link.complete().protocol, flow.shape(retry).protocol);
    }
}

#[test]
fn a_message_is_refused_without_protection_or_under_the_keys_before() {
    for (flow, from, kind, epoch, alert, text) in [
        (&KEMTLS, Server, ENCRYPTED_EXTENSIONS, Plain, UNEXPECTED, "without protection"),
        (&KEMTLS, Client, KEM_ENCAPSULATION, Plain, UNEXPECTED, "without protection"),
        (&PDK_MUTUAL, Client, CERTIFICATE, Plain, UNEXPECTED, "without protection"),
        (&KEMTLS, Client, FINISHED, Handshake, Alert::BAD_RECORD_MAC, "does not decrypt"),
        (&PDK_MUTUAL, Client, FINISHED, Early, Alert::BAD_RECORD_MAC, "does not decrypt"),
    ] {
        let mut link = flow.link();
        link.edit(from, kind, |message| message.epoch = epoch);
        link.assert_refused(from.other(), alert, text);
    }
}

#[test]
fn no_other_record_may_interrupt_a_message() {
    let mut link = KEMTLS.link();
    let interrupt = |certificate: Item| {
        let change = Item::new(Server, Plain, CHANGE_CIPHER_SPEC, &[1]);
        vec![certificate.beside(HANDSHAKE, &certificate.encoded()[..9]), change]
    };
    link.replace(|item| item.is(Server, CERTIFICATE), interrupt);
    link.assert_refused(Client, UNEXPECTED, "broke off");
    for (content, body) in [(DATA, &b"data"[..]), (ALERT, &[1, 0])] {
        let mut link = established();
        link.inject(&Item::new(Client, Application, HANDSHAKE, &[KEY_UPDATE, 0]));
        link.inject(&Item::new(Client, Application, content, body));
        link.assert_refused(Server, UNEXPECTED, "broke off");
    }
}

#[test]
fn data_cannot_be_replayed_reordered_dropped_or_reflected() {
    for (order, to, delivered) in [
        (&[0, 0][..], Server, "one"),
        (&[1, 0], Server, ""),
        (&[0, 2], Server, "one"),
        (&[0], Client, ""),
    ] {
        let mut link = established();
        link.client.write(b"one").unwrap();
        link.client.write(b"two").unwrap();
        link.client.library().close().unwrap();
        let records = link.take(Client);
        order.iter().for_each(|&index| link.end(to).receive(&records[index].bytes));
        assert_says(link.end(to).failure(), "damaged or forged");
        assert!(link.end(to).data == delivered.as_bytes() && !link.end(to).peer_closed());
    }
}

#[test]
fn a_fatal_alert_is_named_and_not_answered() {
    for (body, text) in [
        ([2, 80], "internal_error"),
        ([1, 49], "access_denied"),
        ([2, 90], "user_canceled"),
        ([2, 222], "222"),
    ] {
        let mut link = established();
        link.inject(&Item::new(Client, Application, ALERT, &body));
        assert_says(link.server.failure(), text);
        assert!(link.take(Server).is_empty() && !link.server.peer_closed());
    }
}

#[test]
fn an_error_is_final() {
    let mut link = established();
    link.client.write(b"good").unwrap();
    link.server.receive(&crypto::plain_record(23, &[0; 40]));
    link.run().assert_refused(Server, Alert::BAD_RECORD_MAC, "damaged");
    let server = link.server.library();
    assert_says(server.read(&mut [0; 9]).unwrap_err(), "damaged");
    assert_says(server.close().unwrap_err(), "damaged");
    assert_says(server.update_keys().unwrap_err(), "damaged");
    assert_says(server.export(b"label", &[], &mut [0; 9]).unwrap_err(), "damaged");
    assert!(link.take(Server).is_empty() && link.server.data.is_empty());
}

#[test]
fn a_client_hears_a_server_that_refuses_its_encapsulation() {
    for flow in [&KEMTLS, &KEMTLS_MUTUAL] {
        let mut link = flow.link();
        link.edit(Client, KEM_ENCAPSULATION, |message| message.body.push(0));
        assert_eq!(link.seen.last().unwrap().epoch, Handshake);
        assert_says(link.assert_learnt_nothing(Client).client.failure(), "alert decode_error");
    }
}

#[test]
fn after_the_encapsulation_the_old_key_carries_only_an_alert_and_only_at_once() {
    let under_old_key = |flow: &Flow, edit: fn(&mut Item)| {
        let mut link = flow.link();
        link.edit(Server, FINISHED, |finished| {
            finished.epoch = Handshake;
            edit(finished);
        });
        link.assert_refused(Client, Alert::BAD_RECORD_MAC, "does not decrypt");
        link.assert_learnt_nothing(Client);
    };
    under_old_key(&KEMTLS, |_| ());
    under_old_key(&KEMTLS, |item| *item = item.beside(DATA, &[2, 80]));
    under_old_key(&KEMTLS_MUTUAL, |item| *item = item.beside(ALERT, &[2, 80]));
}
