//! A KEMTLS client between its own Finished and the server's.

use std::{
    io::{Read, Write},
    net::TcpStream,
    thread,
    time::Duration,
};

use kemtls::{Builder, ClientConfig, Connection, Error, Protocol, ServerConfig};

use crate::kit::{End, KINDS, Kind, Socket, builders, error_of, pair, pattern};

/// Long enough for a handshake on a busy machine, and short enough to sleep through.
const LIMIT: Duration = Duration::from_secs(3);

/// A server that keeps its Finished to itself.
struct Withholding {
    connection: Connection,
    socket: TcpStream,
}

impl Withholding {
    fn accept(config: &ServerConfig, socket: TcpStream) -> Self {
        let mut server = Self { connection: Connection::server(config), socket };
        while !server.connection.is_established() {
            server.release();
            server.receive();
        }
        server
    }

    fn receive(&mut self) {
        let mut bytes = [0; 4096];
        let len = self.socket.read(&mut bytes).unwrap();
        assert_ne!(len, 0, "the client hung up");
        self.connection.receive(&bytes[..len]).unwrap();
    }

    fn release(&mut self) {
        self.socket.write_all(self.connection.outgoing()).unwrap();
        self.connection.sent(usize::MAX);
    }
}

type Act = fn(&mut dyn End) -> std::io::Result<()>;
type Adjust = fn(Builder<ClientConfig>) -> Builder<ClientConfig>;

fn start(kind: Kind, adjust: Adjust) -> (Result<Box<dyn End>, Error>, Withholding) {
    let ((client, server), (near, far)) = (builders(Protocol::Kemtls), TcpStream::connected());
    let server = thread::spawn(move || Withholding::accept(&server.build().unwrap(), far));
    (
        kind.client(&adjust(client.send_before_server_finished(true)).build().unwrap(), near),
        server.join().unwrap(),
    )
}

/// Both kinds at once, since each sits out the limit.
fn for_both_kinds(test: impl Fn(Kind) + Sync) {
    thread::scope(|scope| {
        KINDS.into_iter().for_each(|kind| {
            drop(scope.spawn({
                let test = &test;
                move || test(kind)
            }))
        })
    });
}

fn times_out_without_finished(act: Act) {
    for_both_kinds(|kind| {
        let (client, _server) = start(kind, |client| client.handshake_timeout(LIMIT));
        let error = error_of(act(&mut *client.unwrap()));
        assert!(matches!(error, Error::HandshakeTimeout { limit: LIMIT, .. }), "{kind:?}: {error}");
    });
}

#[test]
fn data_reaches_the_server_before_its_finished_leaves() {
    for kind in KINDS {
        let (client, mut server) = start(kind, |client| client);
        let (mut client, mut data) = (client.unwrap(), [0; 5]);
        client.write_all(b"early").and_then(|()| client.flush()).unwrap();
        while server.connection.read(&mut data).unwrap() == 0 {
            server.receive();
        }
        assert_eq!((&data, client.connection().is_established()), (b"early", false));
        server.release();
        client.wait_until_established().unwrap();
    }
}

#[test]
fn a_client_told_to_wait_is_not_connected_without_finished() {
    for_both_kinds(|kind| {
        let (client, _server) = start(kind, |client| {
            client.send_before_server_finished(false).handshake_timeout(LIMIT)
        });
        assert!(matches!(client.err(), Some(Error::HandshakeTimeout { limit: LIMIT, .. })));
    });
}

#[test]
fn reading_fails_if_finished_never_comes() {
    times_out_without_finished(|client| client.rest().map(drop));
}

#[test]
fn closing_fails_if_finished_never_comes() {
    times_out_without_finished(|client| client.send_and_close(b"early"));
}

#[test]
fn writing_after_the_limit_fails_if_finished_never_came() {
    times_out_without_finished(|client| {
        thread::sleep(LIMIT);
        client.write_all(b"late")
    });
}

#[test]
fn a_write_that_is_stuck_fails_if_finished_never_comes() {
    times_out_without_finished(|client| client.write_all(&vec![0; 64 << 20]));
}

#[test]
fn a_hang_up_before_finished_fails_reading_and_closing() {
    for kind in KINDS {
        for act in [(|client| client.close()) as Act, |client| client.rest().map(drop)] {
            let (client, server) = start(kind, |client| client);
            server.socket.shutdown(std::net::Shutdown::Write).unwrap();
            let error = error_of(act(&mut *client.unwrap()));
            assert!(matches!(error, Error::Truncated { in_handshake: true, .. }), "{error}");
        }
    }
}

fn past_the_limit(kind: Kind) -> [Box<dyn End>; 2] {
    let (client, server) = builders(Protocol::Kemtls);
    let configs = (client.handshake_timeout(LIMIT).build().unwrap(), server.build().unwrap());
    let ends = pair::<TcpStream>([kind; 2], &configs);
    thread::sleep(LIMIT);
    ends
}

#[test]
fn a_client_that_is_slow_to_read_is_not_failed() {
    for_both_kinds(|kind| {
        let [mut client, mut server] = past_the_limit(kind);
        server.send_and_close(b"answer").unwrap();
        assert_eq!(client.rest().unwrap(), b"answer");
    });
}

#[test]
fn a_client_that_is_slow_to_write_or_to_close_is_not_failed() {
    for_both_kinds(|kind| {
        for data in [&b"question"[..], b""] {
            let [mut client, mut server] = past_the_limit(kind);
            client.send_and_close(data).unwrap();
            assert_eq!(server.rest().unwrap(), data);
        }
    });
}

#[test]
fn a_write_that_a_slow_server_holds_past_the_limit_is_not_failed() {
    for_both_kinds(|kind| {
        let (client, server) = builders(Protocol::Kemtls);
        let configs = (client.handshake_timeout(LIMIT).build().unwrap(), server.build().unwrap());
        let [mut client, mut server] = pair::<std::os::unix::net::UnixStream>([kind; 2], &configs);
        let data = pattern(2 << 20, 4);
        thread::scope(|scope| {
            scope.spawn(|| client.send_and_close(&data).unwrap());
            thread::sleep(LIMIT + Duration::from_millis(500));
            assert!(server.rest().unwrap() == data);
        });
    });
}
