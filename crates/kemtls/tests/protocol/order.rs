//! Each state refuses each message that it does not expect.

use kemtls::{Error, ProtocolError};

use crate::kit::*;

/// All types of RFC 8446, KEMEncapsulation, and two that only TLS 1.2 has.
const KINDS: [u8; 14] = [0, 1, 2, 4, 5, 8, 11, 13, 15, 16, 20, 24, 30, 254];

/// Sends a stray item in place of each handshake message, or before it.
fn assert_strays_are_refused(retry: bool, keep_original: bool) {
    for flow in FLOWS {
        let mut honest = flow.link_after_retry(retry);
        let messages: Vec<_> = honest.run().seen.iter().filter(|i| i.is_handshake()).collect();
        for (position, due) in messages.iter().enumerate() {
            let skipping = flow.skips_records(retry);
            // A CertificateRequest is optional, so either may follow EncryptedExtensions.
            let after_extensions =
                position > 0 && messages[position - 1].is(Server, ENCRYPTED_EXTENSIONS);
            let either = [CERTIFICATE, CERTIFICATE_REQUEST].map(Content::Message);
            let allowed = |stray: Content| {
                stray == due.content
                    || after_extensions && either.contains(&stray) && either.contains(&due.content)
                    || skipping && due.epoch == Epoch::Early
                    || skipping && stray == DATA && due.is(Client, CLIENT_HELLO) && position > 0
            };
            for stray in KINDS.map(Content::Message).into_iter().chain([DATA]) {
                if !allowed(stray) {
                    println!("{}: {stray:?} for {due:?}, message {position}", flow.name);
                    assert_refuses(flow.link_after_retry(retry), position, stray, keep_original);
                }
            }
        }
    }
}

fn assert_refuses(mut link: Link, position: usize, stray: Content, keep_original: bool) {
    let mut victim = Client;
    link.replace_nth(position, Item::is_handshake, |due| {
        victim = due.from.other();
        let stray = due.beside(stray, &due.body);
        if keep_original { vec![stray, due] } else { vec![stray] }
    });
    link.assert_refused(victim, Alert::UNEXPECTED_MESSAGE, "").assert_learnt_nothing(victim);
    // Had the stray been let in, the error would be about the message behind it.
    match link.end(victim).failure() {
        Error::Protocol(ProtocolError::UnexpectedMessage { received, .. }) => {
            assert_eq!(Content::Message(*received), stray);
        }
        _ => assert_eq!(stray, DATA),
    }
}

#[test]
fn no_message_can_be_substituted() {
    assert_strays_are_refused(false, false);
}

#[test]
fn no_message_can_be_substituted_after_a_retry() {
    assert_strays_are_refused(true, false);
}

#[test]
fn no_message_can_be_inserted() {
    assert_strays_are_refused(false, true);
}

#[test]
fn no_message_can_be_inserted_after_a_retry() {
    assert_strays_are_refused(true, true);
}

#[test]
fn no_message_can_be_repeated_or_left_out() {
    for (flow, retry) in every_flow() {
        let mut honest = flow.link_after_retry(retry);
        let counted = |item: &Item| item.is_handshake() && item.epoch != Epoch::Early;
        for position in 0..honest.run().seen.iter().filter(|item| counted(item)).count() {
            for copies in [0, 2] {
                let mut link = flow.link_after_retry(retry);
                link.replace_nth(position, counted, |item| vec![item; copies]);
                let done = |end: &End| end.is_established() && end.error.is_none();
                assert!(!done(&link.client) || !done(&link.server), "{copies} of {position}");
            }
        }
    }
}

#[test]
fn after_the_handshake_only_key_updates_and_a_servers_tickets_are_taken() {
    for flow in [&SIGNED, &RESUMED, &KEMTLS, &PDK] {
        for (from, kind) in KINDS.iter().flat_map(|&kind| [(Client, kind), (Server, kind)]) {
            if kind != KEY_UPDATE && (from, kind) != (Server, NEW_SESSION_TICKET) {
                let stray = Item::new(from, Epoch::Application, Content::Message(kind), &[0; 4]);
                let mut link = flow.link();
                link.run().inject(&stray);
                link.assert_refused(from.other(), Alert::UNEXPECTED_MESSAGE, "where KeyUpdate");
            }
        }
    }
}

#[test]
fn a_second_retry_request_is_refused() {
    let mut link = KEMTLS.link_after_retry(true);
    link.replace(Item::is_retry, |retry| vec![retry; 2]);
    link.assert_refused(Client, Alert::UNEXPECTED_MESSAGE, "a second HelloRetryRequest");
}

#[test]
fn no_message_may_run_past_a_key_change() {
    for (flow, retry) in every_flow() {
        let mut honest = flow.link_after_retry(retry);
        let messages: Vec<_> = honest.run().seen.iter().filter(|i| i.is_handshake()).collect();
        for (position, last) in messages.iter().enumerate() {
            let next = messages[position + 1..].iter().find(|item| item.from == last.from);
            let changes_key =
                last.epoch == Epoch::Plain || next.is_none_or(|next| next.epoch != last.epoch);
            if !changes_key || last.epoch == Epoch::Early && flow.skips_records(retry) {
                continue;
            }
            let mut link = flow.link_after_retry(retry);
            link.replace_nth(position, Item::is_handshake, |item| {
                vec![item.beside(HANDSHAKE, &[item.encoded(), vec![FINISHED]].concat())]
            });
            link.assert_refused(last.from.other(), Alert::UNEXPECTED_MESSAGE, "past a key change");
        }
    }
}
