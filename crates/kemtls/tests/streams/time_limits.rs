//! Our two time limits, and the socket's own.

use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    thread,
    time::Duration,
};

use kemtls::{ClientConfig, Error, Protocol, ServerConfig, blocking::Stream};

use crate::kit::{
    HANG, KINDS, Kind, SHORT, Socket, builders, configs, error_of, name, pair, pattern,
};

/// `peer` is run against a client and a server of each kind, and keeps its socket open.
fn handshake_times_out(peer: fn(&mut TcpStream)) {
    let (client, server) = builders(Protocol::Kemtls);
    let client = client.handshake_timeout(SHORT).build().unwrap();
    let server = server.handshake_timeout(SHORT).build().unwrap();
    for kind in KINDS {
        for is_client in [true, false] {
            let (near, mut far) = TcpStream::connected();
            thread::scope(|scope| {
                scope.spawn(|| peer(&mut far));
                let ours =
                    if is_client { kind.client(&client, near) } else { kind.accept(&server, near) };
                let error = ours.err().unwrap();
                assert!(
                    matches!(error, Error::HandshakeTimeout { limit: SHORT, .. }),
                    "{kind:?}: {error}"
                );
            });
        }
    }
}

#[test]
fn a_handshake_with_a_silent_peer_times_out() {
    handshake_times_out(|_| ());
}

#[test]
fn a_handshake_with_a_dripping_peer_times_out() {
    handshake_times_out(|socket| {
        let record = [&[22, 3, 3, 0x10, 0][..], &[0; 0x1000]].concat();
        let was_cut_off = record.chunks(1).any(|byte| {
            thread::sleep(Duration::from_millis(10));
            socket.write_all(byte).is_err()
        });
        assert!(was_cut_off);
    });
}

#[test]
fn a_limit_too_long_to_name_is_no_limit() {
    for kind in KINDS {
        let (client, server) = builders(Protocol::Kemtls);
        let configs = (
            client
                .handshake_timeout(Duration::MAX)
                .half_close_timeout(Duration::MAX)
                .build()
                .unwrap(),
            server
                .handshake_timeout(Duration::MAX)
                .half_close_timeout(Duration::MAX)
                .build()
                .unwrap(),
        );
        let [mut client, mut server] = pair::<TcpStream>([kind; 2], &configs);
        client.close().unwrap();
        thread::spawn(move || server.rest().and_then(|_| server.send_and_close(b"answer")));
        assert_eq!(client.rest().unwrap(), b"answer");
    }
}

fn with_half_close_timeout(limit: Duration) -> (ClientConfig, ServerConfig) {
    let (client, server) = builders(Protocol::Tls13);
    let client = client.half_close_timeout(limit).build().unwrap();
    (client, server.half_close_timeout(limit).build().unwrap())
}

#[test]
fn after_our_close_a_silent_peer_times_out() {
    for kind in KINDS {
        let [mut client, _server] = pair::<TcpStream>([kind; 2], &with_half_close_timeout(SHORT));
        client.close().unwrap();
        assert!(matches!(error_of(client.rest()), Error::HalfCloseTimeout { limit: SHORT, .. }));
    }
}

#[test]
fn after_its_close_a_peer_that_does_not_read_times_out_every_write() {
    for kind in KINDS {
        let [mut client, mut server] =
            pair::<UnixStream>([kind; 2], &with_half_close_timeout(SHORT));
        client.close().unwrap();
        server.rest().unwrap();
        for len in [16 << 20, 1] {
            let error = error_of(server.write_all(&vec![0; len]));
            assert!(matches!(error, Error::HalfCloseTimeout { limit: SHORT, .. }), "{error}");
        }
    }
}

#[test]
fn an_open_connection_may_stand_still() {
    for kind in KINDS {
        let [mut client, mut server] =
            pair::<TcpStream>([kind; 2], &with_half_close_timeout(SHORT));
        thread::spawn(move || {
            thread::sleep(3 * SHORT);
            server.send_and_close(b"at last")
        });
        assert_eq!(client.rest().unwrap(), b"at last");
    }
}

#[test]
fn a_half_closed_connection_lives_for_as_long_as_data_flows() {
    let limit = Duration::from_secs(3);
    let readers = KINDS.map(|kind| {
        let [mut client, mut server] =
            pair::<TcpStream>([kind; 2], &with_half_close_timeout(limit));
        client.close().unwrap();
        thread::spawn(move || {
            for _ in 0..40 {
                thread::sleep(limit / 30);
                server.write_all(b".").unwrap();
            }
            server.rest().and_then(|_| server.close())
        });
        thread::spawn(move || client.rest().unwrap().len())
    });
    assert_eq!(readers.map(|reader| reader.join().unwrap()), [40; 2]);
}

#[test]
fn a_sockets_own_timeouts_are_as_before_after_a_handshake_and_a_close() {
    for own in [None, Some(2 * HANG)] {
        let ((client, server), (near, far)) = (configs(Protocol::Kemtls), TcpStream::connected());
        near.set_read_timeout(own).and(near.set_write_timeout(own)).unwrap();
        let server = thread::spawn(move || Kind::Blocking.accept(&server, far).unwrap());
        let mut client = Stream::client(&client, &name(), near).unwrap();
        let _server = server.join().unwrap();
        client.close().unwrap();
        let socket = client.transport();
        assert_eq!([socket.read_timeout().unwrap(), socket.write_timeout().unwrap()], [own; 2]);
    }
}

#[test]
fn a_sockets_own_timeouts_end_a_call_and_lose_nothing() {
    for protocol in [Protocol::Tls13, Protocol::Kemtls] {
        let ((client, server), (near, far)) = (configs(protocol), UnixStream::connected());
        let server = thread::spawn(move || Kind::Blocking.accept(&server, far).unwrap());
        let mut client = Stream::client(&client, &name(), near).unwrap();
        let mut server = server.join().unwrap();
        let socket = client.transport().try_clone().unwrap();
        let set = |own| socket.set_read_timeout(own).and(socket.set_write_timeout(own)).unwrap();

        set(Some(Duration::from_millis(20)));
        let (data, mut taken) = (pattern(4 << 20, 5), 0);
        let stall = loop {
            match client.write(&data[taken..]) {
                Ok(len) => taken += len,
                Err(error) => break error,
            }
        };
        let silence = client.read(&mut [0]).unwrap_err();
        assert_eq!([stall.kind(), silence.kind()], [ErrorKind::WouldBlock; 2]);

        set(Some(HANG));
        let server = thread::spawn(move || server.rest().unwrap());
        client.write_all(&data[taken..]).and_then(|()| client.close()).unwrap();
        assert!(server.join().unwrap() == data);
    }
}

#[test]
fn only_a_large_hello_without_an_answer_is_blamed_for_a_time_out() {
    let cases: [(_, &[u8], _); 3] =
        [("X25519MLKEM768", &[], true), ("X25519", &[], false), ("X25519MLKEM768", &[22], false)];
    for (kind, (group, answer, blamed)) in KINDS.into_iter().flat_map(|k| cases.map(|c| (k, c))) {
        let is_as_expected = |limit| {
            let client = builders(Protocol::Kemtls).0.groups([group]).handshake_timeout(limit);
            let (near, mut far) = TcpStream::connected();
            far.write_all(answer).unwrap();
            let error = kind.client(&client.build().unwrap(), near).err().unwrap();
            let mut hello = Vec::new();
            let is_read = far.read_to_end(&mut hello).is_ok();
            let hint = format!("large ClientHello ({} bytes)", hello.len());
            is_read && error.to_string().contains(&hint) == blamed
        };
        // On a busy machine the time can be up before the client has written or read.
        let limits = [SHORT, 10 * SHORT, 100 * SHORT];
        assert!(limits.into_iter().any(is_as_expected), "{kind:?}, {group}, {answer:?}");
    }
}
