//! Full handshakes in memory, so that the CPU does nothing but the protocol's work.

use std::hint::black_box;

use anyhow::{Result, bail, ensure};
use kemtls::{ClientConfig, Connection, Identity, ServerConfig, ServerName, TrustStore};
use kemtls_archive::tls12::{self, Suite};
use kemtls_ca::{Ca, Request};
use kemtls_crypto::SystemRandom;
use kemtls_traits::{Algorithms, Group, KeyAlgorithm};

use super::meter::{Cost, Meter};
use crate::archive;

pub(super) const PARTS: usize = 6;

/// Which handshake is measured.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Kind {
    /// The engine's, with its defaults.
    Engine,
    /// The engine's, with the cipher and the CA of [`Kind::Tls12`].
    Tls13,
    /// The archive's. Its two suites stand for the groups P-256 and P256-Kyber512.
    Tls12,
}

impl Kind {
    /// The sides and operations, in the order of [`Peers::measure`].
    pub(super) fn parts(self) -> [(&'static str, &'static str); PARTS] {
        let (first, second) =
            if self == Self::Tls12 { ("server", "client") } else { ("client", "server") };
        [
            ("both", "handshake"),
            ("client", "handshake"),
            ("server", "handshake"),
            (first, "key generation"),
            (second, "encapsulation"),
            (first, "decapsulation"),
        ]
    }
}

const NAME: &str = "lab.test";
/// No flow has more.
const MOST_ROUND_TRIPS: usize = 4;

const STUDY_CIPHER: &str = "TLS_AES_256_GCM_SHA384";

pub(super) struct Peers {
    group: &'static Group,
    name: ServerName,
    configs: Configs,
}

enum Configs {
    Engine(ClientConfig, ServerConfig),
    Tls12(Suite, TrustStore, Identity),
}

impl Peers {
    /// For each group, a client and a server that know no other. All have the same certificate.
    pub(super) fn new<const N: usize>(
        table: &Algorithms,
        kind: Kind,
        groups: [&'static Group; N],
        authentication: KeyAlgorithm,
    ) -> Result<[Self; N]> {
        let signature = match (kind, authentication) {
            (Kind::Engine, KeyAlgorithm::Signature(signature)) => signature,
            _ => table.signature("ECDSA-P256")?,
        };
        let ca = Ca::new_with(signature, signature, table)?;
        let identity = ca.issue(&Request::new(&[NAME], authentication))?;
        let peers = groups.map(|group| -> Result<Self> {
            let configs = if kind == Kind::Tls12 {
                let suite =
                    if group.info.is_post_quantum() { Suite::Hybrid } else { Suite::Classical };
                Configs::Tls12(suite, ca.trust_store(), identity.clone())
            } else {
                let mut table = archive::narrowed(table, &[&group.info, authentication.info()]);
                if kind == Kind::Tls13 {
                    table.cipher_suites.to_mut().retain(|suite| suite.name == STUDY_CIPHER);
                }
                let client =
                    ClientConfig::builder().algorithms(table.clone()).trust(ca.trust_store());
                let server = ServerConfig::builder().algorithms(table).identity(identity.clone());
                Configs::Engine(
                    client
                        .groups([group.info.name])
                        .resumption(false)
                        .known_issuers(false)
                        .build()?,
                    server.groups([group.info.name]).resumption(false).build()?,
                )
            };
            Ok(Self { group, name: ServerName::parse(NAME)?, configs })
        });
        let peers = peers.into_iter().collect::<Result<Vec<_>>>()?;
        peers.try_into().map_err(|_| anyhow::anyhow!("a group has no peers"))
    }

    /// One handshake, and then the three operations of its key exchange by themselves.
    pub(super) fn measure(&self, meter: &mut Meter) -> Result<[Cost; PARTS]> {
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
            let is_done = |end: &Option<Box<dyn End>>| {
                end.as_ref().is_some_and(|end| end.has_agreed_on(self.group))
            };
            if is_done(&client) && is_done(&server) {
                return Ok(());
            }
        }
        bail!("the handshake did not end with {}", self.group)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Client,
    Server,
}

type Turn<'a> = dyn FnMut(Side, &mut dyn FnMut() -> Result<()>) -> Result<()> + 'a;

/// The profiler knows the sides by the names of these two functions. Line tables give a name
/// without its path.
pub(super) const SIDE_FUNCTIONS: [(&str, &str); 2] =
    [("client_side", "client"), ("server_side", "server")];

#[inline(never)]
fn client_side(peers: &Peers, end: &mut Option<Box<dyn End>>, wire: &mut Vec<u8>) -> Result<()> {
    let end = match (end, &peers.configs) {
        (Some(end), _) => end,
        (end, Configs::Engine(config, _)) => {
            end.insert(Box::new(Connection::client(config, &peers.name)?))
        }
        (end, Configs::Tls12(suite, roots, _)) => {
            end.insert(Box::new(tls12::Connection::client(*suite, roots, &peers.name)?))
        }
    };
    // A tail call would take this frame off the stack.
    black_box(end.exchange(wire))
}

#[inline(never)]
fn server_side(peers: &Peers, end: &mut Option<Box<dyn End>>, wire: &mut Vec<u8>) -> Result<()> {
    let end = match (end, &peers.configs) {
        (Some(end), _) => end,
        (end, Configs::Engine(_, config)) => end.insert(Box::new(Connection::server(config))),
        (end, Configs::Tls12(suite, _, identity)) => {
            end.insert(Box::new(tls12::Connection::server(*suite, identity)))
        }
    };
    black_box(end.exchange(wire))
}

trait End {
    /// Takes what is on the wire, and leaves the answer there.
    fn exchange(&mut self, wire: &mut Vec<u8>) -> Result<()>;

    fn has_agreed_on(&self, group: &Group) -> bool;
}

impl End for Connection {
    fn exchange(&mut self, wire: &mut Vec<u8>) -> Result<()> {
        self.receive(wire)?;
        wire.clear();
        wire.extend(self.outgoing());
        self.sent(wire.len());
        Ok(())
    }

    fn has_agreed_on(&self, group: &Group) -> bool {
        self.is_established() && self.negotiated().is_some_and(|agreed| agreed.group == group)
    }
}

impl End for tls12::Connection {
    fn exchange(&mut self, wire: &mut Vec<u8>) -> Result<()> {
        self.receive(wire)?;
        *wire = self.take_outgoing();
        Ok(())
    }

    /// It speaks one suite and no other.
    fn has_agreed_on(&self, _: &Group) -> bool {
        self.is_established()
    }
}
