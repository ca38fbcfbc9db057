//! The archive's TLS 1.2. It draws its own randomness, so a replay must fail at Finished.

use std::sync::LazyLock;

use kemtls::{Identity, pki::PrivateKey};
use kemtls_archive::tls12::{Connection, Suite};
use kemtls_fuzz::{pki::*, told};

use crate::library::NAME;

fn start(is_client: bool, flow: u8) -> Connection {
    static RSA: LazyLock<Identity> = LazyLock::new(|| {
        let key = include_bytes!("../../samples/keys/pkcs1.key");
        identity(PrivateKey::from_bytes_with(key, &*LENIENT).unwrap())
    });
    let suite = if flow & 1 == 0 { Suite::Classical } else { Suite::Hybrid };
    match is_client {
        true => Connection::client(suite, &ROOTS, &NAME).unwrap(),
        false => Connection::server(suite, &RSA),
    }
}

pub fn run(is_client: bool, flow: u8, wire: &[u8], cut: usize) -> bool {
    let mut end = start(is_client, flow);
    let outcome = wire.chunks(cut).try_for_each(|part| end.receive(part));
    assert!(!end.is_established() && end.take_data().is_empty(), "a replay was taken");
    let is_at_finished = outcome.as_ref().is_err_and(|error| error.to_string().contains("decrypt"));
    told(outcome);
    is_at_finished
}

/// Records the bytes that the client and the server receive in an honest run.
pub fn record(flow: u8) -> [Vec<u8>; 2] {
    let (mut ends, mut heard) = ([start(true, flow), start(false, flow)], [Vec::new(), Vec::new()]);
    for (from, to) in [(0, 1), (1, 0), (0, 1), (1, 0)] {
        let bytes = ends[from].take_outgoing();
        ends[to].receive(&bytes).unwrap();
        heard[to].extend(bytes);
    }
    heard
}
