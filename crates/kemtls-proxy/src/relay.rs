//! Carries bytes both ways, and passes on the end of each direction.
//!
//! Data crosses in a buffer of the thread's. A connection owns memory only while a receiver is
//! slower than its sender.

use std::{
    cell::RefCell,
    future::poll_fn,
    io::{self, ErrorKind},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use kemtls::tokio::Stream;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf, join},
    task::yield_now,
    time::{Instant, Sleep, sleep_until},
};

use crate::net::Socket;

const CHUNK: usize = 256 * 1024;
/// How many chunks a direction moves before other connections get their turn.
const TURN: usize = 4;

thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; CHUNK]));

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    pub(crate) handshake: Duration,
    pub(crate) connect: Duration,
    pub(crate) idle: Option<Duration>,
    pub(crate) half_close: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Decrypted,
    Encrypted,
}

/// Why a relay ended before both directions had.
pub(crate) enum Fault {
    Secure(kemtls::Error),
    Plain(io::Error),
    Idle(Duration),
    HalfClosed(Duration),
}

/// Relays between `secure` and `plain`, or without that echoes. `count` is told of each write.
pub(crate) async fn relay(
    secure: &mut Stream<Socket>,
    plain: Option<&mut Socket>,
    timeouts: &Timeouts,
    count: impl FnMut(Way, usize),
) -> Result<(), Fault> {
    let mut relay = Relay {
        secure,
        plain,
        count,
        decrypting: Direction::default(),
        encrypting: Direction::default(),
        last_progress: Instant::now(),
        timer: None,
    };
    while !poll_fn(|cx| relay.poll(cx, timeouts)).await? {
        yield_now().await;
    }
    match (relay.decrypting.state, relay.encrypting.state) {
        (State::Broken(error), _) if relay.plain.is_some() => Err(Fault::Plain(error)),
        (State::Broken(error), _) | (_, State::Broken(error)) => Err(Fault::Secure(error.into())),
        _ => Ok(()),
    }
}

struct Relay<'a, F> {
    secure: &'a mut Stream<Socket>,
    plain: Option<&'a mut Socket>,
    count: F,
    decrypting: Direction,
    encrypting: Direction,
    last_progress: Instant,
    timer: Option<Pin<Box<Sleep>>>,
}

impl<F: FnMut(Way, usize)> Relay<'_, F> {
    /// `true` at the end, and `false` when the turn is used up.
    fn poll(&mut self, cx: &mut Context<'_>, timeouts: &Timeouts) -> Poll<Result<bool, Fault>> {
        let polled = SCRATCH.with_borrow_mut(|scratch| self.move_data(cx, scratch));
        let (mut progressed, is_echo) = (false, self.plain.is_none());
        for (way, direction) in
            [(Way::Decrypted, &mut self.decrypting), (Way::Encrypted, &mut self.encrypting)]
        {
            progressed |= std::mem::take(&mut direction.progressed);
            if let len @ 1.. = std::mem::take(&mut direction.written) {
                (self.count)(way, len);
                if is_echo {
                    (self.count)(Way::Encrypted, len);
                }
            }
        }
        if progressed {
            self.last_progress = Instant::now();
        }
        if polled? {
            Poll::Ready(Ok(false))
        } else if self.decrypting.has_ended() && (is_echo || self.encrypting.has_ended()) {
            Poll::Ready(Ok(true))
        } else {
            self.poll_timer(cx, timeouts).map(Err)
        }
    }

    /// Tells whether there may be more to move at once.
    fn move_data(&mut self, cx: &mut Context<'_>, scratch: &mut [u8]) -> Result<bool, Fault> {
        let secure = |error: io::Error| Fault::Secure(error.into());
        let Some(plain) = &mut self.plain else {
            let echoed = self.decrypting.turn(cx, self.secure, scratch);
            return echoed.map_err(|stop| stop.blame(secure, secure));
        };
        let decrypted =
            self.decrypting.turn(cx, &mut join(&mut *self.secure, &mut **plain), scratch);
        let decrypted = decrypted.map_err(|stop| stop.blame(secure, Fault::Plain))?;
        let encrypted =
            self.encrypting.turn(cx, &mut join(&mut **plain, &mut *self.secure), scratch);
        Ok(encrypted.map_err(|stop| stop.blame(Fault::Plain, secure))? || decrypted)
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>, timeouts: &Timeouts) -> Poll<Fault> {
        let is_open = |direction: &Direction| matches!(direction.state, State::Open);
        let is_whole = is_open(&self.decrypting) && is_open(&self.encrypting);
        let (limit, fault) = match timeouts.idle {
            Some(idle) if is_whole || idle < timeouts.half_close => (idle, Fault::Idle(idle)),
            None if is_whole => return Poll::Pending,
            _ => (timeouts.half_close, Fault::HalfClosed(timeouts.half_close)),
        };
        let deadline = self.last_progress + limit;
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        timer.as_mut().poll(cx).map(|()| fault)
    }
}

#[derive(Default)]
struct Direction {
    state: State,
    /// What was read, and from `backlog_start` on is not yet written.
    backlog: Vec<u8>,
    backlog_start: usize,
    needs_flush: bool,
    written: usize,
    progressed: bool,
}

#[derive(Default)]
enum State {
    #[default]
    Open,
    Closing,
    Closed,
    /// The receiver has left. What it sent before must still be delivered.
    Broken(io::Error),
}

enum Stop {
    Reading(io::Error),
    Writing(io::Error),
}

impl Stop {
    fn blame(self, reader: fn(io::Error) -> Fault, writer: fn(io::Error) -> Fault) -> Fault {
        match self {
            Self::Reading(error) => reader(error),
            Self::Writing(error) => writer(error),
        }
    }
}

impl Direction {
    fn has_ended(&self) -> bool {
        matches!(self.state, State::Closed | State::Broken(_))
    }

    /// Writes to `ends` what it reads from them. `true` means that it could have gone on.
    fn turn(
        &mut self,
        cx: &mut Context<'_>,
        ends: &mut (impl AsyncRead + AsyncWrite + Unpin),
        scratch: &mut [u8],
    ) -> Result<bool, Stop> {
        for _ in 0..TURN {
            match self.step(cx, ends, scratch) {
                Poll::Ready(Ok(())) => self.progressed = true,
                Poll::Ready(Err(Stop::Writing(error))) if has_left(&error) => {
                    (self.state, self.backlog) = (State::Broken(error), Vec::new());
                }
                Poll::Ready(Err(stop)) => return Err(stop),
                Poll::Pending => return Ok(false),
            }
        }
        Ok(true)
    }

    fn step(
        &mut self,
        cx: &mut Context<'_>,
        ends: &mut (impl AsyncRead + AsyncWrite + Unpin),
        scratch: &mut [u8],
    ) -> Poll<Result<(), Stop>> {
        match self.state {
            State::Open => {}
            State::Closing => {
                ready!(Pin::new(ends).poll_shutdown(cx)).map_err(Stop::Writing)?;
                self.state = State::Closed;
                return Poll::Ready(Ok(()));
            }
            State::Closed | State::Broken(_) => return Poll::Pending,
        }
        if !self.backlog.is_empty() {
            let backlog = std::mem::take(&mut self.backlog);
            let mut rest = backlog.get(self.backlog_start..).unwrap_or_default();
            if self.write(cx, ends, &mut rest)?.is_pending() {
                self.backlog_start = backlog.len() - rest.len();
                self.backlog = backlog;
                return Poll::Pending;
            }
        }
        if self.needs_flush {
            ready!(Pin::new(&mut *ends).poll_flush(cx)).map_err(Stop::Writing)?;
            self.needs_flush = false;
        }
        let mut chunk = ReadBuf::new(scratch);
        ready!(Pin::new(&mut *ends).poll_read(cx, &mut chunk)).map_err(Stop::Reading)?;
        let mut rest = chunk.filled();
        if rest.is_empty() {
            self.state = State::Closing;
        }
        self.progressed = true;
        let written = self.write(cx, ends, &mut rest);
        (self.backlog, self.backlog_start) = (rest.to_vec(), 0);
        written
    }

    fn write(
        &mut self,
        cx: &mut Context<'_>,
        to: &mut (impl AsyncWrite + Unpin),
        rest: &mut &[u8],
    ) -> Poll<Result<(), Stop>> {
        while !rest.is_empty() {
            let len = ready!(Pin::new(&mut *to).poll_write(cx, rest)).map_err(Stop::Writing)?;
            let unwritten = rest.get(len..).filter(|_| len > 0);
            *rest = unwritten.ok_or_else(|| Stop::Writing(ErrorKind::WriteZero.into()))?;
            self.written += len;
            (self.needs_flush, self.progressed) = (true, true);
        }
        Poll::Ready(Ok(()))
    }
}

fn has_left(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotConnected};
    matches!(error.kind(), BrokenPipe | ConnectionReset | NotConnected)
}
