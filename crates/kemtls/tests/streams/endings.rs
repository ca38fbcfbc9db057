//! Half-closes, cuts and refusals.

use std::{
    io::{Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    thread,
};

use kemtls::{Alert, Connection, Error, Protocol, ProtocolError, pki::VerifyError};

use crate::kit::{
    CA, End, KINDS, SHORT, Socket, builders, cases, configs, error_of, issue, key_for, new_ca,
    pair, pattern,
};

#[test]
fn either_end_may_close_first_and_read_on() {
    for (kind, protocol) in cases() {
        for closes_first in [0, 1] {
            let mut ends = pair::<TcpStream>([kind; 2], &configs(protocol));
            ends.swap(0, closes_first);
            let [mut first, mut second] = ends;
            first.send_and_close(b"question").unwrap();
            assert_eq!(second.rest().unwrap(), b"question");
            second.send_and_close(b"answer").unwrap();
            assert_eq!(first.rest().unwrap(), b"answer");
            assert_eq!(first.rest().unwrap(), b"");
        }
    }
}

#[test]
fn after_closing_a_write_fails_and_another_close_does_not() {
    for (kind, protocol) in cases() {
        let [mut client, mut server] = pair::<TcpStream>([kind; 2], &configs(protocol));
        client.close().unwrap();
        assert!(error_of(client.write(b"more")).to_string().contains("closed"));
        client.close().unwrap();
        assert_eq!(server.rest().unwrap(), b"");
    }
}

#[test]
fn an_abort_reaches_the_peer_behind_the_data_and_never_looks_clean() {
    let alerts = [
        (Alert::ACCESS_DENIED, Alert::ACCESS_DENIED),
        (Alert::CLOSE_NOTIFY, Alert::INTERNAL_ERROR),
    ];
    for ((kind, protocol), (given, sent)) in
        cases().flat_map(|case| alerts.map(|pair| (case, pair)))
    {
        let [mut client, mut server] = pair::<TcpStream>([kind; 2], &configs(protocol));
        server.write_all(b"so far").unwrap();
        let client = thread::spawn(move || {
            let mut data = Vec::new();
            (error_of(client.read_to_end(&mut data)), data)
        });
        server.abort(given).unwrap();
        assert!(error_of(server.write(b"more")).to_string().contains("we ended"));
        let (error, data) = client.join().unwrap();
        assert!(matches!(error, Error::Protocol(ProtocolError::AlertReceived(got)) if got == sent));
        assert_eq!(data, b"so far");
    }
}

fn cut_is_an_error<S: Socket>() {
    for (kind, protocol) in cases() {
        for is_dropped in [0, 1] {
            let mut ends = pair::<S>([kind; 2], &configs(protocol));
            ends.swap(0, is_dropped);
            let [mut dropped, mut left] = ends;
            dropped.write_all(b"half").and_then(|()| dropped.flush()).unwrap();
            left.read_exact(&mut [0; 4]).unwrap();
            drop(dropped);
            for _ in 0..3 {
                // With unread bytes at the other end, the system resets the connection.
                let error = error_of(left.read(&mut [0; 16]));
                let is_cut = matches!(error, Error::Truncated { in_handshake: false, .. });
                assert!(is_cut || error.to_string().contains("reset"), "{error}");
            }
        }
    }
}

#[test]
fn a_cut_is_an_error_at_every_read_and_never_a_clean_end() {
    cut_is_an_error::<TcpStream>();
    cut_is_an_error::<UnixStream>();
}

#[test]
fn a_peer_that_hangs_up_in_the_handshake_is_named() {
    for (kind, protocol) in cases() {
        let (client, server) = configs(protocol);
        let forsaken = || UnixStream::connected().0;
        for error in
            [kind.client(&client, forsaken()).err(), kind.accept(&server, forsaken()).err()]
        {
            assert!(
                matches!(error, Some(Error::Truncated { in_handshake: true, .. })),
                "{error:?}"
            );
        }
    }
}

#[test]
fn data_for_a_peer_that_has_gone_is_not_reported_as_sent() {
    for (kind, protocol) in cases() {
        let [mut client, mut server] = pair::<UnixStream>([kind; 2], &configs(protocol));
        client.close().unwrap();
        drop(client);
        assert_eq!(server.rest().unwrap(), b"");
        assert!(server.write_all(b"too late").is_err());
        assert!(server.flush().is_err() && server.close().is_err());
    }
}

#[test]
fn a_peer_that_ended_cleanly_need_not_stay_for_our_close() {
    for (kind, protocol) in cases() {
        let [mut client, mut server] = pair::<UnixStream>([kind; 2], &configs(protocol));
        client.send_and_close(b"bye").unwrap();
        drop(client);
        assert_eq!(server.rest().unwrap(), b"bye");
        server.close().unwrap();
    }
}

#[test]
fn tickets_that_a_client_has_not_read_do_not_reset_its_connection_after_it_closes() {
    for (kind, protocol) in cases() {
        let [mut client, mut server] = pair::<TcpStream>([kind; 2], &configs(protocol));
        let data = pattern(8 << 20, 3);
        thread::scope(|scope| {
            // Far more than the sockets hold, so the client's still has some when it is dropped.
            scope.spawn(|| {
                client.send_and_close(&data).unwrap();
                drop(client);
            });
            let (mut received, mut piece) = (Vec::new(), [0; 512]);
            while let len @ 1.. = server.read(&mut piece).unwrap() {
                received.extend_from_slice(&piece[..len]);
            }
            assert!(received == data);
        });
    }
}

#[test]
fn a_client_that_writes_closes_and_drops_before_the_server_has_accepted_loses_nothing() {
    // In these the client's handshake is over first, so tickets would find its socket closed.
    for (kind, protocol) in cases().filter(|(_, protocol)| *protocol != Protocol::Kemtls) {
        let ((client, server), (near, far)) = (configs(protocol), TcpStream::connected());
        let (data, mut connection) = (pattern(300_000, 4), Connection::server(&server));
        let (mut far, mut bytes, mut received) = (&far, vec![0; 4096], Vec::new());
        let mut step = |far: &mut &TcpStream| {
            let len = far.read(&mut bytes).unwrap();
            assert_ne!(len, 0, "the data is cut short");
            connection.receive(&bytes[..len]).unwrap();
            while let len @ 1.. = connection.read(&mut bytes).unwrap() {
                received.extend_from_slice(&bytes[..len]);
            }
            far.write_all(connection.outgoing()).unwrap();
            connection.sent(usize::MAX);
            (connection.stats().bytes_sent > 0, connection.peer_closed())
        };
        thread::scope(|scope| {
            scope.spawn(|| kind.client(&client, near).unwrap().send_and_close(&data).unwrap());
            while !step(&mut far).0 {}
        });
        while !step(&mut far).1 {}
        assert!(received == data);
    }
}

#[test]
fn an_abort_is_not_overtaken_by_a_reset_though_data_is_unread() {
    for kind in KINDS {
        let [mut client, mut server] = pair::<TcpStream>([kind; 2], &configs(Protocol::Tls13));
        client.write_all(b"unread").and_then(|()| client.flush()).unwrap();
        // More than the client's system takes, so the rest waits in the server's.
        let data = pattern(300_000, 5);
        server.write_all(&data).unwrap();
        thread::scope(|scope| {
            scope.spawn(move || server.abort(Alert::ACCESS_DENIED).unwrap());
            thread::sleep(SHORT);
            let mut received = Vec::new();
            assert!(error_of(client.read_to_end(&mut received)).to_string().contains("denied"));
            assert!(received == data);
            drop(client);
        });
    }
}

/// The error of a client with a certificate from an unknown CA, which does `act` if it gets
/// that far.
fn refusals<S: Socket>(act: fn(&mut dyn End) -> std::io::Result<()>) {
    for (kind, protocol) in cases() {
        let ((client, server), (near, far)) = (builders(protocol), S::connected());
        let client = client.identity(issue(&new_ca(), key_for(protocol))).build().unwrap();
        let server = server.require_client_auth(CA.trust_store()).build().unwrap();
        let server = thread::spawn(move || kind.accept(&server, far).err().unwrap());
        let client = kind.client(&client, near);
        let error = client.map_or_else(|error| error, |mut client| error_of(act(&mut *client)));
        let refusal = server.join().unwrap();
        assert!(
            matches!(refusal, Error::Certificate(VerifyError::UnknownIssuer { .. })),
            "{refusal}"
        );
        let alert = ProtocolError::AlertReceived(Alert::UNKNOWN_CA);
        assert!(matches!(&error, Error::Protocol(cause) if *cause == alert), "{error}");
    }
}

#[test]
fn a_refused_client_certificate_is_reported_by_its_alert_to_a_reader() {
    refusals::<TcpStream>(|client| client.rest().map(drop));
    refusals::<UnixStream>(|client| client.rest().map(drop));
}

#[test]
fn a_refused_client_certificate_is_reported_by_its_alert_to_a_writer() {
    let write = |client: &mut dyn End| (0..10_000).try_for_each(|_| client.write_all(&[0; 4096]));
    refusals::<TcpStream>(write);
    refusals::<UnixStream>(write);
}
