//! A client that chooses its key shares. That is a setting of the engine, which the library does
//! not pass on, so these cases drive the engine itself.

use std::{
    io::{Read, Write},
    time::SystemTime,
};

use anyhow::{Context as _, Result};
use kemtls::{
    ALGORITHMS, Alert, Authentication, ProtocolError, ServerName, TrustStore,
    algorithms::KeyRef,
    pki::{Purpose, Verified},
};
use kemtls_crypto::SystemRandom;
use kemtls_proto::{ClientContext, Connection, Context, Credential, Peer, Settings};

use super::{
    checks,
    config::{self, CERTIFIED_NAME},
    flags::Flags,
    socket::Socket,
};

pub(super) fn run(flags: &Flags, mut socket: Socket) -> Result<()> {
    let mut settings = Settings::new(ALGORITHMS.clone());
    if flags.has("-curves") {
        settings.algorithms.groups = config::groups(flags, "-curves")?.into();
    }
    settings.key_shares = config::groups(flags, "-key-shares")?;
    let (roots, name) = (config::roots(flags)?, ServerName::parse(CERTIFIED_NAME)?);

    let (mut input, mut output) = (Vec::new(), Vec::new());
    let mut engine =
        Connection::client(Client { settings, roots, name }, SystemRandom, &mut output)?;
    while !engine.peer_closed() {
        let received = engine.receive(&mut input, &mut output);
        socket.write_all(&std::mem::take(&mut output))?;
        let received = received.map_err(kemtls::Error::from)?;
        if received.consumed == 0 {
            let held = input.len();
            input.resize(received.needed, 0);
            socket.read_exact(&mut input[held..])?;
            continue;
        }
        let answer: Vec<u8> = input[received.data].iter().map(|byte| !byte).collect();
        if !answer.is_empty() {
            engine.send(&answer, &mut output)?;
        }
        input.clear();
    }
    checks::negotiated(flags, engine.negotiated().context("nothing was agreed")?)
}

struct Client {
    settings: Settings,
    roots: TrustStore,
    name: ServerName,
}

#[derive(Clone)]
struct Server(Verified);

enum NoCredential {}

impl Context for Client {
    type Peer = Server;
    type Credential = NoCredential;
    type Random = SystemRandom;
    type Error = ProtocolError;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[NoCredential] {
        &[]
    }
}

impl ClientContext for Client {
    fn server_name(&self) -> Option<&str> {
        self.name.dns_name()
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<Server, ProtocolError> {
        let verified = self.roots.verify(chain, Purpose::Server(&self.name), SystemTime::now());
        verified
            .map(Server)
            .map_err(|why| ProtocolError::certificate(Alert(why.alert()), why.to_string()))
    }
}

impl Peer for Server {
    fn authentication(&self) -> Authentication {
        Authentication::new(self.0.public_key().algorithm(), self.0.is_post_quantum())
    }

    fn public_key(&self) -> &[u8] {
        self.0.public_key().key()
    }
}

impl Credential for NoCredential {
    fn certificate_message(&self) -> &[u8] {
        match *self {}
    }

    fn key(&self) -> KeyRef<'_> {
        match *self {}
    }

    fn is_post_quantum(&self) -> bool {
        match *self {}
    }
}
