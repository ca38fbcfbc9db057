//! Calls in random orders, over a transport that stalls, cuts its bytes anywhere and fails.
//!
//! One thread plays the stream's reader, its writer and the peer. A task that was told to wait runs
//! again only when it is woken, so a lost wake-up shows at once, with no clock.

use std::{
    cell::RefCell,
    collections::VecDeque,
    io::{self, BufRead, ErrorKind, IoSlice, Read, Write},
    pin::{Pin, pin},
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker, ready},
};

use fastrand::Rng;
use kemtls::{Alert, ClientConfig, Connection, Protocol, ServerConfig, blocking};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

use crate::kit::{Kind, PROTOCOLS, builders, name, pattern, run};

const SEEDS: u64 = 600;
/// Far more turns than any seed needs.
const MAX_TURNS: usize = 200_000;
/// In the first turns, a call that waits may be cancelled for another.
const TURNS_WITH_CANCELLING: usize = 60;
/// A peer refuses more than 32 with no data between them.
const KEY_UPDATES: usize = 6;

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Clean,
    /// The transport ends after so many more of the peer's bytes.
    Cut(usize),
    /// The peer sends a fatal alert in place of close_notify, and hangs up.
    Abort,
    /// The transport fails once, after so many more calls, and then works again.
    Glitch(usize),
}

/// The transport, and the peer at its other end.
struct Network {
    rng: Rng,
    fate: Fate,
    /// Whether the handshake is over, so that the fate applies.
    is_open: bool,
    is_gone: bool,
    capacity: usize,
    /// What a transport with a buffer of its own holds until it is flushed.
    held: Option<VecDeque<u8>>,
    to_peer: VecDeque<u8>,
    from_peer: VecDeque<u8>,
    /// Like a socket, it remembers one waker for reading and one for writing.
    wakers: [Option<Waker>; 2],
    peer: Connection,
    unsent: VecDeque<u8>,
    received: Vec<u8>,
    /// The peer says nothing until it has this much, or our close_notify.
    question_len: usize,
    has_ended: bool,
    key_updates: usize,
}

/// A size that is as often small as large.
fn size(rng: &mut Rng) -> usize {
    let bits = rng.u32(0..17);
    rng.usize(1 << bits..2 << bits)
}

impl Network {
    /// Lets the peer take a turn, and tells whether it could do anything.
    fn turn(&mut self) -> bool {
        let len = size(&mut self.rng).min(self.to_peer.len());
        let bytes: Vec<_> = self.to_peer.drain(..len).collect();
        if !(self.has_ended && self.fate == Fate::Abort) {
            self.peer.receive(&bytes).unwrap();
            let mut piece = [0; 4096];
            while let len @ 1.. = self.peer.read(&mut piece).unwrap() {
                self.received.extend_from_slice(&piece[..len]);
            }
        }
        let (has_spoken, has_sent) = (self.speak(), self.transmit());
        let [reader, writer] = &mut self.wakers;
        let woken = [reader.take_if(|_| has_sent), writer.take_if(|_| len > 0 || self.is_gone)];
        woken.into_iter().flatten().for_each(Waker::wake);
        len > 0 || has_spoken || has_sent
    }

    fn speak(&mut self) -> bool {
        let is_asked = self.received.len() >= self.question_len || self.peer.peer_closed();
        if !self.is_open || !self.peer.is_established() || !is_asked || self.has_ended {
            return false;
        }
        let len = size(&mut self.rng).min(self.unsent.len());
        if len > 0 {
            self.peer.write(&self.unsent.drain(..len).collect::<Vec<_>>()).unwrap();
            if self.key_updates > 0 && self.rng.u8(..4) == 0 {
                self.key_updates -= 1;
                self.peer.update_keys().unwrap();
            }
        } else if self.fate == Fate::Abort {
            self.peer.abort(Alert::ACCESS_DENIED);
        } else {
            self.peer.close().unwrap();
        }
        self.has_ended = len == 0;
        true
    }

    fn transmit(&mut self) -> bool {
        if self.is_gone {
            return false;
        }
        let mut len = size(&mut self.rng).min(self.peer.outgoing().len());
        if let (Fate::Cut(left), true) = (&mut self.fate, self.is_open) {
            len = len.min(*left);
            *left -= len;
            self.is_gone = *left == 0;
        }
        self.from_peer.extend(&self.peer.outgoing()[..len]);
        self.peer.sent(len);
        self.is_gone |=
            self.fate == Fate::Abort && self.has_ended && self.peer.outgoing().is_empty();
        len > 0 || self.is_gone
    }

    fn mishap(&mut self) -> io::Result<()> {
        if let (Fate::Glitch(calls), true) = (&mut self.fate, self.is_open) {
            *calls = calls.wrapping_sub(1);
            if *calls == usize::MAX {
                return Err(ErrorKind::OutOfMemory.into());
            }
        }
        if self.rng.u8(..16) == 0 { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    fn read(&mut self, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.mishap()?;
        if !self.from_peer.is_empty() {
            let len = size(&mut self.rng).min(buffer.len());
            Poll::Ready(self.from_peer.read(&mut buffer[..len]))
        } else if !self.is_gone {
            Poll::Pending
        } else {
            Poll::Ready(if self.rng.bool() {
                Ok(0)
            } else {
                Err(ErrorKind::ConnectionReset.into())
            })
        }
    }

    fn write(&mut self, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.mishap()?;
        if self.is_gone {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        if self.held.as_ref().is_some_and(|held| held.len() == self.capacity) {
            ready!(self.flush())?;
        }
        let queue = self.held.as_mut().unwrap_or(&mut self.to_peer);
        let len = size(&mut self.rng).min(bytes.len()).min(self.capacity - queue.len());
        queue.extend(&bytes[..len]);
        if len == 0 { Poll::Pending } else { Poll::Ready(Ok(len)) }
    }

    fn flush(&mut self) -> Poll<io::Result<()>> {
        self.mishap()?;
        let Some(held) = self.held.as_mut().filter(|held| !held.is_empty()) else {
            return Poll::Ready(Ok(()));
        };
        if self.is_gone {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        self.to_peer.extend(held.drain(..held.len().min(self.capacity - self.to_peer.len())));
        if held.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

#[derive(Clone)]
struct Pipe(Rc<RefCell<Network>>);

impl Pipe {
    /// Blocks while the peer takes its turns. After the handshake it may give up first, as a
    /// socket with a timeout does.
    fn block<R>(&self, mut call: impl FnMut(&mut Network) -> Poll<io::Result<R>>) -> io::Result<R> {
        let network = &mut *self.0.borrow_mut();
        loop {
            if let Poll::Ready(result) = call(network) {
                return result;
            }
            if network.is_open && network.rng.bool() || !network.turn() {
                return Err(ErrorKind::WouldBlock.into());
            }
        }
    }

    fn poll<R>(
        &self,
        cx: &Context<'_>,
        direction: usize,
        call: impl FnOnce(&mut Network) -> Poll<R>,
    ) -> Poll<R> {
        let network = &mut *self.0.borrow_mut();
        let polled = call(network);
        if polled.is_pending() {
            network.wakers[direction] = Some(cx.waker().clone());
        }
        polled
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.block(|network| network.read(buffer))
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.block(|network| network.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.block(Network::flush)
    }
}

impl blocking::Transport for Pipe {}

impl AsyncRead for Pipe {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = self.poll(cx, 0, |network| network.read(buffer.initialize_unfilled()));
        read.map_ok(|len| buffer.advance(len))
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll(cx, 1, |network| network.write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(cx, 1, Network::flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

enum Call<'a> {
    Read(&'a mut [u8]),
    /// Takes no more than fits, through `BufRead`.
    Borrow(&'a mut [u8]),
    AwaitFinished,
    Write(&'a [u8]),
    WriteVectored(&'a [IoSlice<'a>]),
    Flush,
    UpdateKeys,
    Close,
}

enum Stream {
    Blocking(blocking::Stream<Pipe>),
    Tokio(kemtls::tokio::Stream<Pipe>),
}

impl Stream {
    /// Makes one attempt, which gives the number of bytes moved.
    fn poll(&mut self, call: Call<'_>, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        match self {
            Self::Tokio(stream) => poll_tokio(Pin::new(stream), call, cx),
            Self::Blocking(stream) => match call_blocking(stream, call) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    cx.waker().wake_by_ref();
                    Poll::Pending
                }
                result => Poll::Ready(result),
            },
        }
    }
}

fn call_blocking(stream: &mut blocking::Stream<Pipe>, call: Call<'_>) -> io::Result<usize> {
    match call {
        Call::Read(buffer) => stream.read(buffer),
        Call::Borrow(buffer) => stream.fill_buf()?.read(buffer).inspect(|&len| stream.consume(len)),
        Call::AwaitFinished => Ok(stream.wait_until_established().map(|()| 0)?),
        Call::Write(data) => stream.write(data),
        Call::WriteVectored(slices) => stream.write_vectored(slices),
        Call::Flush => stream.flush().map(|()| 0),
        Call::UpdateKeys => Ok(stream.update_keys().map(|()| 0)?),
        Call::Close => stream.close().map(|()| 0),
    }
}

fn poll_tokio(
    mut stream: Pin<&mut kemtls::tokio::Stream<Pipe>>,
    call: Call<'_>,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    match call {
        Call::Read(buffer) => {
            let mut buffer = ReadBuf::new(buffer);
            stream.poll_read(cx, &mut buffer).map_ok(|()| buffer.filled().len())
        }
        Call::Borrow(buffer) => {
            let mut lent = ready!(stream.as_mut().poll_fill_buf(cx))?;
            Poll::Ready(lent.read(buffer).inspect(|&len| stream.consume(len)))
        }
        Call::AwaitFinished => stream.poll_established(cx).map_ok(|()| 0).map_err(Into::into),
        Call::Write(data) => stream.poll_write(cx, data),
        Call::WriteVectored(slices) => stream.poll_write_vectored(cx, slices),
        Call::Flush => stream.poll_flush(cx).map_ok(|()| 0),
        Call::UpdateKeys => pin!(stream.update_keys()).poll(cx).map_ok(|()| 0).map_err(Into::into),
        Call::Close => stream.poll_shutdown(cx).map_ok(|()| 0),
    }
}

/// Whether a task may run.
struct Runnable(AtomicBool);

impl Wake for Runnable {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Runnable {
    fn new() -> Arc<Self> {
        Arc::new(Self(true.into()))
    }

    fn is_woken(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn run<R>(self: &Arc<Self>, call: impl FnOnce(&mut Context<'_>) -> Poll<R>) -> Option<R> {
        self.0.store(false, Ordering::Relaxed);
        let Poll::Ready(result) = call(&mut Context::from_waker(&self.clone().into())) else {
            return None;
        };
        self.0.store(true, Ordering::Relaxed);
        Some(result)
    }
}

/// What one direction has moved, and how it ended.
struct Half {
    task: Arc<Runnable>,
    len: usize,
    failures: usize,
    is_clean: bool,
}

impl Half {
    /// A program may well try again after an error, and that must do no harm.
    const RETRIES: usize = 3;

    fn new() -> Self {
        Self { task: Runnable::new(), len: 0, failures: 0, is_clean: false }
    }

    fn read(&mut self, stream: &mut Stream, expected: &[u8], rng: &mut Rng) {
        let mut buffer = vec![0; size(rng)];
        let (call, is_for_data) = match rng.u8(..10) {
            0 => (Call::AwaitFinished, false),
            1 => (Call::Read(&mut []), false),
            2..6 => (Call::Borrow(&mut buffer), true),
            _ => (Call::Read(&mut buffer), true),
        };
        match self.task.run(|cx| stream.poll(call, cx)) {
            Some(Ok(0)) => self.is_clean = is_for_data,
            Some(Ok(len)) => {
                assert!(expected[self.len..].starts_with(&buffer[..len]), "we read wrong data");
                self.len += len;
            }
            Some(Err(_)) => self.failures += 1,
            None => {}
        }
    }

    fn write(&mut self, stream: &mut Stream, data: &[u8], key_updates: &mut usize, rng: &mut Rng) {
        let mut rest = &data[self.len..];
        let is_closing = rest.is_empty() || self.failures >= Self::RETRIES;
        let mut piece = |rng: &mut Rng| rest.split_off(..(size(rng) - 1).min(rest.len())).unwrap();
        let slices: Vec<_> = (0..rng.usize(1..6)).map(|_| IoSlice::new(piece(rng))).collect();
        let call = match rng.u8(..10) {
            _ if is_closing => Call::Close,
            0 => Call::Flush,
            1 if *key_updates > 0 => {
                *key_updates -= 1;
                Call::UpdateKeys
            }
            2..6 => Call::WriteVectored(&slices),
            _ => Call::Write(&slices[0]),
        };
        match self.task.run(|cx| stream.poll(call, cx)) {
            Some(Ok(len)) => (self.len, self.is_clean) = (self.len + len, is_closing),
            Some(Err(_)) => self.failures += 1,
            None => {}
        }
    }

    fn is_over(&self) -> bool {
        self.is_clean || self.failures >= 2 * Self::RETRIES
    }
}

fn open(kind: Kind, is_client: bool, configs: &(ClientConfig, ServerConfig), pipe: Pipe) -> Stream {
    use kemtls::tokio::Stream as Tokio;
    let ((client, server), network) = (configs, pipe.0.clone());
    let stream = match kind {
        Kind::Blocking if is_client => blocking::Stream::client(client, &name(), pipe),
        Kind::Blocking => blocking::Stream::accept(server, pipe),
        Kind::Tokio => {
            let task = Runnable::new();
            let mut handshake = pin!(async {
                match is_client {
                    true => Tokio::client(client, &name(), pipe).await,
                    false => Tokio::accept(server, pipe).await,
                }
            });
            loop {
                if let Some(stream) = task.run(|cx| handshake.as_mut().poll(cx)) {
                    return Stream::Tokio(stream.unwrap());
                }
                while !task.is_woken() {
                    assert!(network.borrow_mut().turn(), "the handshake hangs");
                }
            }
        }
    };
    Stream::Blocking(stream.unwrap())
}

/// Plays one seed, and gives its fate and whether any call failed.
fn play(kind: Kind, seed: u64, flows: &[(ClientConfig, ServerConfig)]) -> (Fate, bool) {
    let mut rng = Rng::with_seed(seed);
    let (configs, is_client) = (rng.choice(flows).unwrap(), rng.u8(..3) > 0);
    let (ours, theirs) = (pattern(size(&mut rng), 1), pattern(size(&mut rng), 2));
    let fates = [
        Fate::Clean,
        Fate::Cut(rng.usize(..=theirs.len())),
        Fate::Abort,
        Fate::Glitch(rng.usize(..30)),
    ];
    let fate = rng.choice(fates).unwrap();
    // We then neither flush nor close before the answer has come.
    let is_question = rng.bool();
    let network = Rc::new(RefCell::new(Network {
        rng: rng.fork(),
        fate,
        is_open: false,
        is_gone: false,
        capacity: 200 + size(&mut rng),
        held: rng.bool().then(VecDeque::new),
        to_peer: VecDeque::new(),
        from_peer: VecDeque::new(),
        wakers: [None, None],
        peer: match is_client {
            true => Connection::server(&configs.1),
            false => Connection::client(&configs.0, &name()).unwrap(),
        },
        unsent: theirs.clone().into(),
        received: Vec::new(),
        question_len: if is_question { ours.len() } else { 0 },
        has_ended: false,
        key_updates: KEY_UPDATES,
    }));
    println!("{kind:?}, seed {seed}, {fate:?}");
    let mut stream = open(kind, is_client, configs, Pipe(network.clone()));
    network.borrow_mut().is_open = true;

    let (mut reader, mut writer, mut key_updates) = (Half::new(), Half::new(), KEY_UPDATES);
    for turn in 0.. {
        if reader.is_over() && writer.is_over() {
            break;
        }
        let awaits_answer = is_question
            && writer.len == ours.len()
            && !reader.is_over()
            && reader.failures + writer.failures == 0;
        let may_run =
            |half: &Half| !half.is_over() && (half.task.is_woken() || turn < TURNS_WITH_CANCELLING);
        let (may_read, may_write) = (may_run(&reader), may_run(&writer) && !awaits_answer);
        match rng.u8(..3) {
            0 if may_read => reader.read(&mut stream, &theirs, &mut rng),
            1 if may_write => writer.write(&mut stream, &ours, &mut key_updates, &mut rng),
            _ => assert!(network.borrow_mut().turn() || may_read || may_write, "all wait for ever"),
        }
        assert!(turn < MAX_TURNS, "the calls make no progress");
    }

    let network = &mut *network.borrow_mut();
    while network.turn() {}
    assert!(ours.starts_with(&network.received), "the peer read wrong data");
    let is_whole = matches!(fate, Fate::Clean | Fate::Glitch(_));
    assert_eq!(reader.is_clean, is_whole, "only close_notify is a clean end");
    if is_whole || fate == Fate::Abort {
        assert_eq!(reader.len, theirs.len(), "data that had come was lost");
    }
    if is_whole {
        assert!(writer.is_clean && network.peer.peer_closed());
        assert!(network.received.len() >= writer.len, "data that a write took was lost");
    }
    let has_failed = reader.failures + writer.failures > 0;
    assert!(has_failed || writer.len == ours.len());
    (fate, has_failed)
}

fn play_all(kind: Kind) {
    let mut flows = Vec::from(PROTOCOLS.map(builders));
    let (client, server) = builders(Protocol::Kemtls);
    flows.push((client.send_before_server_finished(true), server));
    let flows: Vec<_> = flows
        .into_iter()
        .map(|(client, server)| {
            (client.resumption(false).build().unwrap(), server.build().unwrap())
        })
        .collect();
    // A tokio stream's timers need a runtime.
    let outcomes: Vec<_> = run(async { (0..SEEDS).map(|seed| play(kind, seed, &flows)).collect() });
    assert!(!outcomes.contains(&(Fate::Clean, true)), "a call failed with no cause");
    assert!(outcomes.iter().any(|outcome| matches!(outcome, (Fate::Glitch(_), true))));
}

#[test]
fn no_order_of_calls_and_failures_makes_a_blocking_stream_lose_data_hang_or_hide_a_cut() {
    play_all(Kind::Blocking);
}

#[test]
fn no_order_of_calls_and_failures_makes_a_tokio_stream_lose_data_hang_or_hide_a_cut() {
    play_all(Kind::Tokio);
}
