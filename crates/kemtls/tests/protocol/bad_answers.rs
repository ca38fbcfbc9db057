//! A client's checks on HelloRetryRequest, ServerHello and EncryptedExtensions.

use crate::kit::*;

const DECODE: Alert = Alert::DECODE_ERROR;
const ILLEGAL: Alert = Alert::ILLEGAL_PARAMETER;
const UNASKED: Alert = Alert::UNSUPPORTED_EXTENSION;

/// Where a ServerHello's suite ends, behind a session id of 32 bytes.
const SUITE: usize = 68;

#[track_caller]
fn hello(flow: &Flow, alert: Alert, text: &str, edit: impl FnOnce(&mut Item)) {
    flow.link().edit(Server, SERVER_HELLO, edit).assert_refused(Client, alert, text);
}

#[track_caller]
fn extensions(mut link: Link, alert: Alert, text: &str, kind: u16, body: &[u8]) {
    link.edit(Server, ENCRYPTED_EXTENSIONS, |message| message.set(kind, body));
    link.assert_refused(Client, alert, text);
}

#[test]
fn a_server_hello_that_does_not_parse_is_a_decode_error() {
    hello(&KEMTLS, DECODE, "malformed ServerHello", |hello| hello.body.push(0));
    hello(&KEMTLS, DECODE, "malformed ServerHello", |hello| hello.body.truncate(40));
    for (flow, kind, name) in [
        (&KEMTLS, SUPPORTED_VERSIONS, "supported_versions"),
        (&KEMTLS, KEY_SHARE, "key_share"),
        (&RESUMED, PRE_SHARED_KEY, "pre_shared_key"),
        (&PDK, STORED_AUTH_KEY, "stored_auth_key"),
        (&PDK_MUTUAL, EARLY_AUTH, "early_auth"),
    ] {
        hello(flow, DECODE, name, |hello| hello.change(kind, |body| body.push(0)));
    }
}

#[test]
fn a_server_with_only_tls_1_2_is_reported_as_such() {
    let version = Alert::PROTOCOL_VERSION;
    hello(&SIGNED, version, "TLS 1.2", |hello| hello.remove(SUPPORTED_VERSIONS));
    hello(&SIGNED, version, "TLS 1.2", |hello| hello.body.truncate(hello.extensions_at()));
    let mut link = SIGNED.link();
    link.inject(&Item::new(Server, Epoch::Plain, ALERT, &[2, 70]));
    assert_says(link.client.failure(), "does not support TLS 1.3");
}

#[test]
fn an_older_version_from_a_server_that_has_tls_1_3_is_a_downgrade() {
    for (last, alert, text) in [
        (0, ILLEGAL, "downgrade"),
        (1, ILLEGAL, "downgrade"),
        (2, Alert::PROTOCOL_VERSION, "TLS 1.2"),
    ] {
        hello(&SIGNED, alert, text, |hello| {
            hello.remove(SUPPORTED_VERSIONS);
            hello.body[26..33].copy_from_slice(b"DOWNGRD");
            hello.body[33] = last;
        });
    }
    let mut link = SIGNED.link_after_retry(true);
    link.flight(Client).flight(Server).edit(Server, SERVER_HELLO, |h| h.remove(SUPPORTED_VERSIONS));
    link.assert_refused(Client, ILLEGAL, "downgrade");
}

#[test]
fn a_server_hello_may_choose_only_what_was_offered() {
    hello(&KEMTLS, ILLEGAL, "version", |hello| hello.set(SUPPORTED_VERSIONS, &[3, 3]));
    for minor in [0, 2, 4] {
        hello(&KEMTLS, Alert::PROTOCOL_VERSION, "version", |hello| hello.body[1] = minor);
    }
    hello(&KEMTLS, ILLEGAL, "session id", |hello| hello.body[35] ^= 1);
    hello(&KEMTLS, ILLEGAL, "cipher suite", |hello| hello.body[SUITE] = 4);
    hello(&KEMTLS, ILLEGAL, "compression", |hello| hello.body[SUITE + 1] = 1);
    hello(&KEMTLS, ILLEGAL, "no share", |hello| hello.set(KEY_SHARE, &share(0x17, &[4; 65])));
    hello(&KEMTLS, ILLEGAL, "twice", |h| h.edit_extensions(|list| list.push(list[0].clone())));
    hello(&KEMTLS, ILLEGAL, "does not belong", |hello| hello.set(ALPN, &[]));
    hello(&KEMTLS, ILLEGAL, "does not belong", |hello| hello.set(COOKIE, &[0, 1, 0]));
    hello(&KEMTLS, UNASKED, "did not send", |hello| hello.set(UNKNOWN_EXTENSION, &[]));
    hello(&KEMTLS, UNASKED, "did not send", |hello| hello.set(STORED_AUTH_KEY, &[]));
    hello(&KEMTLS, UNASKED, "did not send", |hello| hello.set(PRE_SHARED_KEY, &[0, 0]));
    hello(&PDK, UNASKED, "did not send", |hello| hello.set(EARLY_AUTH, &[]));
}

#[test]
fn a_server_hello_needs_a_valid_key_share() {
    for flow in [&KEMTLS, &PDK] {
        hello(flow, Alert::MISSING_EXTENSION, "no key_share", |hello| hello.remove(KEY_SHARE));
    }
    hello(&RESUMED, ILLEGAL, "without a key exchange", |hello| hello.remove(KEY_SHARE));
    for (group, len, text) in [
        (0x11EC, 1119, "wrong length"),
        (0x11EC, 1121, "wrong length"),
        (0x11EC, 1120, "not valid"),
        (0x001D, 32, "not valid"),
    ] {
        hello(&KEMTLS, ILLEGAL, text, |hello| hello.set(KEY_SHARE, &share(group, &vec![0; len])));
    }
}

#[test]
fn a_server_cannot_accept_what_it_could_not_have_used() {
    hello(&PDK_MUTUAL, ILLEGAL, "could not have read", |hello| hello.remove(STORED_AUTH_KEY));
    hello(&PDK_MUTUAL, ILLEGAL, "could not have read", |hello| hello.body[SUITE] = 3);
    hello(&RESUMED, ILLEGAL, "a ticket that we did not", |h| h.set(PRE_SHARED_KEY, &[0, 1]));
    hello(&RESUMED, ILLEGAL, "a ticket that we did not", |hello| hello.body[SUITE] = 2);

    let (client, server) = (custom().storing_key(&KEM), server(&KEM).build().unwrap());
    client.to(&server).complete();
    let mut link = client.to(&server);
    link.edit(Server, SERVER_HELLO, |hello| hello.set(STORED_AUTH_KEY, &[]));
    link.assert_refused(Client, ILLEGAL, "a ticket and a stored key");
}

#[test]
fn a_retry_request_must_ask_for_something_new_that_was_offered() {
    let retry = |alert, text, edit: fn(&mut Item)| {
        let mut link = PDK.link_after_retry(true);
        link.edit(Server, SERVER_HELLO, edit).assert_refused(Client, alert, text);
    };
    retry(ILLEGAL, "no change", |request| request.remove(KEY_SHARE));
    retry(ILLEGAL, "that we sent", |request| request.set(KEY_SHARE, &[0, 0x1D]));
    retry(ILLEGAL, "did not offer", |request| request.set(KEY_SHARE, &[0, 0x17]));
    retry(ILLEGAL, "does not belong", |request| request.set(STORED_AUTH_KEY, &[]));
    retry(ILLEGAL, "session id", |request| request.body[35] ^= 1);
    retry(UNASKED, "did not send", |request| request.set(UNKNOWN_EXTENSION, &[]));
    retry(DECODE, "key_share", |request| request.set(KEY_SHARE, &[0x11, 0xEC, 0]));
    retry(DECODE, "cookie", |request| request.set(COOKIE, &[0, 0]));
}

#[test]
fn a_server_hello_must_keep_to_its_retry_request() {
    let second = |alert, text, edit: fn(&mut Item)| {
        let mut link = PDK_MUTUAL.link_after_retry(true);
        link.flight(Client).flight(Server).edit(Server, SERVER_HELLO, edit);
        link.assert_refused(Client, alert, text);
    };
    second(ILLEGAL, "changed its cipher suite", |hello| hello.body[SUITE] = 3);
    second(ILLEGAL, "no share", |hello| hello.set(KEY_SHARE, &share(0x1D, &[9; 32])));
    second(UNASKED, "did not send", |hello| hello.set(EARLY_AUTH, &[]));
}

#[test]
fn encrypted_extensions_may_answer_only_what_was_asked() {
    for flow in [&SIGNED, &KEMTLS, &PDK, &RESUMED] {
        extensions(flow.link(), UNASKED, "did not send", UNKNOWN_EXTENSION, &[]);
        extensions(flow.link(), UNASKED, "did not send", EARLY_DATA, &[]);
        extensions(flow.link(), UNASKED, "did not send", ALPN, &[0, 2, 1, b'a']);
        extensions(flow.link(), UNASKED, "did not send", CACHED_INFO, &[0, 1, 1]);
        extensions(flow.link(), ILLEGAL, "does not belong", KEY_SHARE, &[]);
        extensions(flow.link(), ILLEGAL, "does not belong", STORED_AUTH_KEY, &[]);
        extensions(flow.link(), DECODE, "server_name", SERVER_NAME, &[0]);
    }
    let nameless = End::client(&pinning(&KEM).build().unwrap(), "192.0.2.1");
    let link = Link::between(nameless, End::server(&server(&KEM).build().unwrap()));
    extensions(link, UNASKED, "did not send", SERVER_NAME, &[]);
}

#[test]
fn the_chosen_application_protocol_must_be_one_of_ours() {
    let link = || KEMTLS.link_with(|client| client.alpn(["a", "b"]), |server| server);
    extensions(link(), ILLEGAL, "did not offer", ALPN, &[0, 2, 1, b'c']);
    extensions(link(), DECODE, "application_layer", ALPN, &[0, 4, 1, b'a', 1, b'b']);
    extensions(link(), DECODE, "application_layer", ALPN, &[0, 1, 0]);
}

#[test]
fn cached_info_may_be_answered_only_for_a_certificate_that_is_due() {
    extensions(CACHED.link(), ILLEGAL, "cannot omit", CACHED_INFO, &[0, 1, 2]);
    extensions(CACHED.link(), DECODE, "cached_info", CACHED_INFO, &[0, 0]);
    let pdk = custom().storing_key(&KEM).caching_chain(&KEM).to(&server(&KEM).build().unwrap());
    extensions(pdk, ILLEGAL, "cannot omit", CACHED_INFO, &[0, 1, 1]);
}
