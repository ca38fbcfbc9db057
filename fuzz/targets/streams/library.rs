//! `kemtls::Connection` and the blocking stream, which must agree on what the same bytes mean.

use std::{
    io::{self, Read, Write},
    sync::LazyLock,
};

use kemtls::{
    ClientConfig, Connection, Requirement, ServerConfig, ServerName, TicketKeys,
    algorithms::Algorithms,
    blocking::{Stream, Transport},
};
use kemtls_fuzz::{as_file, pki::*, told};

pub const FLOWS: u8 = 16;
const SIGNED: u8 = 1;
const MUTUAL: u8 = 2;
/// Resumes with a ticket if `SIGNED` is set too, and otherwise uses PDK.
const SHORTCUT: u8 = 4;
const HYBRID: u8 = 8;

pub static TABLE: LazyLock<Algorithms> = LazyLock::new(|| {
    let mut table = LENIENT.clone();
    table.cipher_suites = kemtls_fuzz_engine::SUITES[..].into();
    table
});

pub static NAME: LazyLock<ServerName> = LazyLock::new(|| ServerName::parse(HOST).unwrap());

pub fn server(flow: u8) -> ServerConfig {
    static KEYS: LazyLock<TicketKeys> = LazyLock::new(|| {
        let file = format!("kemtls ticket keys 1\n0 {}\n", "1".repeat(64));
        TicketKeys::load(as_file("tickets", file.as_bytes())).unwrap()
    });
    let builder = ServerConfig::builder().algorithms(TABLE.clone()).clock(now);
    let builder = builder.identity(if flow & SIGNED == 0 { &*KEM } else { &*SIGNING }.clone());
    let builder = builder.ticket_keys(KEYS.clone()).alpn(["h2"]);
    if flow & MUTUAL == 0 { builder } else { builder.require_client_auth(ROOTS.clone()) }
        .build()
        .unwrap()
}

/// Makes a new configuration for each run, since one remembers tickets.
fn client(flow: u8) -> ClientConfig {
    let mut builder = ClientConfig::builder().algorithms(TABLE.clone()).clock(now).alpn(["h2"]);
    // A recorded ServerHello would not echo a new session id.
    builder = builder.middlebox_compatibility(false);
    builder = match flow & HYBRID {
        0 => builder.groups(["X25519"]),
        _ => builder.require("pq-kex".parse::<Requirement>().unwrap()),
    };
    if flow & MUTUAL != 0 {
        builder = builder.identity(if flow & SIGNED == 0 { &*KEM } else { &*SIGNING }.clone());
    }
    builder = match flow & (SHORTCUT | SIGNED) {
        SHORTCUT => builder.pin(KEM.public_key().clone()),
        _ => builder.trust(ROOTS.clone()),
    };
    let config = builder.build().unwrap();
    if flow & (SHORTCUT | SIGNED) == SHORTCUT | SIGNED {
        talk(&config, &SERVERS[usize::from(flow & 3)]);
    }
    config
}

static SERVERS: LazyLock<[ServerConfig; 4]> = LazyLock::new(|| [0, 1, 2, 3].map(server));

/// Records the bytes that the client and the server receive in an honest run.
pub fn record(flow: u8) -> [Vec<u8>; 2] {
    talk(&client(flow), &SERVERS[usize::from(flow & 3)])
}

fn talk(client: &ClientConfig, server: &ServerConfig) -> [Vec<u8>; 2] {
    let mut ends = [Connection::client(client, &NAME).unwrap(), Connection::server(server)];
    let mut heard = [Vec::new(), Vec::new()];
    for turn in 0..10 {
        let (from, to) = (turn % 2, 1 - turn % 2);
        if turn >= 8 {
            ends[from].write(b"data").unwrap();
            ends[from].close().unwrap();
        }
        let bytes = ends[from].outgoing().to_vec();
        ends[from].sent(bytes.len());
        ends[to].receive(&bytes).unwrap();
        heard[to].extend(bytes);
    }
    heard
}

pub fn run(is_client: bool, flow: u8, wire: &[u8], cut: usize) -> bool {
    let server = &SERVERS[usize::from(flow & 3)];
    let mut whole = match is_client {
        true => Connection::client(&client(flow), &NAME).unwrap(),
        false => Connection::server(server),
    };
    told(whole.receive(wire));
    let (mut expected, mut buffer) = (Vec::new(), [0; 256]);
    while let Ok(len @ 1..) = whole.read(&mut buffer) {
        expected.extend(&buffer[..len]);
    }

    let replay = Replay { wire, cut };
    let stream = match is_client {
        true => Stream::client(&client(flow), &NAME, replay),
        false => Stream::accept(server, replay),
    };
    let mut data = Vec::new();
    let is_clean = told(stream).is_some_and(|mut open| told(open.read_to_end(&mut data)).is_some());
    assert!(expected.starts_with(&data) && (!is_clean || data == expected));
    assert_eq!(is_clean, whole.peer_closed(), "only close_notify is a clean end");
    is_clean && data == b"data"
}

struct Replay<'a> {
    wire: &'a [u8],
    cut: usize,
}

impl Read for Replay<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.wire).take(self.cut as u64).read(buffer)
    }
}

impl Write for Replay<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len().min(self.cut))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Transport for Replay<'_> {}
