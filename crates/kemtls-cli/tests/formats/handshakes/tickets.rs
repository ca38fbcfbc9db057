//! A ticket that the library sealed under the stored ticket keys. The client comes by it again by
//! replaying the connection in which it was issued.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use aws_lc_rs::{aead, hmac};
use kemtls::{Connection, ServerConfig, TicketKeys};
use kemtls_util::text::from_hex;

use super::{
    Flow, MUTUAL,
    dialogue::{Engine, Side, converse},
    outcome,
    party::{NOW, Party, identity, roots, sha256},
    recording,
};
use crate::samples::sample;

const ISSUING: Flow = Flow { name: "ticket", ..MUTUAL };
const HEADER_LEN: usize = 1 + 4 + 16;

fn server(hours_later: u64) -> Connection {
    let config = ServerConfig::builder()
        .identity(identity("kem"))
        .require_client_auth(roots())
        .alpn(["sample"])
        .ticket_keys(TicketKeys::load(sample("ticket-keys")).unwrap())
        .clock(move || SystemTime::UNIX_EPOCH + NOW + Duration::from_secs(3600 * hours_later));
    Connection::server(&config.build().unwrap())
}

fn client_with_a_ticket() -> Party {
    let party = ISSUING.client();
    ISSUING.replay_as_client(&party);
    recording::go_live();
    party
}

pub(super) fn record_if_missing() {
    if !recording::file(ISSUING.name).exists() {
        let party = ISSUING.client();
        recording::go_live();
        let mut client = Engine::client(&party);
        converse(&mut client, &mut server(0));
        client.finish();
        recording::save(ISSUING.name);
    }
}

#[test]
fn the_stored_ticket_resumes_its_client_for_as_long_as_it_was_issued_for() {
    for (hours_later, expected) in [(5, "tls13 mutual resumed"), (7, "kemtls mutual")] {
        let (party, mut server) = (client_with_a_ticket(), server(hours_later));
        let mut client = Engine::client(&party);
        converse(&mut client, &mut server);
        assert_eq!(outcome(client), expected);
        assert_eq!(super::describe(server.negotiated().unwrap()), expected);
        let (peer, held) = (server.peer().unwrap(), identity("client"));
        assert_eq!(
            (peer.names(), peer.fingerprint(), peer.not_after()),
            (held.names(), held.public_key().fingerprint(), Some(held.not_after()))
        );
    }
}

/// A secret of the file, used as docs/formats.md says.
struct Secret(hmac::Key);

impl Secret {
    fn header(&self, version: u8) -> Vec<u8> {
        [&[version], &hmac::sign(&self.0, b"key id").as_ref()[..4], &[7; 16]].concat()
    }

    fn key(&self, header: &[u8]) -> (aead::LessSafeKey, aead::Nonce, aead::Aad<[u8; 32]>) {
        let key = aead::UnboundKey::new(&aead::AES_256_GCM, hmac::sign(&self.0, header).as_ref());
        let binding = sha256(&sha256(roots().certificates().next().unwrap()));
        let nonce = aead::Nonce::assume_unique_for_key([0; 12]);
        (aead::LessSafeKey::new(key.unwrap()), nonce, aead::Aad::from(binding))
    }

    /// Puts the content of `ticket`, which this secret sealed, under `other` and `version`.
    fn reseal(&self, ticket: &[u8], other: &Self, version: u8) -> Vec<u8> {
        let ((key, nonce, binding), mut sealed) =
            (self.key(&ticket[..HEADER_LEN]), ticket[HEADER_LEN..].to_vec());
        let mut content = key.open_in_place(nonce, binding, &mut sealed).unwrap().to_vec();
        let (key, nonce, binding) = other.key(&other.header(version));
        key.seal_in_place_append_tag(nonce, binding, &mut content).unwrap();
        [other.header(version), content].concat()
    }
}

#[test]
fn each_stored_secret_opens_tickets_and_a_newer_ticket_gets_a_full_handshake() {
    let file = fs::read_to_string(sample("ticket-keys")).unwrap();
    let secrets = file.lines().skip(1).filter_map(|line| from_hex(line.split_once(' ')?.1));
    let secrets: Vec<_> =
        secrets.map(|key| Secret(hmac::Key::new(hmac::HMAC_SHA256, &key))).collect();
    let [_, _, newest] = &secrets[..] else { panic!("the sample has three") };

    let hello = Engine::client(&client_with_a_ticket()).answer(Vec::new());
    let start = hello.windows(5).position(|part| *part == newest.header(1)[..5]).unwrap();
    let ticket =
        start..start + usize::from(u16::from_be_bytes([hello[start - 2], hello[start - 1]]));
    let offer = |secret, version| {
        let mut changed = hello.clone();
        changed[ticket.clone()].copy_from_slice(&newest.reseal(
            &hello[ticket.clone()],
            secret,
            version,
        ));
        let mut server = server(1);
        server.receive(&changed).map(|()| server.outgoing().len())
    };
    for secret in &secrets {
        // The binder covers the ticket, so a server that opens this one finds the binder wrong.
        let error = offer(secret, 1).unwrap_err().to_string();
        assert!(error.contains("without knowing its secret"), "{error}");
        let chain: usize = identity("kem").chain().certificates().map(<[u8]>::len).sum();
        assert!(offer(secret, 200).unwrap() > chain);
    }
}
