//! The attempts of a dial, over a blocking and an asynchronous transport, and what they teach.

use std::{
    cell::RefCell,
    io,
    pin::pin,
    task::{Context, Poll, Waker},
};

use embedded_io::{ErrorType, Read, Write};
use getrandom::SysRng;
use kemtls::{Connection, ServerConfig, pki::Usage};
use kemtls_micro::pdk::{AsyncClient, Client, Config, Error, embedded_io_async as nonblocking};

use crate::{
    client::Server,
    kit::{asking, device, issue, memory, pinning, serving},
};

/// Each dial reaches the next of some servers.
struct Line<'a> {
    servers: &'a [Server],
    dials: &'a RefCell<usize>,
}

impl<'a> Line<'a> {
    fn dial(&mut self) -> io::Result<()> {
        *self.dials.borrow_mut() += 1;
        Ok(())
    }

    fn server(&self) -> &'a Server {
        &self.servers[*self.dials.borrow() - 1]
    }
}

impl ErrorType for Line<'_> {
    type Error = io::Error;
}

impl Read for Line<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.server().read(buffer)
    }
}

impl Write for Line<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.server().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Lets the task be cancelled before each transfer.
async fn stall() {
    let mut is_ready = false;
    std::future::poll_fn(|_| match std::mem::replace(&mut is_ready, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

impl nonblocking::Read for Line<'_> {
    async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        stall().await;
        self.server().read(buffer)
    }
}

impl nonblocking::Write for Line<'_> {
    async fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        stall().await;
        self.server().write(bytes)
    }

    async fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Polls a future at most this many times, and then drops it.
fn poll<T>(times: usize, future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut cx) = (pin!(future), Context::from_waker(Waker::noop()));
    (0..times).find_map(|_| match future.as_mut().poll(&mut cx) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    })
}

/// Dials, and gives the number of attempts and whether the last named the certificate.
fn dial(
    config: &Config<'_>,
    servers: [&ServerConfig; 3],
) -> (usize, Result<bool, Error<io::Error>>) {
    let (servers, dials) = (servers.map(Server::of), RefCell::new(0));
    let (line, mut memory) =
        (Line { servers: &servers, dials: &dials }, memory(config.memory_size()));
    let outcome = Client::dial(config, &mut memory, line, SysRng, Line::dial).map(drop);
    let dials = *dials.borrow();
    let last = servers[dials - 1].connection.borrow();
    (dials, outcome.map(|()| last.negotiated().unwrap().kept_certificate))
}

#[test]
fn a_device_names_its_certificate_until_the_server_has_lost_it() {
    let (identity, (chain, key)) = (issue("ML-KEM-512", Usage::Server), device("ML-KEM-512"));
    let start = |keeps| asking(&identity).keep_certificates(keeps).build().unwrap();
    let (config, server) = (pinning(&identity).identity(&chain, &key).unwrap(), start(true));
    assert!(matches!(dial(&config, [&server; 3]), (1, Ok(false))));
    assert!(matches!(dial(&config, [&server; 3]), (1, Ok(true))));

    // A program that cannot dial again never names it.
    let restarted = Server::of(&start(true));
    Client::connect(&config, &restarted, SysRng).unwrap();
    assert!(restarted.connection.borrow().stats().bytes_received > 8000);

    for keeps in [true, false] {
        let restarted = start(keeps);
        assert!(matches!(dial(&config, [&restarted; 3]), (2, Ok(false))));
        assert!(matches!(dial(&config, [&restarted; 3]), (1, Ok(named)) if named == keeps));
    }
}

#[test]
fn the_spare_key_is_tried_and_remembered_across_a_reset() {
    let (old, (chain, key)) = (issue("ML-KEM-512", Usage::Server), device("ML-KEM-512"));
    for algorithm in ["ML-KEM-512", "MLKEM768-X25519"] {
        let new = issue(algorithm, Usage::Server);
        let boot = || {
            let config = pinning(&old).spare_key(new.public_key().spki()).unwrap();
            config.identity(&chain, &key).unwrap()
        };
        let (config, [before, after]) =
            (boot(), [&old, &new].map(|it| asking(it).build().unwrap()));
        assert!(matches!(dial(&config, [&before; 3]), (1, Ok(false))) && !config.uses_spare());
        assert!(matches!(dial(&config, [&after; 3]), (3, Ok(false))) && config.uses_spare());

        let reset = boot();
        reset.restore([0xFF; 8]);
        reset.restore(pinning(&issue(algorithm, Usage::Server)).remembered());
        assert_eq!(reset.remembered(), boot().remembered());
        reset.restore(config.remembered());
        assert!(matches!(dial(&reset, [&after; 3]), (1, Ok(true))));
        // The first key is not retired, so a rotation can be undone.
        assert!(matches!(dial(&reset, [&before; 3]), (3, Ok(false))) && !reset.uses_spare());
    }
}

#[test]
fn refusals_end_after_three_attempts_and_change_nothing_that_is_remembered() {
    let [ours, spare, stranger] = [(); 3].map(|()| issue("ML-KEM-512", Usage::Server));
    let (chain, key) = device("ML-KEM-512");
    let config = pinning(&ours).spare_key(spare.public_key().spki()).unwrap();
    let (config, server) = (config.identity(&chain, &key).unwrap(), asking(&ours).build().unwrap());
    dial(&config, [&server; 3]).1.unwrap();
    let before = config.remembered();

    let alerting = serving(&issue("ML-KEM-768", Usage::Server)).build().unwrap();
    let forgers = [&serving(&stranger).build().unwrap(), &alerting];
    for order in 0..8 {
        let (dials, outcome) = dial(&config, [0, 1, 2].map(|at| forgers[order >> at & 1]));
        // The error is that of the second attempt, which has the right key and the whole chain.
        assert_eq!(matches!(outcome, Err(Error::KeyDeclined)), order & 2 == 0, "{outcome:?}");
        assert_eq!((dials, outcome.is_err(), config.remembered()), (3, true, before));
    }
    assert!(matches!(dial(&config, [&server; 3]), (1, Ok(true))));
}

#[test]
fn the_agreed_protocol_is_told() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let config = pinning(&identity).alpn(&[b"coap", b"mqtt"]).unwrap();
    let agreed = |theirs: &[&str]| {
        let server = Server::of(&serving(&identity).alpn(theirs).build().unwrap());
        Client::connect(&config, &server, SysRng).map(|client| client.alpn().map(<[u8]>::to_vec))
    };
    assert_eq!(agreed(&["h2", "mqtt"]).unwrap().unwrap(), b"mqtt");
    assert_eq!(agreed(&[]).unwrap(), None);
    crate::assert_says(agreed(&["h2"]), "no application protocol");
    crate::assert_says(pinning(&identity).alpn(&[b""]), "each of 1 to 255 bytes");
}

#[test]
fn an_asynchronous_client_finds_the_spare_key_and_loses_no_byte_when_it_is_cancelled() {
    use nonblocking::{Read, Write};

    let [old, new] = [(); 2].map(|()| issue("ML-KEM-512", Usage::Server));
    let config = pinning(&old).spare_key(new.public_key().spki()).unwrap();
    let (server, mut memory) = (serving(&new).build().unwrap(), memory(config.memory_size()));
    let (servers, dials) = ([(); 3].map(|()| Server::of(&server)), RefCell::new(0));
    let line = || Line { servers: &servers, dials: &dials };
    let open = async |line: &mut Line<'_>| line.dial();
    assert!(poll(5, AsyncClient::dial(&config, &mut memory, line(), SysRng, open)).is_none());
    let dialled = poll(usize::MAX, AsyncClient::dial(&config, &mut memory, line(), SysRng, open));
    let mut client = dialled.unwrap().unwrap();
    assert_eq!((*dials.borrow(), config.uses_spare()), (3, true));

    let (data, mut patience) = (Vec::from_iter(0..=255u8).repeat(20), (1..5).cycle());
    let mut rest = &data[..];
    while !rest.is_empty() {
        rest =
            &rest[poll(patience.next().unwrap(), client.write(rest)).map_or(0, Result::unwrap)..];
    }
    while poll(patience.next().unwrap(), client.close()).map(Result::unwrap).is_none() {}
    assert_eq!(servers[2].read_all(), data);

    let reply = |server: &mut Connection| server.write(&data).and_then(|_| server.close());
    reply(&mut servers[2].connection.borrow_mut()).unwrap();
    let (mut received, mut buffer) = (Vec::<u8>::new(), [0; 300]);
    loop {
        match poll(patience.next().unwrap(), client.read(&mut buffer)).map(Result::unwrap) {
            Some(0) => break,
            len => received.extend(&buffer[..len.unwrap_or(0)]),
        }
    }
    assert_eq!(received, data);
}
