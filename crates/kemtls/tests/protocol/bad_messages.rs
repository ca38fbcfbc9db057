//! The checks on the messages that authenticate, and on those that follow the handshake.

use crate::kit::*;

const DECODE: Alert = Alert::DECODE_ERROR;
const ILLEGAL: Alert = Alert::ILLEGAL_PARAMETER;

#[track_caller]
fn refused(
    (flow, from, kind): (&Flow, Side, u8),
    alert: Alert,
    text: &str,
    edit: impl FnOnce(&mut Vec<u8>),
) {
    let mut link = flow.link();
    link.edit(from, kind, |message| edit(&mut message.body));
    link.assert_refused(from.other(), alert, text);
}

#[test]
fn every_message_must_have_its_exact_length() {
    for flow in [&SIGNED_MUTUAL, &CACHED, &KEMTLS_MUTUAL, &PDK_MUTUAL, &RESUMED] {
        let mut honest = flow.link();
        for message in &honest.run().seen {
            let Content::Message(kind) = message.content else { continue };
            let place = (flow, message.from, kind);
            refused(place, DECODE, "malformed", |body| body.push(0));
            refused(place, DECODE, "malformed", |body| body.truncate(body.len() - 1));
            refused(place, DECODE, "malformed", Vec::clear);
        }
    }
}

#[test]
fn a_wrong_finished_is_a_decrypt_error_in_every_flow() {
    for (flow, retry) in every_flow() {
        for (from, at) in [(Client, 0), (Client, 31), (Server, 0), (Server, 31)] {
            let mut link = flow.link_after_retry(retry);
            link.edit(from, FINISHED, |finished| finished.body[at] ^= 1);
            link.assert_refused(from.other(), Alert::DECRYPT_ERROR, "wrong Finished");
            link.assert_learnt_nothing(from.other());
        }
    }
}

#[test]
fn an_encapsulation_needs_an_empty_context_and_a_valid_ciphertext() {
    for (flow, from) in [(&KEMTLS, Client), (&KEMTLS_MUTUAL, Server), (&PDK_MUTUAL, Server)] {
        let place = (flow, from, KEM_ENCAPSULATION);
        refused(place, ILLEGAL, "request context", |body| drop(body.splice(..1, [1, 7])));
        for (len, text) in [(0, "wrong length"), (1121, "wrong length"), (1120, "not valid")] {
            refused(place, ILLEGAL, text, |body| drop(body.splice(1.., field(2, &vec![0; len]))));
        }
    }
}

#[test]
fn a_damaged_ciphertext_shows_only_as_a_bad_record() {
    let mut link = KEMTLS.link();
    link.flight(Client).flight(Server);
    let records = link.take(Client);
    let mut damaged = link.message(Client, KEM_ENCAPSULATION).clone();
    damaged.body[9] ^= 1;
    assert!(link.inject(&damaged).server.error.is_none());
    link.server.receive(&records.last().unwrap().bytes);
    link.assert_refused(Server, Alert::BAD_RECORD_MAC, "does not decrypt");
}

#[test]
fn a_certificate_has_no_context_no_empty_entry_and_no_unasked_extension() {
    let one = |der: &[u8], extensions: &[u8]| {
        [vec![0], field(3, &[field(3, der), field(2, extensions)].concat())].concat()
    };
    for (flow, from) in [(&KEMTLS, Server), (&KEMTLS_MUTUAL, Client), (&PDK_MUTUAL, Client)] {
        let place = (flow, from, CERTIFICATE);
        refused(place, ILLEGAL, "request context", |body| drop(body.splice(..1, [1, 7])));
        refused(place, DECODE, "malformed Certificate", |body| *body = one(&[], &[]));
        let unasked = one(b"der", &[0, 5, 0, 0]);
        refused(place, Alert::UNSUPPORTED_EXTENSION, "did not send", |body| *body = unasked);
    }
    let place = (&KEMTLS, Server, CERTIFICATE);
    refused(place, DECODE, "no certificate in it", |body| *body = vec![0; 4]);
    refused(place, Alert::BAD_CERTIFICATE, "was refused", |body| *body = one(b"der", &[]));
}

#[test]
fn a_server_chain_is_refused_with_the_alert_for_its_fault() {
    let elsewhere = CA.issue(&request(&[OTHER_HOST], DEFAULT_KEM)).unwrap();
    let for_clients = request(&[HOST], DEFAULT_KEM).usage(kemtls::pki::Usage::Client);
    for (identity, alert) in [
        (for_server(&OTHER_CA, DEFAULT_KEM), Alert::UNKNOWN_CA),
        (elsewhere, Alert::BAD_CERTIFICATE),
        (CA.issue(&for_clients).unwrap(), Alert::UNSUPPORTED_CERTIFICATE),
    ] {
        let mut link = link(client(), server(&identity));
        link.run().assert_refused(Client, alert, "certificate was refused");
        assert_says(link.server.failure(), &alert.to_string());
        assert_eq!(link.count(Client, Content::Message(KEM_ENCAPSULATION)), 0);
    }
}

#[test]
fn a_leaf_whose_kem_was_not_offered_is_unsupported() {
    let unoffered = certificate_body(&for_server(&CA, own_kem::NAME));
    let alert = Alert::UNSUPPORTED_CERTIFICATE;
    refused((&KEMTLS, Server, CERTIFICATE), alert, own_kem::NAME, |body| *body = unoffered);
    let unoffered = certificate_body(&for_client(&CA, own_kem::NAME));
    refused((&KEMTLS_MUTUAL, Client, CERTIFICATE), alert, own_kem::NAME, |body| *body = unoffered);
}

#[test]
fn the_hash_of_a_cached_chain_must_be_the_one_offered() {
    let place = (&CACHED, Server, CERTIFICATE);
    refused(place, ILLEGAL, "a chain that we do not hold", |body| flip_last(body));
    refused(place, DECODE, "malformed Certificate", |body| *body = certificate_body(&SIGNING));
}

#[test]
fn a_certificate_request_needs_its_schemes_and_no_context() {
    let request = |alert, text, edit: fn(&mut Item)| {
        let mut link = KEMTLS_MUTUAL.link();
        link.edit(Server, CERTIFICATE_REQUEST, edit).assert_refused(Client, alert, text);
    };
    request(ILLEGAL, "with a context", |message| drop(message.body.splice(..1, [1, 7])));
    request(ILLEGAL, "does not belong", |message| message.set(KEY_SHARE, &[]));
    request(DECODE, "signature_algorithms", |message| message.set(SIGNATURE_ALGORITHMS, &[0, 0]));
    request(Alert::MISSING_EXTENSION, "no signature_al", |m| m.remove(SIGNATURE_ALGORITHMS));

    let mut link = KEMTLS_MUTUAL.link();
    link.edit(Server, CERTIFICATE_REQUEST, |message| message.set(UNKNOWN_EXTENSION, &[1]));
    assert!(link.script().contains("hs:KE ahs:Cert"));
}

#[test]
fn a_signature_must_be_by_the_leaf_under_one_of_its_handshake_schemes() {
    for from in [Client, Server] {
        let place = (&SIGNED_MUTUAL, from, CERTIFICATE_VERIFY);
        refused(place, Alert::DECRYPT_ERROR, "not by its certificate's key", |body| body[9] ^= 1);
        for scheme in [[0x09, 0x05], [0xFF, 0x83], [0, 0]] {
            refused(place, ILLEGAL, "does not fit its key", |body| drop(body.splice(..2, scheme)));
        }
    }
    // A P-256 key may sign certificates with SHA-384, but not a handshake.
    let mut link = link(client(), server(&ECDSA));
    link.edit(Server, CERTIFICATE_VERIFY, |message| message.body[0] = 5);
    link.assert_refused(Client, ILLEGAL, "does not fit its key");
}

#[test]
fn a_ticket_has_an_identity_and_no_misplaced_extension() {
    let with_tickets_due = || {
        let mut link = KEMTLS.link();
        link.meddle(|item| vec![item]).server_speaks();
        link
    };
    let mut link = with_tickets_due();
    link.edit(Server, NEW_SESSION_TICKET, |ticket| drop(ticket.body.splice(10.., [0; 4])));
    link.assert_refused(Client, DECODE, "NewSessionTicket");
    let mut link = with_tickets_due();
    link.edit(Server, NEW_SESSION_TICKET, |ticket| ticket.set(KEY_SHARE, &[]));
    link.assert_refused(Client, ILLEGAL, "does not belong");

    let mut link = with_tickets_due();
    link.edit(Server, NEW_SESSION_TICKET, |ticket| {
        ticket.set(EARLY_DATA, &[0, 0, 0x40, 0]);
        ticket.set(UNKNOWN_EXTENSION, &[]);
    });
    link.complete();
}

#[test]
fn a_key_update_is_one_known_byte_that_ends_its_record() {
    for from in [Client, Server] {
        for (record, alert, text) in [
            (&[24, 0, 0, 1, 2][..], ILLEGAL, "unknown request"),
            (&[24, 0, 0, 0], DECODE, "malformed KeyUpdate"),
            (&[24, 0, 0, 2, 0, 0], DECODE, "malformed KeyUpdate"),
            (&[24, 0, 0, 1, 0, 24, 0, 0, 1, 0], Alert::UNEXPECTED_MESSAGE, "past a key change"),
        ] {
            let mut link = KEMTLS.link();
            link.run().inject(&Item::new(from, Epoch::Application, HANDSHAKE, record));
            link.assert_refused(from.other(), alert, text);
        }
    }
}
