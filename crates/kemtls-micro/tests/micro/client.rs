//! The PDK client against the `kemtls` crate's server, which shares none of its cryptography.

use std::{cell::RefCell, io};

use embedded_io::{ErrorType, Read, Write};
use getrandom::SysRng;
use kemtls::{Builder, Connection, Identity, Protocol, ServerConfig, pki::Usage};
use kemtls_micro::pdk::{Client, Config, Error};

use crate::{
    Dead, assert_says,
    kit::{CA, KINDS, device, issue},
};

/// A server that is the client's transport too.
pub(crate) struct Server {
    pub(crate) connection: RefCell<Connection>,
    /// Moves at most this many bytes a call.
    pace: usize,
    /// While there is a count, every second call times out.
    calls: RefCell<Option<usize>>,
}

impl Server {
    fn new(identity: &Identity) -> Self {
        Self::with(ServerConfig::builder().identity(identity.clone()))
    }

    fn with(builder: Builder<ServerConfig>) -> Self {
        Self::of(&builder.build().unwrap())
    }

    pub(crate) fn of(config: &ServerConfig) -> Self {
        Self { connection: Connection::server(config).into(), pace: 97, calls: None.into() }
    }

    pub(crate) fn read_all(&self) -> Vec<u8> {
        let (mut data, mut buffer) = (Vec::new(), [0; 1000]);
        while let len @ 1.. = self.connection.borrow_mut().read(&mut buffer).unwrap() {
            data.extend(&buffer[..len]);
        }
        data
    }

    fn hiccup(&self) -> io::Result<()> {
        let mut calls = self.calls.borrow_mut();
        *calls = calls.map(|count| count + 1);
        if calls.is_some_and(|n| n % 2 == 0) { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}

impl ErrorType for &Server {
    type Error = io::Error;
}

impl Read for &Server {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.hiccup()?;
        let mut connection = self.connection.borrow_mut();
        let len = connection.outgoing().len().min(buffer.len()).min(self.pace);
        buffer[..len].copy_from_slice(&connection.outgoing()[..len]);
        connection.sent(len);
        Ok(len)
    }
}

impl Write for &Server {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hiccup()?;
        let len = bytes.len().min(self.pace);
        self.connection.borrow_mut().receive(&bytes[..len]).map_err(io::Error::other)?;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn again<T>(mut call: impl FnMut() -> Result<T, Error<io::Error>>) -> T {
    loop {
        match call() {
            Err(Error::Transport(error)) if error.kind() == io::ErrorKind::TimedOut => {}
            other => return other.unwrap(),
        }
    }
}

/// Far more than a record in each direction, and then a clean end.
fn converse(mut client: Client<&Server, SysRng>, server: &Server) {
    let data: Vec<u8> = (0..20_000u32).map(|at| (at % 251) as u8).collect();
    let mut rest = &data[..];
    while !rest.is_empty() {
        rest = &rest[again(|| client.write(rest))..];
    }
    again(|| client.close());
    assert_eq!(server.read_all(), data);
    assert!(server.connection.borrow().peer_closed());

    server.connection.borrow_mut().write(&data).unwrap();
    server.connection.borrow_mut().close().unwrap();
    let (mut received, mut buffer) = (Vec::<u8>::new(), [0; 300]);
    while let len @ 1.. = again(|| client.read(&mut buffer)) {
        received.extend(&buffer[..len]);
    }
    assert_eq!(received, data);
}

#[test]
fn each_kind_of_server_key_gives_pdk_with_the_key_exchange_of_its_strength() {
    for (algorithm, group) in [
        ("ML-KEM-512", "MLKEM512"),
        ("ML-KEM-768", "MLKEM768"),
        ("ML-KEM-1024", "MLKEM1024"),
        ("MLKEM768-X25519", "X25519MLKEM768"),
    ] {
        let identity = issue(algorithm, Usage::Server);
        let (config, server) = (Config::new(identity.public_key().spki()), Server::new(&identity));
        converse(Client::connect(&config.unwrap(), &server, SysRng).unwrap(), &server);
        let connection = server.connection.borrow();
        let agreed = connection.negotiated().unwrap();
        assert_eq!((agreed.protocol, agreed.group.info.name), (Protocol::KemtlsPdk, group));
    }
}

#[test]
fn a_client_key_is_proved_at_any_record_size() {
    let (identity, (chain, key)) = (issue("ML-KEM-768", Usage::Server), device("ML-KEM-512"));
    for size in [64, 512, 16_384] {
        let builder = ServerConfig::builder().identity(identity.clone());
        let server = Server::with(builder.require_client_auth(CA.trust_store()));
        let config = Config::new(identity.public_key().spki()).unwrap().record_size(size).unwrap();
        let config = config.server_name("peer.test").unwrap().identity(&chain, &key).unwrap();
        converse(Client::connect(&config, &server, SysRng).unwrap(), &server);
        let agreed = server.connection.borrow().negotiated().unwrap().clone();
        assert_eq!(agreed.client_auth.unwrap().algorithm.info().name, "ML-KEM-512");
        assert_eq!(agreed.server_name.unwrap(), "peer.test");
    }
}

#[test]
fn a_client_key_of_any_level_is_proved_under_any_server_key() {
    for (chain, key) in KINDS.map(|(algorithm, _)| device(algorithm)) {
        for algorithm in ["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024", "MLKEM768-X25519"] {
            let identity = issue(algorithm, Usage::Server);
            let builder = ServerConfig::builder().identity(identity.clone());
            let server = Server::with(builder.require_client_auth(CA.trust_store()));
            let config = Config::new(identity.public_key().spki()).unwrap();
            let config = config.identity(&chain, &key).unwrap();
            converse(Client::connect(&config, &server, SysRng).unwrap(), &server);
            assert!(server.connection.borrow().negotiated().unwrap().client_auth.is_some());
        }
    }
}

#[test]
fn no_byte_is_lost_or_doubled_when_the_transport_times_out() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let config = Config::new(identity.public_key().spki()).unwrap();
    let server = Server { pace: 7, ..Server::new(&identity) };
    let client = Client::connect(&config, &server, SysRng).unwrap();
    server.calls.replace(Some(0));
    converse(client, &server);
}

#[test]
fn a_transport_that_ends_is_not_taken_for_the_end_of_the_data() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let (config, server) =
        (Config::new(identity.public_key().spki()).unwrap(), Server::new(&identity));
    let mut client = Client::connect(&config, &server, SysRng).unwrap();
    assert!(matches!(client.read(&mut [0; 10]), Err(Error::Truncated)));
}

#[test]
fn another_key_and_a_dead_random_source_are_errors() {
    let [old, new] = [(); 2].map(|()| issue("ML-KEM-512", Usage::Server));
    let config = Config::new(old.public_key().spki()).unwrap();
    let declined = Client::connect(&config, &Server::new(&new), SysRng).err();
    assert!(matches!(declined, Some(Error::KeyDeclined)), "{declined:?}");
    assert_says(Client::connect(&config, &Server::new(&old), Dead), "the random source failed");
}

#[test]
fn a_server_key_with_any_flaw_in_its_framing_is_refused() {
    let spki = issue("ML-KEM-512", Usage::Server).public_key().spki().to_vec();
    for len in 0..spki.len() {
        assert_says(Config::new(&spki[..len]), "not the DER SubjectPublicKeyInfo");
    }
    assert_says(Config::new(&[&spki[..], &[0]].concat()), "not the DER SubjectPublicKeyInfo");
    for at in 0..spki.len() - 800 {
        let mut damaged = spki.clone();
        damaged[at] ^= 2;
        assert_says(Config::new(&damaged), "not the DER SubjectPublicKeyInfo");
    }
    assert_says(Config::new(&[&spki[..22], &[0xFF; 800]].concat()), "out of range");
    assert_says(Config::new(issue("ML-DSA-44", Usage::Server).public_key().spki()), "an ML-KEM");
}

#[test]
fn settings_that_cannot_work_say_why() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let config = || Config::new(identity.public_key().spki()).unwrap();
    let ((chain, key), (_, other_key)) = (device("ML-KEM-512"), device("ML-KEM-512"));
    assert_says(config().identity(&chain, &other_key), "does not belong to its certificate");
    assert_says(config().identity(&chain, &key[..64]), "not an expanded ML-KEM key");
    assert_says(config().identity(&chain[..chain.len() - 1], &key), "not a Certificate message");
    assert_says(config().record_size(63), "from 64 to 16,384");
    assert_says(config().server_name("a name"), "not a host name");
}
