//! Admission control, alone and behind a listener.

use std::{
    future::{pending, ready},
    io::{self, ErrorKind},
    net::SocketAddr,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    task::{Context, Poll, Waker},
};

use kemtls::{
    ClientConfig, Error, Protocol,
    tokio::{Acceptor, Admission, Permit, Shed, Socket, Stream, WhenFull},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
};

use crate::kit::{configs, name, run};

fn at_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

fn is_evicted(permit: &mut Permit) -> bool {
    at_once(permit.evicted()).is_ready()
}

#[test]
fn a_full_server_ends_its_oldest_handshake_and_never_an_established_connection() {
    let admission = Admission::new().max_connections(3, WhenFull::EndOldestHandshake);
    let mut permits = [(); 3].map(|()| admission.admit(None).unwrap());
    assert_eq!(at_once(permits[0].handshake(ready(7))), Poll::Ready(Ok(7)));
    let fourth = admission.admit_established(None).unwrap();
    assert_eq!(permits.each_mut().map(is_evicted), [false, true, false]);

    let fifth = admission.admit_established(None).unwrap();
    let late = at_once(permits[2].handshake(ready(())));
    assert!(matches!(late, Poll::Ready(Err(Shed::OldestHandshake { limit: 3, .. }))));
    assert!(matches!(admission.admit(None), Err(Shed::Refused { limit: 3, .. })));

    let mut emptied = pin!(admission.until_empty());
    drop((permits, fourth));
    assert!(at_once(&mut emptied).is_pending());
    drop(fifth);
    assert!(at_once(emptied).is_ready());
}

#[test]
fn a_handshake_that_is_evicted_in_its_last_step_does_not_count_as_established() {
    let admission = Admission::new().max_handshakes(1);
    let mut permit = admission.admit(None).unwrap();
    let outcome = at_once(permit.handshake(async { admission.admit(None) }));
    assert!(matches!(outcome, Poll::Ready(Err(Shed::TooManyHandshakes { limit: 1, .. }))));
}

#[test]
fn a_full_server_is_shared_out_evenly_among_addresses_and_empties_again() {
    let admission = Admission::new().max_connections(4, WhenFull::ShareByAddress);
    let admit = |client: &str| admission.admit(Some(client.parse().unwrap()));
    let mut greedy = ["fd00::1", "fd00::2", "fd00::3", "fd00::4"].map(|one| admit(one).unwrap());
    assert!(admit("fd00::5").is_err());
    let others = ["10.0.0.1", "::ffff:10.0.0.1"].map(|one| admit(one).unwrap());
    assert!(admit("10.0.0.1").is_err());
    assert_eq!(greedy.each_mut().map(is_evicted), [true, true, false, false]);

    drop((greedy, others));
    assert_eq!(admission.connections(), 0);
}

#[test]
fn a_listener_out_of_descriptors_is_reported_once_and_gets_those_of_stale_handshakes() {
    let (admission, is_free) = (Admission::new(), AtomicBool::new(false));
    let mut silent = admission.admit(None).unwrap();
    let mut open = admission.admit_established(None).unwrap();
    let mut errors = [ErrorKind::ConnectionAborted].into_iter();
    let mut reports = Vec::new();
    let accept = || {
        let error = io::Error::from(errors.next().unwrap_or(ErrorKind::QuotaExceeded));
        ready(if is_free.load(Ordering::Relaxed) { Ok(()) } else { Err(error) })
    };
    run(async {
        tokio::join!(admission.accept(accept, |error| reports.push(error.kind())), async {
            assert_eq!(silent.handshake(pending::<()>()).await, Err(Shed::OutOfDescriptors));
            is_free.store(true, Ordering::Relaxed);
        })
    });
    // It was tried some twenty times. Only a machine that stands still makes a second report due.
    assert!((1..5).contains(&reports.len()) && !reports.contains(&ErrorKind::ConnectionAborted));
    assert!(!is_evicted(&mut open));
}

/// An acceptor at work in a task of its own.
struct Server {
    address: SocketAddr,
    client: ClientConfig,
    streams: UnboundedReceiver<Stream<Socket>>,
    errors: UnboundedReceiver<(Option<SocketAddr>, Error)>,
}

impl Server {
    async fn start(limit: usize, when_full: WhenFull) -> Self {
        let (client, config) = configs(Protocol::Kemtls);
        let ((hand_over, streams), (tell, errors)) = (unbounded_channel(), unbounded_channel());
        let mut acceptor = Acceptor::new(TcpListener::bind("127.0.0.1:0").await.unwrap(), config)
            .max_connections(limit, when_full)
            .on_error(move |from, error| drop(tell.send((from, error))));
        let address = acceptor.local_addr().unwrap();
        tokio::spawn(async move { while hand_over.send(acceptor.accept().await.0).is_ok() {} });
        Self { address, client, streams, errors }
    }

    /// The two ends of a connection from 127.0.0.`host`.
    async fn connect(&mut self, host: u8) -> Result<(Stream, Stream<Socket>), Error> {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, host], 0).into())?;
        let near =
            Stream::client(&self.client, &name(), socket.connect(self.address).await?).await?;
        Ok((near, self.streams.recv().await.unwrap()))
    }
}

#[test]
fn a_stream_counts_until_it_is_dropped_and_a_balancers_check_is_not_reported() {
    run(async {
        let mut server = Server::start(1, WhenFull::EndOldestHandshake).await;
        let first = server.connect(1).await.unwrap();
        assert!(server.connect(1).await.is_err());
        let (_, refusal) = server.errors.recv().await.unwrap();
        assert!(matches!(refusal, Error::Shed(Shed::Refused { limit: 1, .. })), "{refusal}");
        drop(first);
        server.connect(1).await.unwrap();

        let mut server = Server::start(9, WhenFull::EndOldestHandshake).await;
        let mut check = TcpStream::connect(server.address).await.unwrap();
        check.shutdown().await.unwrap();
        assert_eq!(check.read(&mut [0]).await.unwrap(), 0);
        let mut broken = TcpStream::connect(server.address).await.unwrap();
        broken.write_u8(22).await.and(broken.shutdown().await).unwrap();
        assert_eq!(server.errors.recv().await.unwrap().0, broken.local_addr().ok());
    });
}

/// Only Linux has more than one loopback address from the start.
#[cfg(target_os = "linux")]
#[test]
fn a_waiting_read_fails_when_its_connection_gives_way_to_another_address() {
    run(async {
        let mut server = Server::start(2, WhenFull::ShareByAddress).await;
        let (_near, mut oldest) = server.connect(2).await.unwrap();
        let (mut near, mut younger) = server.connect(2).await.unwrap();
        let reader = tokio::spawn(async move { oldest.read_u8().await });
        let _other = server.connect(3).await.unwrap();
        let error = Error::from(reader.await.unwrap().unwrap_err());
        assert!(matches!(error, Error::Shed(Shed::BusiestAddress { limit: 2, .. })), "{error}");
        near.write_u8(7).await.unwrap();
        assert_eq!(younger.read_u8().await.unwrap(), 7);
    });
}
