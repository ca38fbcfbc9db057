//! Full handshakes in memory, so that the CPU does nothing but the protocol's work.

use std::hint::black_box;

use anyhow::{Result, ensure};
use kemtls::{ClientConfig, Connection, ServerConfig, ServerName};
use kemtls_crypto::SystemRandom;
use kemtls_pki::{Ca, Request};
use kemtls_traits::{Algorithms, Group, KeyAlgorithm};

use super::meter::{Cost, Meter};

/// The sides and operations, in the order of [`Peers::measure`].
pub(super) const PARTS: [(&str, &str); 6] = [
    ("both", "handshake"),
    ("client", "handshake"),
    ("server", "handshake"),
    ("client", "key generation"),
    ("server", "encapsulation"),
    ("client", "decapsulation"),
];

const NAME: &str = "lab.test";
/// No flow has more.
const MOST_ROUND_TRIPS: usize = 4;

pub(super) struct Peers {
    group: &'static Group,
    client: ClientConfig,
    server: ServerConfig,
    name: ServerName,
}

impl Peers {
    /// For each group, a client and a server that know no other. All have the same certificate.
    pub(super) fn new<const N: usize>(
        table: &Algorithms,
        groups: [&'static Group; N],
        authentication: KeyAlgorithm,
    ) -> Result<[Self; N]> {
        let signature = match authentication {
            KeyAlgorithm::Signature(signature) => signature,
            KeyAlgorithm::Kem(_) => table.signature("ECDSA-P256")?,
        };
        let ca = Ca::new_with(signature, signature, table)?;
        let identity = ca.issue(&Request::new(&[NAME], authentication))?;
        let peers = groups.map(|group| -> Result<Self> {
            let client = ClientConfig::builder().algorithms(table.clone()).trust(ca.trust_store());
            let server = ServerConfig::builder().algorithms(table.clone());
            let server = server.identity(identity.clone());
            Ok(Self {
                group,
                client: client.groups([group.info.name]).resumption(false).build()?,
                server: server.groups([group.info.name]).resumption(false).build()?,
                name: ServerName::parse(NAME)?,
            })
        });
        let peers = peers.into_iter().collect::<Result<Vec<_>>>()?;
        peers.try_into().map_err(|_| anyhow::anyhow!("a group has no peers"))
    }

    /// One handshake, and then the three operations of its key exchange by themselves.
    pub(super) fn measure(&self, meter: &mut Meter) -> Result<[Cost; PARTS.len()]> {
        let (mut client, mut server) = (Cost::default(), Cost::default());
        self.handshake(&mut |side, work| {
            let (outcome, cost) = meter.measure(work);
            let total = if side == Side::Client { &mut client } else { &mut server };
            *total = *total + cost;
            outcome
        })?;

        let (kem, random) = (self.group.kem, &mut SystemRandom);
        let (mut share, mut answer) =
            (vec![0; kem.sizes().public_key], vec![0; kem.sizes().ciphertext]);
        let (key, keygen) = meter.measure(|| kem.ephemeral(random, &mut share));
        let (sent, encaps) = meter.measure(|| kem.encapsulate(&share, random, &mut answer));
        let key = key?;
        let (received, decaps) = meter.measure(|| key.decapsulate(&answer));
        ensure!(*sent? == *received?, "the two sides of {} disagree", self.group);
        Ok([client + server, client, server, keygen, encaps, decaps])
    }

    /// Each side's work goes through `turn`.
    pub(super) fn handshake(&self, turn: &mut Turn<'_>) -> Result<()> {
        let (mut client, mut server) = (None, None);
        let mut wire = Vec::new();
        for _ in 0..MOST_ROUND_TRIPS {
            turn(Side::Client, &mut || client_side(self, &mut client, &mut wire))?;
            turn(Side::Server, &mut || server_side(self, &mut server, &mut wire))?;
            if [&client, &server]
                .iter()
                .all(|end| end.as_ref().is_some_and(Connection::is_established))
            {
                break;
            }
        }
        let agreed =
            client.as_ref().filter(|end| end.is_established()).and_then(Connection::negotiated);
        ensure!(
            agreed.is_some_and(|agreed| agreed.group == self.group),
            "the handshake did not end with {}",
            self.group
        );
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Client,
    Server,
}

type Turn<'a> = dyn FnMut(Side, &mut dyn FnMut() -> Result<()>) -> Result<()> + 'a;

/// The profiler knows the sides by the names of these two functions.
pub(super) const SIDE_FUNCTIONS: [(&str, &str); 2] =
    [("handshake::client_side", "client"), ("handshake::server_side", "server")];

#[inline(never)]
fn client_side(peers: &Peers, end: &mut Option<Connection>, wire: &mut Vec<u8>) -> Result<()> {
    let end = match end {
        Some(end) => end,
        None => end.insert(Connection::client(&peers.client, &peers.name)?),
    };
    // A tail call would take this frame off the stack.
    black_box(exchange(end, wire))
}

#[inline(never)]
fn server_side(peers: &Peers, end: &mut Option<Connection>, wire: &mut Vec<u8>) -> Result<()> {
    black_box(exchange(end.get_or_insert_with(|| Connection::server(&peers.server)), wire))
}

/// Takes what is on the wire, and leaves the answer there.
fn exchange(end: &mut Connection, wire: &mut Vec<u8>) -> Result<()> {
    end.receive(wire)?;
    wire.clear();
    wire.extend(end.outgoing());
    end.sent(wire.len());
    Ok(())
}
