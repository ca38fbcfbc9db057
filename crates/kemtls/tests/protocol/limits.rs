//! Each limit, from just inside and just outside.

use kemtls::{ALGORITHMS, algorithms::SignatureAlgorithm};
use kemtls_crypto::SystemRandom;

use crate::kit::*;

#[test]
fn the_message_size_limit_gives_the_size_the_limit_and_the_setting() {
    for (from, identity) in [(Server, &KEM), (Client, &CLIENT_KEM)] {
        let size = certificate_body(identity).len();
        let limited = |max| match from {
            Server => KEMTLS_MUTUAL.link_with(|c| c.max_message_size(max), |s| s),
            Client => KEMTLS_MUTUAL.link_with(|c| c, |s| s.max_message_size(max)),
        };
        limited(size).complete();
        let text = format!("{size} bytes; the limit is {} (set by max-message-size)", size - 1);
        limited(size - 1).run().assert_refused(from.other(), Alert::ILLEGAL_PARAMETER, &text);
    }
}

#[test]
fn the_certificate_limit_replaces_the_message_limit_where_it_is_set_or_mceliece_is_offered() {
    let size = certificate_body(&KEM).len();
    let limited =
        |max| KEMTLS.link_with(|c| c.max_certificate_size(max).max_message_size(size - 2), |s| s);
    limited(size).complete();
    let text = format!("{size} bytes; the limit is {} (set by max-certificate-size)", size - 1);
    limited(size - 1).run().assert_refused(Client, Alert::ILLEGAL_PARAMETER, &text);

    let mut table = kemtls::ALGORITHMS.clone();
    table.kems.to_mut().retain(|row| !row.info.name.contains("McEliece"));
    let without = |c: ClientBuilder| c.algorithms(table.clone());
    let client = |c| without(c).max_certificate_size(size).max_message_size(size - 1);
    KEMTLS.link_with(client, |s| s).complete();
    let mut link = KEMTLS.link_with(without, |s| s);
    link.edit(Server, CERTIFICATE, |item| {
        *item = Item::new(Server, item.epoch, HANDSHAKE, &[CERTIFICATE, 2, 0, 1])
    });
    let text = "131073 bytes; the limit is 131072 (set by max-message-size)";
    link.run().assert_refused(Client, Alert::ILLEGAL_PARAMETER, text);
}

#[test]
fn a_certificate_may_have_2_mib_only_when_one_is_due() {
    let announcing = |flow: &Flow, from, kind, len| {
        let mut link = flow.link();
        link.edit(from, kind, |item| {
            *item = Item::new(from, item.epoch, HANDSHAKE, &[CERTIFICATE, len, 0, 1])
        });
        link
    };
    for from in [Server, Client] {
        let text = "2097153 bytes; the limit is 2097152 (set by max-certificate-size)";
        announcing(&KEMTLS_MUTUAL, from, CERTIFICATE, 0x20).run().assert_refused(
            from.other(),
            Alert::ILLEGAL_PARAMETER,
            text,
        );
        let text = "131073 bytes; the limit is 131072 (set by max-message-size)";
        announcing(&KEMTLS, from, FINISHED, 2).run().assert_refused(
            from.other(),
            Alert::ILLEGAL_PARAMETER,
            text,
        );
    }
}

#[test]
fn a_message_is_refused_as_soon_as_it_announces_more_than_128_kib() {
    let announcing = |last| {
        let mut link = KEMTLS.link();
        link.inject(&Item::new(Client, Epoch::Plain, HANDSHAKE, &[CLIENT_HELLO, 2, 0, last]));
        link
    };
    assert!(announcing(0).server.error.is_none());
    let text = "131073 bytes; the limit is 131072";
    announcing(1).assert_refused(Server, Alert::ILLEGAL_PARAMETER, text);
}

#[test]
fn the_chain_limit_gives_the_length_the_limit_and_the_setting() {
    let text = "2 certificates; the limit is 1 (set by max-chain)";
    KEMTLS_MUTUAL.link_with(|c| c.max_chain(2), |s| s.max_chain(2)).complete();
    let mut link = KEMTLS_MUTUAL.link_with(|c| c.max_chain(1), |s| s);
    link.run().assert_refused(Client, Alert::BAD_CERTIFICATE, text);
    for flow in [&KEMTLS_MUTUAL, &PDK_MUTUAL] {
        let mut link = flow.link_with(|c| c, |s| s.max_chain(1));
        link.run().assert_refused(Server, Alert::BAD_CERTIFICATE, text);
    }
    let mut link = KEMTLS.link();
    link.edit(Server, CERTIFICATE, |message| {
        message.body = [vec![0], field(3, &[0, 0, 1, 7, 0, 0].repeat(9))].concat();
    });
    link.assert_refused(Client, Alert::BAD_CERTIFICATE, "9 certificates; the limit is 8");
}

#[test]
fn a_record_holds_16384_bytes_with_its_padding() {
    for (data, padding, fits) in
        [(16_384, 0, true), (16_000, 384, true), (16_385, 0, false), (16_000, 385, false)]
    {
        let mut link = KEMTLS.link();
        let inner = [vec![7; data], vec![23], vec![0; padding]].concat();
        link.run().inject_inner(Client, Epoch::Application, &inner);
        if fits {
            assert_eq!(link.server.data, vec![7; data]);
        } else {
            link.assert_refused(Server, Alert::RECORD_OVERFLOW, "16,384");
        }
    }
}

#[test]
fn an_oversize_record_is_refused_by_its_header() {
    for (content_type, max) in [(22, 16_384_u16), (23, 16_640)] {
        let announcing = |len: u16| {
            let mut link = KEMTLS.link();
            link.server.receive(&[&[content_type, 3, 3], &len.to_be_bytes()[..]].concat());
            link
        };
        assert!(announcing(max).server.error.is_none());
        announcing(max + 1).assert_refused(Server, Alert::RECORD_OVERFLOW, "16,384");
    }
}

#[test]
fn a_hello_holds_256_extensions() {
    let with = |count: usize| {
        let mut link = KEMTLS.link();
        link.edit(Client, CLIENT_HELLO, |hello| {
            let more = (1000..).map(|kind| (kind, Vec::new()));
            hello.edit_extensions(|list| list.extend(more.take(count - list.len())));
        });
        link
    };
    assert!(with(256).script().starts_with("CH | SH"));
    with(257).assert_refused(Server, Alert::ILLEGAL_PARAMETER, "more than 256 extensions");
}

#[test]
fn a_cookie_holds_16384_bytes() {
    let with = |len| {
        let mut link = KEMTLS.link_after_retry(true);
        link.edit(Server, SERVER_HELLO, |retry| retry.set(COOKIE, &field(2, &vec![7; len])));
        link
    };
    assert!(with(16_384).script().starts_with("CH | HRR | CH | SH"));
    with(16_385).assert_refused(Client, Alert::ILLEGAL_PARAMETER, "cookie of more than 16,384");
}

#[test]
fn declined_early_records_are_skipped_up_to_the_message_limit_in_wire_bytes() {
    let size = certificate_body(&CLIENT_KEM).len() + 4 + 22;
    for client in [|client| client, retrying] {
        EARLY_AUTH_UNWANTED.link_with(client, |s| s.max_message_size(size)).complete();
        let mut link = EARLY_AUTH_UNWANTED.link_with(client, |s| s.max_message_size(size - 1));
        let text = format!("early records of {size} bytes; the limit is {}", size - 1);
        link.run().assert_refused(Server, Alert::BAD_RECORD_MAC, &text);
    }
}

#[test]
fn empty_records_use_up_the_skipping_budget() {
    let mut link = KEMTLS.link_with(|c| c, |s| s.max_message_size(5000));
    link.take(Client);
    let mut hello = link.seen[0].clone();
    hello.set(EARLY_DATA, &[]);
    link.inject(&hello).server.receive(&crypto::plain_record(23, &[]).repeat(1000));
    assert!(link.server.error.is_none());
    link.server.receive(&crypto::plain_record(23, &[]));
    link.assert_refused(Server, Alert::BAD_RECORD_MAC, "5005 bytes; the limit is 5000");
}

#[test]
fn nothing_is_skipped_unless_early_records_were_declined_or_once_a_record_decrypts() {
    let rubbish = crypto::plain_record(23, &[0; 40]);
    // How many flights pass first.
    for (flow, retry, flights) in [
        (&KEMTLS, false, 1),
        (&PDK, false, 1),
        (&PDK_MUTUAL, false, 1),
        (&EARLY_AUTH_UNWANTED, false, 2),
        (&EARLY_AUTH_UNWANTED, true, 2),
    ] {
        let mut link = flow.link_after_retry(retry);
        for _ in 0..flights {
            link.flight(Server).flight(Client);
        }
        link.server.receive(&rubbish);
        link.assert_refused(Server, Alert::BAD_RECORD_MAC, "does not decrypt");
    }
}

#[test]
fn only_so_many_records_without_data_may_come_in_a_row() {
    const USER_CANCELED: &[u8] = &[1, 90];
    for (content, body, most) in
        [(DATA, &[][..], 32), (ALERT, USER_CANCELED, 4), (Content::Message(KEY_UPDATE), &[1], 32)]
    {
        for from in [Client, Server] {
            let (mut link, idle) =
                (KEMTLS.link(), Item::new(from, Epoch::Application, content, body));
            link.run();
            // The handshake's ChangeCipherSpec is not held against the first run.
            (0..most).for_each(|_| _ = link.inject(&idle));
            link.inject(&idle.beside(DATA, b"x"));
            (0..most).for_each(|_| _ = link.inject(&idle));
            assert!(link.end(from.other()).error.is_none());
            link.inject(&idle).assert_refused(from.other(), Alert::UNEXPECTED_MESSAGE, "too many");
        }
    }
}

#[test]
fn a_flood_of_change_cipher_specs_is_cut_off() {
    let (mut link, record) = (KEMTLS.link(), crypto::plain_record(20, &[1]));
    link.flight(Client).server.receive(&record.repeat(32));
    assert!(link.server.error.is_none());
    link.server.receive(&record);
    link.assert_refused(Server, Alert::UNEXPECTED_MESSAGE, "too many records without data");
}

#[test]
fn settings_that_the_wire_cannot_carry_are_refused_when_built() {
    for size in [0, 16_385] {
        assert_says(client().max_fragment(size).build().unwrap_err(), "from 1 to 16,384");
    }
    for len in [0, 256] {
        assert_says(client().alpn([vec![b'a'; len]]).build().unwrap_err(), "1 to 255 bytes");
    }
    let longest = [[b'a'; 255]];
    let agreed = link(client().alpn(longest), server(&KEM).alpn(longest)).complete();
    assert_eq!(agreed.alpn.unwrap().len(), 255);
}

#[test]
fn a_client_sends_no_hello_that_its_settings_would_make_illegal() {
    let refusal = |edit: fn(&mut kemtls_proto::Settings)| {
        let (mut client, mut out) = (custom().groups(&["X25519", "P-256"]), Vec::new());
        edit(&mut client.settings);
        let started = kemtls_proto::Connection::client(client, SystemRandom, &mut out);
        assert!(out.is_empty());
        started.err().unwrap()
    };
    let among = "key shares must be among the groups";
    assert_says(refusal(|s| s.key_shares = vec![ALGORITHMS.group("P-384").unwrap()]), among);
    assert_says(refusal(|s| s.key_shares = s.key_shares.repeat(2)), among);
    assert_says(refusal(|s| s.key_shares.insert(0, s.algorithms.groups[1])), among);
    let no_keys = |settings: &mut kemtls_proto::Settings| {
        settings.algorithms.kems.to_mut().clear();
        settings.algorithms.signatures = vec![*FOR_CERTIFICATES_ONLY].into();
    };
    assert_says(refusal(no_keys), "some way for the server to authenticate");
}

static FOR_CERTIFICATES_ONLY: Shared<&SignatureAlgorithm> = Shared::new(|| {
    let rsa = ALGORITHMS.signature("RSA").unwrap();
    let pkcs1 = rsa.schemes.iter().position(|scheme| !scheme.signs_handshakes).unwrap();
    let schemes = &rsa.schemes[pkcs1..=pkcs1];
    Box::leak(Box::new(SignatureAlgorithm::new(rsa.info, rsa.oid, 0, 0, schemes, rsa.signer)))
});

#[test]
fn a_server_sends_no_certificate_request_that_lists_nothing() {
    let mut table = ALGORITHMS.clone();
    table.kems.to_mut().clear();
    let server = server(&KEM).algorithms(table).allow_client_auth(CA.trust_store());
    let mut link = link(client(), server);
    link.run().assert_refused(Server, Alert::INTERNAL_ERROR, "no algorithm of our own key's kind");
    assert_eq!(link.count(Server, Content::Message(CERTIFICATE_REQUEST)), 0);
}
