//! What only tokio streams have: split halves, cancellation, and pipes of a few bytes.

use std::{net::TcpStream, os::unix::net::UnixStream};

use kemtls::{ClientConfig, Error, Protocol, ServerConfig, blocking, tokio::Stream};
use tokio::{
    io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream, duplex},
    spawn,
};

use crate::kit::{
    CA, KEM, PROTOCOLS, SHORT, Socket, builders, configs, error_of, issue, key_for, name, pattern,
    run,
};

trait Pipe: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Pipe for T {}

async fn handshake<T: Pipe>(
    (client, server): (ClientConfig, ServerConfig),
    (near, far): (T, T),
) -> [Stream<T>; 2] {
    let server = spawn(async move { Stream::accept(&server, far).await.unwrap() });
    [Stream::client(&client, &name(), near).await.unwrap(), server.await.unwrap()]
}

fn sending_early() -> (ClientConfig, ServerConfig) {
    let (client, server) = builders(Protocol::Kemtls);
    (client.send_before_server_finished(true).build().unwrap(), server.build().unwrap())
}

/// Each of the four halves has a task of its own, so each needs its own wake-ups.
async fn both_ways_at_once<T: Pipe>(ends: [Stream<T>; 2], len: usize) {
    let mut tasks = Vec::new();
    for (end, seed) in ends.into_iter().zip([0, 1]) {
        let (mut reader, mut writer) = io::split(end);
        tasks.push(spawn(async move {
            writer.write_all(&pattern(len, seed)).await.unwrap();
            writer.shutdown().await.unwrap();
        }));
        tasks.push(spawn(async move {
            let mut received = Vec::with_capacity(len + 1);
            reader.read_to_end(&mut received).await.unwrap();
            assert!(received == pattern(len, 1 - seed));
        }));
    }
    for task in tasks {
        task.await.unwrap();
    }
}

fn over_sockets<S: Socket>(protocol: Protocol) {
    run(async {
        let (near, far) = S::connected();
        let ends = handshake(configs(protocol), (near.into_async(), far.into_async())).await;
        both_ways_at_once(ends, 32 << 20).await;
    });
}

#[test]
fn split_halves_carry_tens_of_megabytes_both_ways_at_once() {
    over_sockets::<TcpStream>(Protocol::Kemtls);
    over_sockets::<UnixStream>(Protocol::Tls13);
}

/// The three protocols, alone and mutual, and those in which both sides write at once.
fn every_flow() -> Vec<(ClientConfig, ServerConfig)> {
    let mut flows = Vec::from(PROTOCOLS.map(builders));
    for protocol in PROTOCOLS {
        let (client, server) = builders(protocol);
        let client = client.identity(issue(&CA, key_for(protocol)));
        flows.push((client, server.require_client_auth(CA.trust_store())));
    }
    // The server answers while the client is still sending its early Certificate.
    let (client, server) = builders(Protocol::Kemtls);
    let stale_key = issue(&CA, KEM).public_key().clone();
    flows.push((client.pin(stale_key).identity(issue(&CA, KEM)), server));
    let (client, server) = builders(Protocol::KemtlsPdk);
    flows.push((client.identity(issue(&CA, KEM)).groups(["P-256", "X25519MLKEM768"]), server));
    flows.into_iter().map(|(c, s)| (c.build().unwrap(), s.build().unwrap())).collect()
}

#[test]
fn every_flow_passes_through_a_pipe_of_a_few_bytes() {
    for (size, len) in [(1, 3_000), (7, 20_000), (64, 100_000)] {
        for configs in every_flow() {
            run(async { both_ways_at_once(handshake(configs, duplex(size)).await, len).await });
        }
    }
}

async fn client_speaks_first<T: Pipe>([mut client, mut server]: [Stream<T>; 2]) {
    let server = spawn(async move {
        let mut question = Vec::new();
        server.read_to_end(&mut question).await.unwrap();
        server.write_all(&question).await.and(server.shutdown().await).unwrap();
    });
    let (question, mut answer) = (pattern(5_000, 6), Vec::new());
    client.write_all(&question).await.and(client.shutdown().await).unwrap();
    client.read_to_end(&mut answer).await.unwrap();
    assert!(answer == question);
    server.await.unwrap();
}

#[test]
fn a_client_may_write_first_though_the_servers_records_do_not_fit_the_pipe() {
    for configs in every_flow() {
        run(async { client_speaks_first(handshake(configs, duplex(16)).await).await });
    }
}

#[test]
fn a_client_that_sends_early_makes_room_for_a_finished_that_does_not_fit_the_pipe() {
    run(async {
        let ((client, server), (near, far)) = (sending_early(), duplex(16));
        let server = spawn(async move {
            let (mut stream, mut data) = (Stream::accept(&server, far).await.unwrap(), Vec::new());
            stream.read_to_end(&mut data).await.map(|_| data).unwrap()
        });
        let mut client = Stream::client(&client, &name(), near).await.unwrap();
        client.write_all(&pattern(5_000, 6)).await.and(client.shutdown().await).unwrap();
        assert!(server.await.unwrap() == pattern(5_000, 6));
    });
}

#[test]
fn a_transport_that_buffers_is_flushed() {
    for configs in every_flow() {
        let (near, far) = duplex(16);
        let pipes = (BufStream::new(near), BufStream::new(far));
        run(async { client_speaks_first(handshake(configs, pipes).await).await });
    }
}

#[test]
fn a_question_that_was_not_flushed_goes_out_while_its_answer_is_awaited() {
    async fn ask<T: Pipe>(pipes: (T, T), waits_first: bool) {
        let [mut client, mut server] = handshake(configs(Protocol::Kemtls), pipes).await;
        spawn(async move {
            server.read_exact(&mut [0; 1000]).await.unwrap();
            server.write_u8(42).await.and(server.flush().await)
        });
        if !waits_first {
            client.write_all(&[0; 1000]).await.unwrap();
            return assert_eq!(client.read_u8().await.unwrap(), 42);
        }
        client.wait_until_established().await.unwrap();
        let (mut reader, mut writer) = io::split(client);
        let answer = spawn(async move { reader.read_u8().await.unwrap() });
        tokio::time::sleep(SHORT).await;
        writer.write_all(&[0; 1000]).await.unwrap();
        assert_eq!(answer.await.unwrap(), 42);
    }
    for waits_first in [false, true] {
        run(ask(duplex(16), waits_first));
        let (near, far) = duplex(16);
        run(ask((BufStream::new(near), BufStream::new(far)), waits_first));
    }
}

#[test]
fn a_flush_that_has_to_wait_takes_the_servers_finished_and_so_ends_the_handshakes_limit() {
    run(async {
        let (near, far) = duplex(1 << 15);
        let pipes = (BufStream::with_capacity(1, 1 << 20, near), BufStream::new(far));
        let [mut client, _deaf] = handshake(sending_early(), pipes).await;
        client.write_all(&[0; 1 << 16]).await.unwrap();
        assert!(!client.connection().is_established());
        assert!(or_cancel(client.flush()).await.is_none());
        assert!(client.connection().is_established());
    });
}

/// Polls once, and drops the future.
async fn or_cancel<T>(future: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        output = future => Some(output),
        () = async {} => None,
    }
}

#[test]
fn cancelled_reads_writes_and_shutdowns_lose_and_repeat_nothing() {
    run(async {
        let [mut client, mut server] = handshake(configs(Protocol::Kemtls), duplex(100)).await;
        let (data, mut received, mut piece) = (pattern(200_000, 7), Vec::new(), [0; 777]);
        let mut rest = data.as_slice();
        loop {
            if rest.is_empty() {
                or_cancel(client.shutdown()).await.transpose().unwrap();
            } else if let Some(len) = or_cancel(client.write(rest)).await {
                rest = &rest[len.unwrap()..];
            }
            match or_cancel(server.read(&mut piece)).await.transpose().unwrap() {
                Some(0) => break,
                len => received.extend_from_slice(&piece[..len.unwrap_or(0)]),
            }
            tokio::task::yield_now().await;
        }
        assert!(received == data);
    });
}

#[test]
fn a_reader_that_is_already_waiting_times_out_once_the_other_half_closes() {
    run(async {
        let (client, server) = builders(Protocol::Tls13);
        let configs = (client.half_close_timeout(SHORT).build().unwrap(), server.build().unwrap());
        let [client, _server] = handshake(configs, duplex(4096)).await;
        let (mut reader, mut writer) = io::split(client);
        let reader = spawn(async move { reader.read_u8().await });
        tokio::time::sleep(SHORT).await;
        writer.shutdown().await.unwrap();
        assert!(matches!(
            error_of(reader.await.unwrap()),
            Error::HalfCloseTimeout { limit: SHORT, .. }
        ));
    });
}

#[test]
fn a_cut_wakes_both_halves() {
    run(async {
        let [client, server] = handshake(configs(Protocol::Tls13), duplex(4096)).await;
        let (mut reader, mut writer) = io::split(client);
        let reader = spawn(async move { reader.read_u8().await.is_err() });
        let writer = spawn(async move { writer.write_all(&vec![0; 1 << 20]).await.is_err() });
        tokio::time::sleep(SHORT).await;
        drop(server);
        assert!(reader.await.unwrap() && writer.await.unwrap());
    });
}

#[test]
fn a_client_whose_last_flight_is_never_read_times_out() {
    run(async {
        let ((client, server), (near, mut far)) = (builders(Protocol::Tls13), duplex(16));
        let mut server = kemtls::Connection::server(&server.build().unwrap());
        let deaf = spawn(async move {
            while server.outgoing().is_empty() {
                server.receive(&[far.read_u8().await.ok()?]).unwrap();
            }
            far.write_all(server.outgoing()).await.ok().map(|()| far)
        });
        let client = client.handshake_timeout(5 * SHORT).build().unwrap();
        let error = Stream::client(&client, &name(), near).await.unwrap_err();
        assert!(matches!(error, Error::HandshakeTimeout { .. }), "{error}");
        drop(deaf);
    });
}

/// Streams and their futures can move to other threads, or this does not compile.
const _: fn(&ClientConfig, &ServerConfig, Stream, tokio::net::TcpStream, blocking::Stream) =
    |client, server, mut stream, socket, blocking| {
        fn send(_: impl Send) {}
        fn share(_: impl Send + Sync) {}
        send(Stream::connect(client, ""));
        send(Stream::accept(server, socket));
        send(stream.wait_until_established());
        send(stream.update_keys());
        share((stream, blocking));
    };

#[test]
fn a_stream_that_gave_up_its_peer_carries_on() {
    run(async {
        let [mut near, mut far] = handshake(sending_early(), duplex(1 << 16)).await;
        assert!(near.take_peer().is_none() && near.peer().is_some(), "the Finished is unread");
        near.wait_until_established().await.unwrap();
        assert_eq!(near.take_peer().unwrap().names(), ["localhost", "127.0.0.1"]);
        assert!(near.peer().is_none());
        far.write_u8(7).await.unwrap();
        assert_eq!(near.read_u8().await.unwrap(), 7);
    });
}
