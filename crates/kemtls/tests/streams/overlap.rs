//! A server sends its ServerHello ahead of slow work where the client has slow work too.

use std::{
    io::{self, Read, Write},
    pin::Pin,
    task::{Context, Poll},
};

use kemtls::{
    Alert, ClientConfig, Connection, Error, Protocol, ProtocolError, ServerConfig,
    blocking::{self, Transport},
};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::kit::*;

const BIKE: &str = "P256-BIKE-L1";

/// A transport with a client at its other end, which counts the server's writes.
struct ToClient {
    client: Connection,
    /// What the client has sent, and the server has yet to read.
    sent: Vec<u8>,
    /// The writes that the server's first flight took.
    writes: usize,
    /// The most that the first write takes; with zero it fails.
    first_room: Option<usize>,
    failure: Option<Error>,
}

impl ToClient {
    fn new(config: &ClientConfig) -> Self {
        let mut client = Connection::client(config, &name()).unwrap();
        let sent = client.outgoing().to_vec();
        client.sent(sent.len());
        Self { client, sent, writes: 0, first_room: None, failure: None }
    }

    fn check_against(&mut self, kind: Kind, server: &ServerConfig) -> Result<(), Error> {
        match kind {
            Kind::Blocking => blocking::Stream::accept(server, self).map(drop),
            Kind::Tokio => run(kemtls::tokio::Stream::accept(server, self)).map(drop),
        }
    }
}

impl Read for ToClient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.sent.as_slice().read(buffer)?;
        Ok(self.sent.drain(..len).len())
    }
}

impl Write for ToClient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.first_room.take().unwrap_or(usize::MAX).min(bytes.len());
        if len == 0 {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.writes += usize::from(!self.client.may_send());
        self.failure = self.client.receive(&bytes[..len]).err();
        self.sent.extend(self.client.outgoing());
        self.client.sent(usize::MAX);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Transport for &mut ToClient {}

impl AsyncRead for ToClient {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // Its end would say that the client has left, which it does only when it fails.
        if self.sent.is_empty() && self.failure.is_none() {
            return Poll::Pending;
        }
        Poll::Ready(
            self.get_mut().read(buffer.initialize_unfilled()).map(|len| buffer.advance(len)),
        )
    }
}

impl AsyncWrite for ToClient {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(self.get_mut().write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

fn configs_with(protocol: Protocol, group: &str) -> (ClientConfig, ServerConfig) {
    let (client, server) = builders(protocol);
    let client = client
        .groups([group])
        .cache_in_memory()
        .resumption(false)
        .send_before_server_finished(true);
    (client.build().unwrap(), server.groups([group]).build().unwrap())
}

#[test]
fn the_server_hello_goes_ahead_only_with_a_slow_group_and_no_chain() {
    for (kind, protocol) in cases() {
        for group in [BIKE, "X25519MLKEM768"] {
            let (client, server) = configs_with(protocol, group);
            for is_known in [protocol == Protocol::KemtlsPdk, true] {
                let mut wire = ToClient::new(&client);
                wire.check_against(kind, &server).unwrap();
                let expected = if is_known && group == BIKE { 2 } else { 1 };
                assert_eq!(wire.writes, expected, "{group}");
                assert!(wire.client.is_established());
            }
        }
    }
}

#[test]
fn what_cannot_go_ahead_goes_with_the_rest() {
    let (client, server) = configs_with(Protocol::KemtlsPdk, BIKE);
    for (kind, room) in KINDS.into_iter().flat_map(|kind| [(kind, 0), (kind, 100)]) {
        let mut wire = ToClient { first_room: Some(room), ..ToClient::new(&client) };
        wire.check_against(kind, &server).unwrap();
        assert!(wire.client.is_established());
    }
}

#[test]
fn an_encapsulation_that_proves_bad_after_the_server_hello_ends_in_an_alert() {
    let identity = issue(&CA, "X25519");
    let client = ClientConfig::builder().pin(identity.public_key().clone()).groups([BIKE]);
    let fingerprint = identity.public_key().fingerprint();
    let server = ServerConfig::builder().identity(identity).groups([BIKE]);
    let (client, server) = (client.build().unwrap(), server.build().unwrap());
    for kind in KINDS {
        let mut wire = ToClient::new(&client);
        let point = wire.sent.windows(32).position(|bytes| bytes == fingerprint).unwrap() + 32 + 2;
        wire.sent[point..point + 32].fill(0);
        assert!(wire.check_against(kind, &server).is_err());
        assert_eq!(wire.writes, 2);
        let alert = ProtocolError::AlertReceived(Alert::ILLEGAL_PARAMETER);
        assert!(matches!(wire.failure, Some(Error::Protocol(error)) if error == alert));
    }
}
