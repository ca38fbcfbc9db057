//! Data between every two kinds of stream.

use std::{
    io::{self, BufRead, IoSlice, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    thread,
};

use kemtls::{Protocol, blocking};

use crate::kit::{KINDS, Kind, Socket, cases, configs, name, pair, pattern};

fn question_and_answer<S: Socket>() {
    for (client_kind, protocol) in cases() {
        for server_kind in KINDS {
            let [mut client, mut server] =
                pair::<S>([client_kind, server_kind], &configs(protocol));
            assert_eq!([client.negotiated().protocol, server.negotiated().protocol], [protocol; 2]);
            let (question, answer) = (pattern(300_000, 1), pattern(500_000, 2));
            thread::scope(|scope| {
                scope.spawn(|| {
                    assert!(server.rest().unwrap() == question);
                    server.send_and_close(&answer).unwrap();
                });
                client.send_and_close(&question).unwrap();
                assert!(client.rest().unwrap() == answer);
            });
        }
    }
}

#[test]
fn each_protocol_carries_data_between_any_two_streams_over_tcp() {
    question_and_answer::<TcpStream>();
}

#[test]
fn each_protocol_carries_data_between_any_two_streams_over_unix_sockets() {
    question_and_answer::<UnixStream>();
}

#[test]
fn data_goes_on_through_key_updates_from_both_ends() {
    for (kind, protocol) in cases() {
        let [mut client, mut server] = pair::<TcpStream>([kind; 2], &configs(protocol));
        for end in [&mut client, &mut server] {
            end.write_all(b"old ").unwrap();
            end.update_keys().unwrap();
            end.send_and_close(b"new").unwrap();
        }
        assert_eq!([client.rest().unwrap(), server.rest().unwrap()], [b"old new"; 2]);
    }
}

#[test]
fn reads_and_writes_of_nothing_neither_wait_nor_end_the_stream() {
    for kind in KINDS {
        let [mut client, mut server] = pair::<TcpStream>([kind; 2], &configs(Protocol::Tls13));
        assert_eq!((client.write(&[]).unwrap(), server.read(&mut []).unwrap()), (0, 0));
        client.send_and_close(b"later").unwrap();
        assert_eq!(server.rest().unwrap(), b"later");
    }
}

#[test]
fn a_client_that_reads_its_tickets_resumes() {
    for kind in KINDS {
        let configs = configs(Protocol::Tls13);
        let resumed = [(); 2].map(|()| {
            let [mut client, mut server] = pair::<TcpStream>([kind; 2], &configs);
            server.close().unwrap();
            client.rest().unwrap();
            client.negotiated().resumed
        });
        assert_eq!(resumed, [false, true]);
    }
}

#[test]
fn a_transport_with_only_the_provided_methods_closes_without_waiting() {
    use std::io::{Read, Result};

    struct Plain(UnixStream);
    impl Read for Plain {
        fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
            // A read that waited in vain would otherwise pass for one that found nothing.
            Ok(self.0.read(buffer).unwrap())
        }
    }
    impl Write for Plain {
        fn write(&mut self, bytes: &[u8]) -> Result<usize> {
            self.0.write(bytes)
        }
        fn flush(&mut self) -> Result<()> {
            Ok(())
        }
    }
    impl blocking::Transport for Plain {}

    let ((client, server), (near, far)) = (configs(Protocol::Kemtls), UnixStream::connected());
    let server = thread::spawn(move || Kind::Blocking.accept(&server, far).unwrap());
    let mut client = blocking::Stream::client(&client, &name(), Plain(near)).unwrap();
    let mut server = server.join().unwrap();
    client.write_all(b"hello").and_then(|()| client.close()).unwrap();
    assert_eq!(server.rest().unwrap(), b"hello");
}

fn blocking_pair() -> [blocking::Stream<UnixStream>; 2] {
    let ((client, server), (near, far)) = (configs(Protocol::Kemtls), UnixStream::connected());
    let server = thread::spawn(move || blocking::Stream::accept(&server, far).unwrap());
    [blocking::Stream::client(&client, &name(), near).unwrap(), server.join().unwrap()]
}

#[test]
fn the_slices_of_a_vectored_write_fill_their_records() {
    let ([mut client, mut server], data) = (blocking_pair(), pattern(80_000, 8));
    let cuts = [0, 10, 10, 300, 40_000, 40_001, 80_000];
    let slices: Vec<_> = cuts.windows(2).map(|cut| IoSlice::new(&data[cut[0]..cut[1]])).collect();
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(client.write_vectored(&slices).unwrap(), 1 << 16));
        for record in data[..1 << 16].chunks(1 << 14) {
            assert!(server.fill_buf().unwrap() == record);
            server.consume(record.len());
        }
    });
}

#[test]
fn a_stream_that_is_taken_apart_loses_nothing() {
    let [mut client, mut server] = blocking_pair();
    client.write_all(b"first\nsecond").unwrap();
    let (mut line, mut rest) = (String::new(), [0; 16]);
    server.read_line(&mut line).unwrap();
    let (mut socket, mut connection) = server.into_inner();
    let len = connection.read(&mut rest).unwrap();
    assert_eq!((line.as_str(), &rest[..len]), ("first\n", &b"second"[..]));

    connection.write(b"answer").and_then(|()| connection.close()).unwrap();
    socket.write_all(connection.outgoing()).unwrap();
    assert_eq!(io::read_to_string(client).unwrap(), "answer");
}
