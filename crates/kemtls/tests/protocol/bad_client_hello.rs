//! A server's checks on the ClientHello.

use crate::kit::*;

const DECODE: Alert = Alert::DECODE_ERROR;
const ILLEGAL: Alert = Alert::ILLEGAL_PARAMETER;
const MISSING: Alert = Alert::MISSING_EXTENSION;

#[track_caller]
fn refused(flow: &Flow, alert: Alert, text: &str, edit: impl FnOnce(&mut Item)) {
    flow.link().edit(Client, CLIENT_HELLO, edit).assert_refused(Server, alert, text);
}

#[test]
fn a_hello_that_does_not_parse_is_a_decode_error() {
    let malformed = |edit: fn(&mut Vec<u8>)| {
        refused(&KEMTLS, DECODE, "malformed ClientHello", |hello| edit(&mut hello.body));
    };
    malformed(Vec::clear);
    malformed(|body| body.push(0));
    malformed(|body| body.truncate(body.len() - 1));
    // The session id, the cipher suites and the compression methods.
    malformed(|body| drop(body.splice(34..35, [33, 0])));
    malformed(|body| drop(body.splice(67..75, [0, 0])));
    malformed(|body| drop(body.splice(67..75, [0, 3, 0x13, 1, 0x13])));
    malformed(|body| drop(body.splice(75..77, [0])));
}

#[test]
fn an_extension_that_does_not_parse_is_a_decode_error_that_names_it() {
    let with_alpn = |flow: &Flow| flow.link_with(|client| client.alpn(["h2"]), |server| server);
    for (flow, kind, name) in [
        (&KEMTLS, SERVER_NAME, "server_name"),
        (&KEMTLS, SUPPORTED_GROUPS, "supported_groups"),
        (&KEMTLS, SIGNATURE_ALGORITHMS, "signature_algorithms"),
        (&KEMTLS, SIGNATURE_ALGORITHMS_CERT, "signature_algorithms_cert"),
        (&KEMTLS, ALPN, "application_layer_protocol_negotiation"),
        (&KEMTLS, SUPPORTED_VERSIONS, "supported_versions"),
        (&KEMTLS, PSK_MODES, "psk_key_exchange_modes"),
        (&KEMTLS, KEY_SHARE, "key_share"),
        (&CACHED, CACHED_INFO, "cached_info"),
        (&RESUMED, PRE_SHARED_KEY, "pre_shared_key"),
        (&PDK, STORED_AUTH_KEY, "stored_auth_key"),
    ] {
        let edits: [fn(&mut Vec<u8>); 3] =
            [Vec::clear, |body| body.push(0), |body| body.truncate(body.len() - 1)];
        for edit in edits {
            let mut link = with_alpn(flow);
            link.edit(Client, CLIENT_HELLO, |hello| hello.change(kind, edit));
            link.assert_refused(Server, DECODE, &format!("malformed {name}"));
        }
    }
    refused(&KEMTLS, DECODE, "supported_groups", |h| h.set(SUPPORTED_GROUPS, &[0, 1, 0x1D]));
    refused(&KEMTLS, DECODE, "application_layer", |h| h.set(ALPN, &[0, 1, 0]));
    refused(&KEMTLS, DECODE, "key_share", |h| h.set(KEY_SHARE, &field(2, &share(0x1D, &[]))));
    refused(&KEMTLS, DECODE, "early_data", |h| h.set(EARLY_DATA, &[0]));
    refused(&PDK_MUTUAL, DECODE, "early_auth", |h| h.set(EARLY_AUTH, &[0]));
}

#[test]
fn a_client_with_only_tls_1_2_is_told_so() {
    let old = |edit: fn(&mut Item)| refused(&SIGNED, Alert::PROTOCOL_VERSION, "TLS 1.2", edit);
    old(|hello| hello.remove(SUPPORTED_VERSIONS));
    old(|hello| hello.set(SUPPORTED_VERSIONS, &[4, 3, 3, 3, 2]));
    old(|hello| hello.body.truncate(hello.extensions_at()));
    old(|hello| hello.body[1] = 0);
}

#[test]
fn compression_and_repeated_extensions_are_illegal() {
    refused(&KEMTLS, ILLEGAL, "compression", |hello| hello.body[76] = 1);
    refused(&KEMTLS, ILLEGAL, "twice", |h| h.edit_extensions(|list| list.push(list[0].clone())));
    refused(&KEMTLS, ILLEGAL, "twice", |hello| {
        hello.edit_extensions(|list| list.extend(vec![(UNKNOWN_EXTENSION, Vec::new()); 2]));
    });
}

#[test]
fn a_missing_extension_is_named() {
    refused(&KEMTLS, MISSING, "no supported_groups", |hello| hello.remove(SUPPORTED_GROUPS));
    refused(&KEMTLS, MISSING, "no key_share", |hello| hello.remove(KEY_SHARE));
    refused(&PDK, MISSING, "no key_share", |hello| hello.remove(KEY_SHARE));
    refused(&RESUMED, MISSING, "no key_share", |hello| hello.remove(KEY_SHARE));
    refused(&KEMTLS, MISSING, "no signature_algorithms", |h| h.remove(SIGNATURE_ALGORITHMS));
    refused(&RESUMED, MISSING, "without psk_key_exchange_modes", |h| h.remove(PSK_MODES));
}

#[test]
fn unknown_values_are_passed_over() {
    let mut link = KEMTLS.link();
    link.edit(Client, CLIENT_HELLO, |hello| {
        let grease = |body: &mut Vec<u8>| *body = field(2, &[&[0x7A; 2], &body[2..]].concat());
        hello.set(UNKNOWN_EXTENSION, b"anything");
        hello.set(SUPPORTED_VERSIONS, &[4, 0x7A, 0x7A, 3, 4]);
        hello.change(SUPPORTED_GROUPS, grease);
        hello.change(SIGNATURE_ALGORITHMS, grease);
        hello.change(KEY_SHARE, |body| {
            *body = field(2, &[&share(0x7A7A, &[0]), &body[2..]].concat())
        });
        hello.body.splice(67..69, [0, 8, 0x7A, 0x7A]);
    });
    assert!(link.script().starts_with("CH | SH hs:EE hs:Cert"));
}

fn server_name(name: &[u8]) -> Vec<u8> {
    field(2, &[vec![0], field(2, name)].concat())
}

#[test]
fn a_server_name_must_be_a_host_name() {
    for name in
        [&b"a\nb"[..], b"a b", b"a\0", b"\xC3\xA9", b".", b"a..", b".a", b"a..b", &[b'a'; 254]]
    {
        refused(&KEMTLS, ILLEGAL, "not a host name", |h| h.set(SERVER_NAME, &server_name(name)));
    }
    let mut link = PDK.link();
    link.edit(Client, CLIENT_HELLO, |hello| hello.set(SERVER_NAME, &server_name(b"Server.TEST.")));
    assert!(link.message(Server, SERVER_HELLO).extension(STORED_AUTH_KEY).is_some());
}

#[test]
fn a_bad_key_share_is_illegal() {
    let off_curve = [&[4][..], &[1; 64]].concat();
    for (group, key, text) in [
        (0x11EC, vec![0; 1215], "wrong length"),
        (0x11EC, vec![0; 1217], "wrong length"),
        (0x11EC, [vec![0xFF; 1184], vec![9; 32]].concat(), "not valid"),
        (0x11EC, vec![0; 1216], "not valid"),
        (0x0201, vec![0xFF; 1184], "not valid"),
        (0x001D, vec![0; 32], "not valid"),
        (0x0017, off_curve, "not valid"),
        (0x0017, vec![2; 33], "wrong length"),
    ] {
        refused(&KEMTLS, ILLEGAL, text, |hello| {
            hello.set(SUPPORTED_GROUPS, &field(2, &u16::to_be_bytes(group)));
            hello.set(KEY_SHARE, &field(2, &share(group, &key)));
        });
    }
    refused(&KEMTLS, ILLEGAL, "two key shares", |hello| {
        hello.change(KEY_SHARE, |body| *body = field(2, &body[2..].repeat(2)));
    });
}

#[test]
fn a_stored_key_needs_a_whole_fingerprint_and_a_valid_encapsulation() {
    let offer = |fingerprint: &[u8], sent: &[u8]| [field(1, fingerprint), field(2, sent)].concat();
    let ours = KEM.public_key().fingerprint();
    for flow in [&PDK, &PDK_MUTUAL] {
        let case = |alert, text, body: Vec<u8>| {
            refused(flow, alert, text, |hello| hello.set(STORED_AUTH_KEY, &body));
        };
        for len in [0, 31, 33] {
            case(DECODE, "stored_auth_key", offer(&vec![1; len], &[9; 1120]));
        }
        case(ILLEGAL, "encapsulation of the wrong length", offer(&ours, &[9; 1119]));
        case(ILLEGAL, "encapsulation of the wrong length", offer(&ours, &[9; 1121]));
        case(ILLEGAL, "encapsulation that is not valid", offer(&ours, &[0; 1120]));
    }
}

#[test]
fn early_auth_is_illegal_without_a_stored_key_or_beside_a_ticket() {
    refused(&PDK_MUTUAL, ILLEGAL, "early_auth without", |hello| hello.remove(STORED_AUTH_KEY));
    refused(&PDK_MUTUAL, ILLEGAL, "with a ticket", |hello| hello.set(PRE_SHARED_KEY, &[]));
}

#[test]
fn a_ticket_must_come_last_with_one_right_binder() {
    refused(&RESUMED, Alert::DECRYPT_ERROR, "without knowing", |hello| flip_last(&mut hello.body));
    refused(&RESUMED, Alert::DECRYPT_ERROR, "without knowing", |hello| hello.body[2] ^= 1);
    refused(&RESUMED, ILLEGAL, "last extension", |h| h.edit_extensions(|all| all.rotate_right(1)));
    refused(&RESUMED, ILLEGAL, "one binder for each", |hello| {
        hello.change(PRE_SHARED_KEY, |body| {
            let binders = body.split_off(body.len() - 35);
            body.extend(field(2, &binders[2..].repeat(2)));
        });
    });
}

#[test]
fn a_second_hello_may_change_only_what_was_asked() {
    let second = |text, edit: fn(&mut Item)| {
        let mut link = PDK.link_after_retry(true);
        link.flight(Client).flight(Server).edit(Client, CLIENT_HELLO, edit);
        link.assert_refused(Server, ILLEGAL, text);
    };
    let changed = |edit| second("more than was asked", edit);
    changed(|hello| hello.body[2] ^= 1);
    changed(|hello| hello.body[35] ^= 1);
    changed(|hello| hello.body[69..75].rotate_left(2));
    changed(|hello| hello.set(SERVER_NAME, &server_name(OTHER_HOST.as_bytes())));
    changed(|hello| hello.set(SUPPORTED_GROUPS, &[0, 2, 0, 0x1D]));
    changed(|hello| hello.set(ALPN, &[0, 2, 1, b'a']));
    changed(|hello| hello.remove(PSK_MODES));
    changed(|hello| hello.remove(STORED_AUTH_KEY));
    changed(|hello| hello.change(STORED_AUTH_KEY, |body| flip_last(body)));
    second("early records", |hello| hello.set(EARLY_AUTH, &[]));
    second("early records", |hello| hello.set(EARLY_DATA, &[]));
    second("the one key share", |hello| hello.set(KEY_SHARE, &[0, 0]));
    second("the one key share", |hello| hello.set(KEY_SHARE, &field(2, &share(0x1D, &[9; 32]))));
}
