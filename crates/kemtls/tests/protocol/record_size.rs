//! RFC 8449's `record_size_limit`.

use crate::kit::*;

const RECORD_SIZE_LIMIT: u16 = 28;

/// The most plaintext in a protected record of this side. An early Certificate leaves before any
/// limit is known.
fn longest(link: &Link, from: Side) -> usize {
    let limited = |epoch| !matches!(epoch, Epoch::Plain | Epoch::Early);
    let records = link.records.iter().filter(|record| record.from == from && limited(record.epoch));
    records.map(|record| record.bytes.len() - 22).max().unwrap()
}

fn exchange(link: &mut Link, len: usize) {
    let data = Seeded::new(1).bytes(len);
    link.run().client.write(&data).unwrap();
    link.server.write(&data).unwrap();
    link.complete();
    assert!(link.client.data.starts_with(&data) && link.server.data.starts_with(&data));
}

fn limited(flow: &Flow) -> Link {
    flow.link_with(|c| c.max_incoming_fragment(100), |s| s.max_incoming_fragment(200))
}

#[test]
fn each_side_keeps_to_the_other_s_limit_in_every_flow() {
    for (flow, retry) in every_flow() {
        let client = |client| if retry { retrying(client) } else { client };
        let mut link = flow
            .link_with(|c| client(c).max_incoming_fragment(63), |s| s.max_incoming_fragment(200));
        exchange(&mut link, 1000);
        assert_eq!((longest(&link, Server), longest(&link, Client)), (63, 200));
    }
}

#[test]
fn the_number_on_the_wire_counts_the_content_type() {
    let mut link = PDK.link_with(|c| c.max_incoming_fragment(512), |s| s);
    link.complete();
    assert_eq!(link.message(Client, CLIENT_HELLO).extension(RECORD_SIZE_LIMIT).unwrap(), [2, 1]);
    let answer = link.message(Server, ENCRYPTED_EXTENSIONS).extension(RECORD_SIZE_LIMIT);
    assert_eq!(answer.unwrap(), [0x40, 1]);
}

#[test]
fn a_server_s_limit_does_not_bind_a_client_that_sent_none() {
    let mut link = KEMTLS.link_with(|c| c, |s| s.max_incoming_fragment(100));
    exchange(&mut link, 1000);
    assert!(!link.offered(RECORD_SIZE_LIMIT) && longest(&link, Client) >= 1000);
}

#[test]
fn a_limit_does_not_raise_the_sender_s_own() {
    let mut link = PDK.link_with(|c| c.max_incoming_fragment(500), |s| s.max_fragment(80));
    exchange(&mut link, 1000);
    assert_eq!(longest(&link, Server), 80);
}

#[test]
fn a_record_past_the_limit_is_refused_even_if_padding_takes_it_there() {
    for (from, limit) in [(Server, 100), (Client, 200)] {
        let mut link = limited(&PDK);
        link.complete();
        let padded = |len: usize| [&b"!\x17"[..], &vec![0; len - 1]].concat();
        link.inject_inner(from, Epoch::Application, &padded(limit));
        assert!(link.end(from.other()).data.ends_with(b"!"));
        link.inject_inner(from, Epoch::Application, &padded(limit + 1));
        link.assert_refused(from.other(), Alert::RECORD_OVERFLOW, "our record size limit");
    }
}

#[test]
fn a_limit_below_64_or_of_another_length_is_refused() {
    for (from, kind) in [(Client, CLIENT_HELLO), (Server, ENCRYPTED_EXTENSIONS)] {
        for (body, alert, text) in [
            (&[0, 63][..], Alert::ILLEGAL_PARAMETER, "records of less than 64 bytes"),
            (&[0, 0], Alert::ILLEGAL_PARAMETER, "records of less than 64 bytes"),
            (&[1], Alert::DECODE_ERROR, "malformed record_size_limit"),
            (&[1, 0, 0], Alert::DECODE_ERROR, "malformed record_size_limit"),
        ] {
            let mut link = limited(&KEMTLS);
            link.edit(from, kind, |item| item.set(RECORD_SIZE_LIMIT, body));
            link.assert_refused(from.other(), alert, text);
        }
    }
}

#[test]
fn a_limit_above_the_protocol_s_counts_as_that() {
    let mut link = limited(&PDK);
    link.take(Client);
    let mut hello = link.message(Client, CLIENT_HELLO).clone();
    hello.set(RECORD_SIZE_LIMIT, &[0xFF, 0xFF]);
    link.inject(&hello).server.write(&[0; 40_000]).unwrap();
    link.take(Server);
    assert_eq!(longest(&link, Server), 16_384);
}

#[test]
fn a_client_that_sent_no_limit_refuses_one() {
    let mut link = KEMTLS.link();
    link.edit(Server, ENCRYPTED_EXTENSIONS, |item| item.set(RECORD_SIZE_LIMIT, &[1, 0]));
    link.assert_refused(Client, Alert::UNSUPPORTED_EXTENSION, "that we did not send");
}

#[test]
fn a_limit_that_the_extension_cannot_carry_is_refused_in_the_settings() {
    for bytes in [0, 62, 16_385] {
        assert_says(client().max_incoming_fragment(bytes).build().unwrap_err(), "63 to 16,384");
    }
}
