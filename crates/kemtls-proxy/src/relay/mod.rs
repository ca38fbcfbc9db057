//! Carries bytes both ways, and passes on the end of each direction.

mod direction;

use std::{
    cell::RefCell,
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use kemtls::tokio::Stream;
use tokio::{
    io::join,
    task::yield_now,
    time::{Instant, Sleep, sleep_until},
};

use crate::net::{MAX_DISCARDED, Socket};
use direction::{Direction, State};

const CHUNK: usize = 256 * 1024;
/// The bounds on the time between two looks at a connection that is blocked or half closed.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// How long the data of a side that has failed waits for a receiver that takes none of it.
pub(crate) const ORPHAN_TIMEOUT: Duration = Duration::from_secs(600);
/// A half-closed connection that ends sooner than this is left to do so by itself.
const PROBE_AFTER: Duration = Duration::from_secs(5);
/// A peer for which data is waiting gets this many times the idle limit. Its system makes room in
/// steps of up to half a megabyte, however steadily its program reads.
pub(crate) const READER_ALLOWANCE: u32 = 3;

// Data crosses in this buffer. A connection owns memory only while a receiver is slower than its
// sender.
thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; CHUNK]));

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    pub(crate) handshake: Duration,
    pub(crate) connect: Duration,
    pub(crate) idle: Option<Duration>,
    pub(crate) half_close: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Decrypted,
    Encrypted,
}

/// Why a relay did not end cleanly in both directions.
pub(crate) enum Fault {
    Secure(kemtls::Error),
    Plain(io::Error),
    /// One side had ended its direction, and then went away without waiting for the other's end.
    Forsaken,
    Idle(Duration),
    HalfClosed(Duration),
}

pub(crate) struct Ending {
    pub(crate) fault: Option<Fault>,
    /// Whether some data of the secure side, and of the plain one, was read and never written.
    pub(crate) has_dropped_data: [bool; 2],
}

impl Timeouts {
    /// How long a connection may stand still, and the fault that it is to pass that.
    pub(crate) fn stillness(&self, is_half_closed: bool) -> Option<(Duration, Fault)> {
        let idle = self.idle.map(|limit| (limit, Fault::Idle(limit)));
        let half_close = self.half_close.map(|limit| (limit, Fault::HalfClosed(limit)));
        half_close
            .filter(|_| is_half_closed)
            .into_iter()
            .chain(idle)
            .min_by_key(|(limit, _)| *limit)
    }
}

/// Relays between `secure` and `plain`, or without that echoes. `count` is told of each write.
///
/// When one side fails, all that it sent before has been written to the other by the time that
/// this returns. The system may still hold some of that.
pub(crate) async fn relay(
    secure: &mut Stream<Socket>,
    plain: Option<&mut Socket>,
    timeouts: &Timeouts,
    count: impl FnMut(Way, usize),
) -> Ending {
    if timeouts.stillness(true).is_some() {
        plain.as_deref().into_iter().chain([secure.transport()]).for_each(Socket::queue_little);
    }
    let mut relay = Relay {
        secure,
        plain,
        count,
        decrypting: Direction::default(),
        encrypting: Direction::default(),
        last_progress: Instant::now(),
        discarded: 0,
        taken: [0; 2],
        timer: None,
    };
    let timeout = loop {
        match poll_fn(|cx| relay.poll(cx, timeouts)).await {
            Step::Yield => yield_now().await,
            Step::End => break None,
            Step::TimeOut(fault) => break Some(fault),
        }
    };
    let Relay { decrypting, encrypting, plain, .. } = relay;
    let has_dropped_data = [&decrypting, &encrypting].map(Direction::has_dropped_data);
    let fault = match (decrypting.state, encrypting.state) {
        (State::Cut(error), _) => Some(Fault::Secure(error.into())),
        (_, State::Cut(error)) => Some(Fault::Plain(error)),
        (State::Broken(error), _) if plain.is_some() => Some(Fault::Plain(error)),
        (State::Broken(error), _) | (_, State::Broken(error)) => Some(Fault::Secure(error.into())),
        (State::Forsaken, _) | (_, State::Forsaken) => Some(Fault::Forsaken),
        _ => None,
    };
    Ending { fault: timeout.or(fault), has_dropped_data }
}

struct Relay<'a, F> {
    secure: &'a mut Stream<Socket>,
    plain: Option<&'a mut Socket>,
    count: F,
    decrypting: Direction,
    encrypting: Direction,
    last_progress: Instant,
    /// How much had been discarded by then.
    discarded: u64,
    /// Each socket's [`Socket::progress`] at the last look.
    taken: [u64; 2],
    timer: Option<Pin<Box<Sleep>>>,
}

enum Step {
    /// There is more to do, after other connections have had their turn.
    Yield,
    End,
    TimeOut(Fault),
}

impl<F: FnMut(Way, usize)> Relay<'_, F> {
    fn poll(&mut self, cx: &mut Context<'_>, timeouts: &Timeouts) -> Poll<Step> {
        let has_more = SCRATCH.with_borrow_mut(|scratch| self.move_data(cx, scratch));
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
            self.note_progress();
        }
        // A side that is cut has nothing more to give, and can take nothing more.
        let is_cut = self.directions().any(|it| matches!(it.state, State::Cut(_)));
        let has_ended = self.decrypting.has_ended() && (is_echo || self.encrypting.has_ended());
        if is_cut || has_ended || self.is_hopeless() {
            Poll::Ready(Step::End)
        } else if has_more {
            Poll::Ready(Step::Yield)
        } else {
            self.poll_timer(cx, timeouts)
        }
    }

    fn note_progress(&mut self) {
        self.last_progress = Instant::now();
        self.discarded = self.directions().map(|it| it.discarded).sum();
    }

    /// Whether one side has failed, and the other is not going to take what is left of its data.
    fn is_hopeless(&self) -> bool {
        let discarded = self.directions().map(|it| it.discarded).sum::<u64>() - self.discarded;
        self.directions().any(|it| matches!(it.state, State::Broken(_)))
            && (discarded > MAX_DISCARDED || self.last_progress.elapsed() > ORPHAN_TIMEOUT)
    }

    fn directions(&self) -> impl Iterator<Item = &Direction> {
        [&self.decrypting, &self.encrypting].into_iter()
    }

    /// Tells whether there may be more to move at once.
    fn move_data(&mut self, cx: &mut Context<'_>, scratch: &mut [u8]) -> bool {
        let Some(plain) = &mut self.plain else {
            return self.decrypting.turn(cx, self.secure, scratch);
        };
        let decrypting = &mut join(&mut *self.secure, &mut **plain);
        let has_more = self.decrypting.turn(cx, decrypting, scratch);
        // The last data, close_notify and the FIN then take one packet instead of three. Before the
        // peer's Finished has come, closing would wait for that.
        let is_ending = self.secure.connection().is_established() && plain.has_hung_up(cx);
        self.secure.transport().expect_end(is_ending);
        let encrypting = &mut join(&mut **plain, &mut *self.secure);
        let has_more = has_more | self.encrypting.turn(cx, encrypting, scratch);
        self.secure.transport().expect_end(false);
        has_more
    }

    /// No event tells that a send queue is draining, or that a peer which had ended its direction
    /// has died. So the sockets are looked at from time to time, while either could matter.
    fn poll_timer(&mut self, cx: &mut Context<'_>, timeouts: &Timeouts) -> Poll<Step> {
        let is_half_closed = self.directions().any(|it| !matches!(it.state, State::Open));
        let is_watched = is_half_closed || self.directions().any(Direction::is_blocked);
        let (now, stillness) = (Instant::now(), timeouts.stillness(is_half_closed));
        let pause = ((now - self.last_progress) / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let pauses = [is_watched.then_some(pause), stillness.as_ref().map(|(limit, _)| *limit / 8)];
        let Some(next) = pauses.into_iter().flatten().min().map(|pause| now + pause) else {
            self.timer = None;
            return Poll::Pending;
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(next)));
        if timer.deadline() > next {
            timer.as_mut().reset(next);
        }
        ready!(timer.as_mut().poll(cx));
        self.timer = None;
        self.look_at_sockets();
        Poll::Ready(match stillness {
            Some((limit, fault)) if self.has_stood_still(limit) => Step::TimeOut(fault),
            _ => Step::Yield,
        })
    }

    fn has_stood_still(&self, limit: Duration) -> bool {
        let still = self.last_progress.elapsed();
        let mut sockets = self.plain.as_deref().into_iter().chain([self.secure.transport()]);
        let mut awaits_reader = || {
            self.directions().any(Direction::is_blocked) || sockets.any(|it| it.undelivered() > 0)
        };
        still >= limit && (still >= limit * READER_ALLOWANCE || !awaits_reader())
    }

    fn look_at_sockets(&mut self) {
        let secure = self.secure.transport();
        let plain = self.plain.as_deref().unwrap_or(secure);
        let taken = [secure, plain].map(Socket::progress);
        let has_moved = std::mem::replace(&mut self.taken, taken) != taken;
        let is_quiet = !has_moved && self.last_progress.elapsed() >= PROBE_AFTER;
        let Self { decrypting, encrypting, .. } = self;
        let has_ended = [encrypting.has_ended(), decrypting.has_ended()];
        let directions = [(decrypting, plain), (encrypting, secure)];
        for ((direction, receiver), is_unread) in directions.into_iter().zip(has_ended) {
            if direction.is_blocked() {
                receiver.retry_write();
            } else if is_quiet && is_unread && !direction.has_ended() && receiver.is_dead() {
                direction.state = State::Forsaken;
            }
        }
        if has_moved {
            self.note_progress();
        }
    }
}
