//! The probe's two readers: of a first answer, and of a handshake with any certificate.

use kemtls::ServerConfig;
use kemtls_crypto::SystemRandom;
use kemtls_fuzz::{pki::*, told};
use kemtls_proto::{Connection, Settings};

use crate::{
    context::Credulous,
    hello,
    library::{NAME, TABLE},
};

pub enum Hello {
    Padded(usize),
    SplitSegments,
    SplitRecords,
}

pub mod socket {
    use crate::Outcome;

    pub struct Socket(pub Vec<u8>);

    impl Socket {
        pub fn send(&mut self, _: &[u8]) {}

        pub fn fill(&mut self, bytes: &mut Vec<u8>, len: usize) -> Result<(), Outcome> {
            bytes.append(&mut self.0);
            if bytes.len() < len { Err(Outcome::Refused("it hung up".into())) } else { Ok(()) }
        }
    }
}

fn start(out: &mut Vec<u8>) -> Connection<Credulous<'static>> {
    let mut offered = TABLE.clone();
    offered.groups = vec![TABLE.group("X25519").unwrap()].into();
    let mut settings = Settings::new(offered);
    settings.middlebox_compatibility = false;
    let context = Credulous { settings, name: &NAME, algorithms: &TABLE, stored: None };
    Connection::client(context, SystemRandom, out).unwrap()
}

/// Whether all of `wire` was taken.
fn hear(client: &mut Connection<Credulous<'_>>, wire: &[u8], out: &mut Vec<u8>) -> bool {
    let mut rest = &mut wire.to_vec()[..];
    while let Some(len @ 1..) = told(client.receive(rest, out)).map(|received| received.consumed) {
        rest = &mut rest[len..];
    }
    rest.is_empty()
}

pub fn run(wire: &[u8]) -> bool {
    let mut out = Vec::new();
    let mut client = start(&mut out);
    told(hello::try_shape(&mut socket::Socket(wire.into()), &out, Hello::Padded(1000)));
    hear(&mut client, wire, &mut out);
    client.peer().inspect(|claim| drop(claim.store())).is_some()
}

pub fn record(flow: u8) -> Vec<u8> {
    let identity = if flow == 0 { &*KEM } else { &*SIGNING }.clone();
    let config = ServerConfig::builder().algorithms(TABLE.clone()).identity(identity).build();
    let (mut server, mut out) = (kemtls::Connection::server(&config.unwrap()), Vec::new());
    let (mut client, mut wire) = (start(&mut out), Vec::new());
    while !client.is_established() {
        server.receive(&std::mem::take(&mut out)).unwrap();
        assert!(hear(&mut client, server.outgoing(), &mut out));
        wire.extend(server.outgoing());
        server.sent(server.outgoing().len());
    }
    wire
}
