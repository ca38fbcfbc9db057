//! One measured connection: a handshake, a request, and its answer.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    os::fd::AsFd,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use kemtls::{
    ClientConfig, Negotiated, ServerName,
    blocking::{Stream, Transport},
};
use kemtls_traits::Algorithms;
use rustix::{event::PollFlags, io::Errno};

use super::{
    flights::Side,
    path::{Path, Route},
    slowdown::Slowdown,
};
use crate::{
    clock,
    failure::without_panic,
    link::sys::{self, TcpInfo},
    server::{
        Registry, TIMING_PATH, control,
        other::{Other, Stack},
    },
    setup::{Description, Setup},
};

/// A set-up that the server at the end of a path has prepared, and its client.
pub(crate) struct Client {
    pub(crate) setup: Setup,
    pub(crate) path: Path,
    pub(crate) credentials: control::Credentials,
    pub(crate) config: ClientConfig,
    pub(crate) server_name: ServerName,
    /// The server, if it is another stack.
    pub(crate) other: Option<Other>,
}

/// The first three times count from the moment that the ClientHello is handed to TCP.
pub(crate) struct Sample {
    pub(super) to_send: Duration,
    pub(super) to_authenticated: Duration,
    pub(super) to_first_byte: Duration,
    /// Making the ClientHello, while TCP connects.
    pub(super) hello: Duration,
    pub(super) client_cpu: Duration,
    pub(super) server_cpu: Duration,
    pub(super) flights: Vec<(Side, usize)>,
    /// Of the client, then of the server.
    pub(super) initial_windows: [u32; 2],
    /// The client's, at the end.
    pub(super) tcp: TcpInfo,
}

impl Client {
    /// Has the server make keys, and fills the client's cache.
    pub(crate) fn prepare(path: &Path, setup: &Setup, table: &Algorithms) -> Result<Self> {
        let credentials = control::prepare(path.control()?, setup)?;
        let client = Self::new(path.clone(), setup, credentials, table)?;
        client.fill_cache().with_context(|| setup.describe().title())?;
        Ok(client)
    }

    /// Starts another stack's server with the set-up's keys, and tries it once.
    pub(crate) fn of_other(
        path: &Path,
        stack: &Stack,
        setup: &Setup,
        registry: &Registry,
    ) -> Result<Self> {
        let (path, other, credentials) = path.served_by(stack, setup, registry)?;
        let client =
            Self { other: Some(other), ..Self::new(path, setup, credentials, registry.table())? };
        match (client.measure(Route::Direct), &client.other) {
            (Err(cause), Some(other)) => Err(other.blame(cause)),
            _ => Ok(client),
        }
    }

    fn new(
        path: Path,
        setup: &Setup,
        credentials: control::Credentials,
        table: &Algorithms,
    ) -> Result<Self> {
        let (config, server_name) = credentials.client(setup, table, path.timeout)?;
        Ok(Self { setup: setup.clone(), path, credentials, config, server_name, other: None })
    }

    pub(crate) fn describe(&self) -> Description {
        self.other.iter().fold(self.setup.describe(), |setup, other| setup.on(&other.name))
    }

    /// A failed handshake empties the cache, so this must be called again after one.
    pub(super) fn fill_cache(&self) -> Result<()> {
        if self.setup.cached { self.connect(Route::Direct).map(drop) } else { Ok(()) }
    }

    /// Fails unless the handshake was the set-up's.
    pub(crate) fn measure(&self, route: Route) -> Result<Sample> {
        let (sample, agreed) = self.connect(route)?;
        self.setup.expectation().check(&agreed).map(|()| sample)
    }

    fn connect(&self, route: Route) -> Result<(Sample, Negotiated)> {
        without_panic(|| self.exchange(route))
    }

    fn exchange(&self, route: Route) -> Result<(Sample, Negotiated)> {
        let page = if self.other.is_some() { "/" } else { TIMING_PATH };
        let request = format!("GET {page} HTTP/1.1\r\nHost: {}\r\n\r\n", self.server_name);
        let other = self.other.as_ref().map(|other| (&other.process, other.process.cpu()));
        let recorder = RecordingSocket::dial(&self.path, route)?;
        let cpu_before = clock::thread_cpu();
        let mut stream = if self.setup.savings.kept_certificate {
            Stream::connect_with(&self.config, &self.server_name, dial_once(recorder))?
        } else {
            Stream::client(&self.config, &self.server_name, recorder)?
        };
        let may_send = stream.transport().slowdown.now();
        let was_established = stream.connection().is_established();
        stream.write_all(request.as_bytes())?;
        stream.wait_until_established()?;
        let authenticated =
            if was_established { may_send } else { stream.transport().slowdown.now() };
        let client_cpu = clock::thread_cpu().saturating_sub(cpu_before);
        let mut answer = vec![0];
        stream.read_exact(&mut answer).context("no answer came")?;
        let first_byte = stream.transport().slowdown.now();

        let opened = stream.transport().opened.context("nothing was sent")?;
        let (server_cpu, server_window) = match other {
            // Both ends of a link have the same initial window.
            Some((process, before)) => (process.cpu().saturating_sub(before), opened.window),
            None => read_timing(&mut stream, answer)?,
        };
        let (recorder, stats) = (stream.transport(), stream.connection().stats());
        let sample = Sample {
            to_send: may_send - opened.at,
            to_authenticated: authenticated - opened.at,
            to_first_byte: first_byte - opened.at,
            hello: opened.hello,
            client_cpu,
            server_cpu,
            flights: recorder.flights([stats.bytes_sent, stats.bytes_received]),
            initial_windows: [opened.window, server_window],
            tcp: sys::tcp_info(&recorder.socket)?,
        };
        Ok((sample, stream.negotiated().clone()))
    }
}

/// Only a client that could dial again names its certificate. Here a second dial is a failure, since
/// its figures would be those of another handshake.
pub(crate) fn dial_once<T>(socket: T) -> impl FnMut() -> io::Result<T> {
    let mut unused = Some(socket);
    move || {
        unused
            .take()
            .ok_or_else(|| io::Error::other("the handshake with a kept certificate failed"))
    }
}

pub(crate) fn read_timing(stream: &mut impl Read, mut answer: Vec<u8>) -> Result<(Duration, u32)> {
    const STRANGE: &str = "the answer is not a lab server's";
    loop {
        let text = String::from_utf8_lossy(&answer);
        let body = text.split_once("\r\n\r\n").and_then(|(_, body)| body.strip_suffix('\n'));
        if let Some((cpu, window)) = body.and_then(|body| body.split_once(' ')) {
            let (cpu, window) = cpu.parse().ok().zip(window.parse().ok()).context(STRANGE)?;
            return Ok((Duration::from_nanos(cpu), window));
        }
        let mut more = [0; 256];
        let len = stream.read(&mut more)?;
        ensure!(len > 0 && answer.len() < 4096, STRANGE);
        answer.extend(more.iter().take(len));
    }
}

/// A socket that records how many bytes pass each way. It connects while the ClientHello is made,
/// as a browser does.
struct RecordingSocket {
    socket: TcpStream,
    timeout: Duration,
    dialled: Instant,
    opened: Option<Opened>,
    passed: Vec<(Side, usize)>,
    slowdown: Slowdown,
}

#[derive(Clone, Copy)]
struct Opened {
    at: Instant,
    hello: Duration,
    window: u32,
}

impl RecordingSocket {
    fn dial(path: &Path, route: Route) -> Result<Self> {
        let (socket, timeout) = (path.socket(route)?, path.timeout);
        // A reset leaves no packets on the link for the next connection to wait behind.
        socket.set_linger(Some(Duration::ZERO))?;
        socket.set_nonblocking(true)?;
        match socket.connect(&path.address.into()) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INPROGRESS) => {}
            outcome => outcome?,
        }
        socket.set_nonblocking(false)?;
        let slowdown = Slowdown::new(path.client_slowdown.filter(|_| route == Route::Measured));
        let dialled = Instant::now();
        Ok(Self {
            socket: socket.into(),
            timeout,
            dialled,
            opened: None,
            passed: Vec::new(),
            slowdown,
        })
    }

    fn open(&mut self) -> io::Result<()> {
        if self.opened.is_some() {
            return Ok(());
        }
        let hello = self.dialled.elapsed();
        while sys::wait([self.socket.as_fd()], PollFlags::OUT, self.timeout)? == [false] {
            if self.dialled.elapsed() >= self.timeout {
                return Err(io::Error::other("TCP did not connect in time (set by --timeout)"));
            }
        }
        self.socket.take_error()?.map_or(Ok(()), Err)?;
        let window = sys::tcp_info(&self.socket)?.window;
        self.opened = Some(Opened { at: Instant::now(), hello, window });
        Ok(())
    }

    /// Makes a system call, once a slow client would have come to it.
    fn pass(
        &mut self,
        from: Side,
        call: impl FnOnce(&mut Self) -> io::Result<usize>,
    ) -> io::Result<usize> {
        self.slowdown.now();
        let outcome = call(self);
        self.slowdown.resume();
        outcome.inspect(|len| self.passed.push((from, *len)))
    }

    /// What passed, up to each side's bytes of handshake: the rest is the request and the answer.
    fn flights(&self, [mut sent, mut received]: [usize; 2]) -> Vec<(Side, usize)> {
        let mut flights: Vec<(Side, usize)> = Vec::new();
        for &(from, len) in &self.passed {
            let left = if from == Side::Client { &mut sent } else { &mut received };
            let len = len.min(*left);
            *left -= len;
            match flights.last_mut() {
                Some((side, bytes)) if *side == from => *bytes += len,
                _ => flights.extend((len > 0).then_some((from, len))),
            }
        }
        flights
    }
}

impl Read for RecordingSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.pass(Side::Server, |this| this.socket.read(buffer))
    }
}

impl Write for RecordingSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_within(bytes, self.timeout)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush()
    }
}

impl Transport for RecordingSocket {
    fn read_within(&mut self, buffer: &mut [u8], limit: Duration) -> io::Result<usize> {
        self.pass(Side::Server, |this| this.socket.read_within(buffer, limit))
    }

    fn write_within(&mut self, bytes: &[u8], limit: Duration) -> io::Result<usize> {
        self.pass(Side::Client, |this| {
            this.open().and_then(|()| this.socket.write_within(bytes, limit))
        })
    }
}
