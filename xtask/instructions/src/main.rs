//! Makes handshakes of one flow in memory, with the library's defaults. All that one side does in
//! them happens inside [`counted`], which is where callgrind is told to count.

use std::{error::Error, hint::black_box};

use kemtls::{
    ALGORITHMS, ClientConfig, Connection, Protocol, ServerConfig, ServerName,
    pki::{Ca, Request},
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const NAME: &str = "server.example";
/// These fill the client's caches, and are not counted.
const WARM_UPS: usize = 8;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [flow, side, count] = &arguments[..] else {
        return Err("run this through `cargo xtask instructions`".into());
    };
    let (protocol, issuer, key) = match flow.as_str() {
        "kemtls" => (Protocol::Kemtls, "ML-DSA-65", "MLKEM768-X25519"),
        "kemtls-pdk" => (Protocol::KemtlsPdk, "ML-DSA-65", "MLKEM768-X25519"),
        "tls13" => (Protocol::Tls13, "ECDSA-P256", "ECDSA-P256"),
        _ => return Err(format!("there is no flow {flow}").into()),
    };
    let issuer = ALGORITHMS.signature(issuer)?;
    let ca = Ca::new(issuer, issuer)?;
    let identity = ca.issue(&Request::new(&[NAME], ALGORITHMS.key_algorithm(key)?))?;
    let server = ServerConfig::builder().identity(identity).resumption(false).build()?;
    let client = ClientConfig::builder().trust(ca.trust_store());
    let client =
        if protocol == Protocol::KemtlsPdk { client.cache_in_memory() } else { client }.build()?;

    for _ in 0..WARM_UPS {
        handshake(&client, &server, [false; 2])?;
    }
    for _ in 0..count.parse()? {
        if handshake(&client, &server, [side == "client", side == "server"])? != protocol {
            return Err("another handshake ran".into());
        }
    }
    Ok(())
}

/// `counts` tells whether the client's work is counted, and whether the server's is.
fn handshake(client: &ClientConfig, server: &ServerConfig, counts: [bool; 2]) -> Result<Protocol> {
    let name = ServerName::parse(NAME)?;
    let mut sender = (run(counts[0], || Connection::client(client, &name))?, counts[0]);
    let mut receiver = (run(counts[1], || Connection::server(server)), counts[1]);
    while !sender.0.outgoing().is_empty() {
        let flight = sender.0.outgoing().to_vec();
        run(sender.1, || sender.0.sent(flight.len()));
        run(receiver.1, || receiver.0.receive(&flight))?;
        (sender, receiver) = (receiver, sender);
    }
    let is_done = sender.0.is_established() && receiver.0.is_established();
    let agreed = sender.0.negotiated().filter(|_| is_done).ok_or("the handshake stalled")?;
    let protocol = agreed.protocol;
    for (connection, counts) in [sender, receiver] {
        run(counts, || drop(connection));
    }
    Ok(protocol)
}

fn run<T>(counts: bool, work: impl FnOnce() -> T) -> T {
    if counts { counted(work) } else { work() }
}

#[inline(never)]
fn counted<T>(work: impl FnOnce() -> T) -> T {
    // A tail call would leave this function before the work is done.
    black_box(work())
}
