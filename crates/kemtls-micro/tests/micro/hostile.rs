//! A server that holds the right key, and tries to exhaust the client's memory with it. It is the
//! real server, whose records are decrypted with its key log and cut anew.

use std::{
    io,
    sync::{Arc, Mutex},
};

use aws_lc_rs::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey},
    hmac,
};
use fastrand::Rng;
use getrandom::SysRng;
use kemtls::{Builder, ServerConfig, pki::Usage};
use kemtls_micro::pdk::{Config, Connection, Error, Primitives, memory_size};

use crate::{
    board::Hardware,
    kit::{KINDS, asking, device, heapless, issue, issue_for, memory, pinning, serving},
};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    fn key(&self, label: &str) -> Key {
        let text = String::from_utf8(self.0.lock().unwrap().clone()).unwrap();
        let line = text.lines().rfind(|line| line.starts_with(label)).unwrap();
        let digits = line.rsplit(' ').next().unwrap();
        Key { secret: kemtls_util::text::from_hex(digits).unwrap(), sequence: 0 }
    }
}

struct Key {
    secret: Vec<u8>,
    sequence: u8,
}

impl Key {
    fn expand(&self, label: &str, len: u8) -> Vec<u8> {
        let info = [&[0, len, 6 + label.len() as u8][..], b"tls13 ", label.as_bytes(), &[0, 1]];
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.secret), &info.concat());
        tag.as_ref()[..len.into()].into()
    }

    fn next(&mut self) -> (LessSafeKey, Nonce) {
        let mut nonce = self.expand("iv", 12);
        nonce[11] ^= self.sequence;
        self.sequence += 1;
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.expand("key", 32)).unwrap();
        (LessSafeKey::new(key), Nonce::try_assume_unique_for_key(&nonce).unwrap())
    }

    fn open(&mut self, record: &[u8]) -> Vec<u8> {
        let ((key, nonce), mut body) = (self.next(), record[5..].to_vec());
        let inner = key.open_in_place(nonce, Aad::from(&record[..5]), &mut body).unwrap();
        inner[..inner.len() - 1].into()
    }

    fn seal(&mut self, content_type: u8, payload: &[u8]) -> Vec<u8> {
        let ((key, nonce), mut body) = (self.next(), [payload, &[content_type]].concat());
        let header = header(23, body.len() + 16);
        key.seal_in_place_append_tag(nonce, Aad::from(header), &mut body).unwrap();
        [&header[..], &body].concat()
    }
}

fn header(content_type: u8, len: usize) -> [u8; 5] {
    [content_type, 3, 3, (len >> 8) as u8, len as u8]
}

/// Pieces of at most `max` bytes: whole, tiny at first, or of any length.
fn cut<'a>(rng: &mut Rng, mut bytes: &'a [u8], max: usize) -> Vec<&'a [u8]> {
    let (style, mut pieces) = (rng.u8(..3), Vec::new());
    while !bytes.is_empty() {
        let len = match style {
            0 => max,
            1 if pieces.len() < 6 => rng.usize(1..=2),
            _ => rng.usize(max / 2..=max),
        };
        pieces.push(bytes.split_off(..len.min(bytes.len())).unwrap());
    }
    pieces
}

/// A NewSessionTicket whose body has `len` bytes.
fn ticket(len: usize) -> Vec<u8> {
    let [[a, b], [c, d]] = [len, len - 13].map(|len| (len as u16).to_be_bytes());
    [&[4, 0, a, b, 0, 0, 0, 9, 0, 0, 0, 0, 0, c, d][..], &vec![7; len - 13], &[0, 0]].concat()
}

/// Gives the client `bytes` in pieces, and makes it answer each piece of data. Gives that data.
fn feed(rng: &mut Rng, client: &mut Connection<'_>, mut bytes: &[u8]) -> Result<usize, Error> {
    heapless(|| {
        let mut count = 0;
        while !bytes.is_empty() {
            bytes = &bytes[client.receive(&bytes[..rng.usize(1..=bytes.len())])?..];
            while let len @ 1.. = client.read(&mut [0; 700])? {
                count += len;
                client.sent(usize::MAX);
                assert_ne!(client.write(&[0; 20_000])?, 0);
            }
        }
        Ok(count)
    })
}

/// One connection, in exactly the documented memory. `largest` is the longest message that the
/// client must take.
fn withstands<'a, H, C>(
    seed: u64,
    config: &'a Config<'a, H, C>,
    server: Builder<ServerConfig>,
    (record_size, largest): (usize, usize),
) where
    (H, C): Primitives<'a>,
{
    let (rng, log) = (&mut Rng::with_seed(seed), Log::default());
    let server = server.key_log(log.clone()).max_incoming_fragment(rng.usize(64..600));
    let mut server = kemtls::Connection::server(&server.build().unwrap());
    let memory = Box::leak(Box::new(memory(config.memory_size())));
    let mut client = heapless(|| Connection::new(config, memory, &mut SysRng)).unwrap();
    while let bytes @ [_, ..] = heapless(|| client.outgoing()).unwrap() {
        server.receive(bytes).unwrap();
        client.sent(usize::MAX);
    }

    let (mut flight, mut hello, mut messages) = (server.outgoing(), Vec::<u8>::new(), Vec::new());
    let mut key = log.key("SERVER_HANDSHAKE_TRAFFIC_SECRET");
    while let [content_type, _, _, high, low, ..] = *flight {
        let record = flight.split_off(..5 + usize::from(u16::from_be_bytes([high, low]))).unwrap();
        match content_type {
            22 => hello.extend(&record[5..]),
            _ => messages.extend(key.open(record)),
        }
    }
    let (mut wire, mut key) = (Vec::new(), log.key("SERVER_HANDSHAKE_TRAFFIC_SECRET"));
    for piece in cut(rng, &hello, hello.len()) {
        wire.extend([&header(22, piece.len())[..], piece].concat());
    }
    wire.extend(cut(rng, &messages, record_size).iter().flat_map(|piece| key.seal(22, piece)));
    assert_eq!((feed(rng, &mut client, &wire), client.is_established()), (Ok(0), true), "{seed}");

    let (mut wire, mut key) = (Vec::new(), log.key("SERVER_TRAFFIC_SECRET_0"));
    for _ in 0..12 {
        let lens = [rng.usize(14..=largest), largest];
        let mut messages = Vec::from_iter(lens.into_iter().take(rng.usize(..3)).flat_map(ticket));
        messages.extend([24, 0, 0, 1, rng.u8(..2)]);
        wire.extend(cut(rng, &messages, record_size).iter().flat_map(|piece| key.seal(22, piece)));
        key = Key { secret: key.expand("traffic upd", 32), sequence: 0 };
        wire.extend(key.seal(23, &vec![1; record_size.min(1000)]));
    }
    assert_eq!(feed(rng, &mut client, &wire), Ok(12 * record_size.min(1000)), "{seed}");

    let (wire, words) = match seed % 3 {
        0 => (key.seal(22, &ticket(largest + 1)[..50]), "a handshake message of"),
        1 => (header(23, 16_640).into(), "a record of 16645 bytes"),
        _ => {
            let updates = (0..40).flat_map(|_| {
                let record = key.seal(22, &[24, 0, 0, 1, 1]);
                key = Key { secret: key.expand("traffic upd", 32), sequence: 0 };
                record
            });
            (updates.collect(), "too many records without data")
        }
    };
    crate::assert_says(feed(rng, &mut client, &wire), words);
    heapless(|| drop(client));
}

#[test]
fn no_server_exhausts_the_documented_memory_with_any_pair_of_keys() {
    let name = format!("{}.test", "a".repeat(59));
    let protocols: [&[u8]; 2] = [b"protocol-1", b"protocol-2"];
    let (devices, mut seeds) = (KINDS.map(|(algorithm, _)| device(algorithm)), 0..);
    let ciphertexts = [768, 1088, 1120, 1568];
    for ((algorithm, kind), theirs) in KINDS.into_iter().zip(ciphertexts) {
        let identity = issue_for(&name, algorithm, Usage::Server);
        for ours in [None, Some(0), Some(1), Some(2), Some(3)] {
            // About these sizes, the buffer for a record outgrows that for a ServerHello.
            for record_size in [64, 512, 826, 827, 1146, 1178, 1626, 16_384] {
                let config = pinning(&identity).record_size(record_size).unwrap();
                let mut config = config.server_name(&name).unwrap().alpn(&protocols).unwrap();
                let (mut kind, mut largest) = (kind, theirs + 80);
                let seed = seeds.next().unwrap();
                if let Some(ours) = ours {
                    config = config.identity(&devices[ours].0, &devices[ours].1).unwrap();
                    (kind, largest) = (kind.max(KINDS[ours].1), largest.max(ciphertexts[ours] + 3));
                }
                assert_eq!(config.memory_size(), memory_size(kind, record_size));
                let server = if ours.is_some() { asking(&identity) } else { serving(&identity) };
                let (server, limits) = (server.alpn(["protocol-2"]), (record_size, largest));
                // The board's hash is slow here, and takes the most memory.
                if record_size == 512 || seed % 7 == 0 {
                    let board = Hardware::chacha();
                    withstands(seed, &config.hash(&board).cipher(&board), server, limits);
                } else {
                    withstands(seed, &config, server, limits);
                }
            }
        }
    }
}

#[test]
fn the_longest_names_fit_the_size_that_the_configuration_gives() {
    let name = ["a".repeat(63), "b".repeat(63), "c".repeat(63), "d".repeat(61)].join(".");
    let protocols = Vec::from_iter((b'a'..=b'p').map(|letter| [letter; 255]));
    let protocols = Vec::from_iter(protocols.iter().map(|protocol| &protocol[..]));
    let (identity, (chain, key)) =
        (issue_for(&name, KINDS[0].0, Usage::Server), device(KINDS[0].0));
    for count in [0, 1, 16] {
        let config = pinning(&identity).server_name(&name).unwrap().identity(&chain, &key).unwrap();
        let (config, board) = (config.alpn(&protocols[..count]).unwrap(), Hardware::chacha());
        let server = asking(&identity).alpn(&protocols);
        withstands(count as u64, &config.hash(&board), server, (512, 848));
    }
}

#[test]
fn calls_in_any_order_lose_no_byte() {
    let (identity, (chain, key)) = (issue("ML-KEM-512", Usage::Server), device("ML-KEM-512"));
    let config = pinning(&identity).identity(&chain, &key).unwrap().record_size(100).unwrap();
    // The second server answers the hello at once, while the chain is still going out.
    let servers = [asking(&identity), serving(&identity)].map(|server| server.build().unwrap());
    let (data, mut memory) = (Vec::from_iter(0..=255u8).repeat(4), memory(config.memory_size()));
    for seed in 0..40 {
        let (rng, step) = (&mut Rng::with_seed(seed), if seed < 2 { 1 } else { 150 });
        let mut server = kemtls::Connection::server(&servers[seed as usize % 2]);
        let mut client = Connection::new(&config, &mut memory, &mut SysRng).unwrap();
        let (mut unwritten, mut echoed, mut buffer) = (&data[..], Vec::<u8>::new(), [0; 150]);
        while !client.peer_closed() {
            let len = rng.usize(..=step);
            match rng.u8(..6) {
                0 => {
                    let bytes = heapless(|| client.outgoing()).unwrap();
                    let len = len.min(bytes.len());
                    server.receive(&bytes[..len]).unwrap();
                    client.sent(len);
                }
                1 => {
                    let bytes = &server.outgoing()[..len.min(server.outgoing().len())];
                    let taken = heapless(|| client.receive(bytes)).unwrap();
                    server.sent(taken);
                }
                2 => {
                    let len = client.read(&mut buffer[..len]).unwrap();
                    echoed.extend(&buffer[..len]);
                }
                3 if !unwritten.is_empty() => {
                    unwritten = &unwritten[heapless(|| client.write(unwritten)).unwrap()..];
                }
                3 => client.close().unwrap(),
                _ if server.is_established() => match server.read(&mut buffer).unwrap() {
                    0 if server.peer_closed() => server.close().unwrap(),
                    0 => {}
                    len => server.write(&buffer[..len]).unwrap(),
                },
                _ => {}
            }
        }
        assert_eq!(echoed, data, "{seed}");
    }
}

#[test]
fn an_alert_or_a_close_may_come_at_any_point_of_the_first_flight() {
    let (identity, (chain, key)) = (issue("ML-KEM-512", Usage::Server), device("ML-KEM-512"));
    let config = pinning(&identity).identity(&chain, &key).unwrap();
    let (alert, mut memory) = ([21, 3, 3, 0, 2, 2, 40], memory(config.memory_size()));
    for (records, closes) in (0..24).flat_map(|records| [(records, false), (records, true)]) {
        let mut client = Connection::new(&config, &mut memory, &mut SysRng).unwrap();
        for _ in 0..records {
            client.sent(usize::MAX);
            client.outgoing().unwrap();
        }
        assert_eq!(client.write(b"early"), Ok(0));
        if closes {
            heapless(|| client.close()).unwrap();
            crate::assert_says(client.receive(&alert), "closed during its handshake");
        } else if records < 3 {
            assert_eq!(client.receive(&alert), Ok(0));
            continue;
        } else {
            crate::assert_says(heapless(|| client.receive(&alert)), "handshake_failure");
        }
        // What waits is at most one record and an alert, and nothing follows it.
        assert!(client.outgoing().unwrap().len() <= 512 + 22 + 24);
        client.sent(usize::MAX);
        assert_eq!((client.can_retry(), client.outgoing()), (false, Ok(&[][..])));
    }
}
