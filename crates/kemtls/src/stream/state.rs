//! The states of a [`Driver`](super::driver::Driver): one each for the handshake's deadline, the
//! write side, the bytes that are not sent yet, and the read side.

use std::{
    io::ErrorKind,
    time::{Duration, Instant},
};

use super::wire::Timeout;

/// When the peer's Finished is due.
///
/// The peer must not be blamed for a delay of ours, so the deadline bends twice. One read may
/// begin after it, in case we were busy computing. And a program that comes back late to a stream
/// gets one short grace period, in case the Finished has been waiting all along. A peer that
/// drips bytes gains no more than that.
#[derive(Clone, Copy)]
pub(super) enum Deadline {
    /// The limit is too far away for the clock to name.
    Never,
    /// The deadline that the configuration set.
    Running(Instant),
    /// It has passed, and the one late read has been made.
    Missed(Instant),
    /// The end of the grace period.
    Grace(Instant),
    /// That has passed as well, and so has its late read.
    Expired(Instant),
}

impl Deadline {
    /// The length of the grace period.
    const GRACE: Duration = Duration::from_millis(100);

    pub(super) fn new(start: Instant, limit: Duration) -> Self {
        start.checked_add(limit).map_or(Self::Never, Self::Running)
    }

    pub(super) fn instant(self) -> Option<Instant> {
        match self {
            Self::Never => None,
            Self::Running(at) | Self::Missed(at) | Self::Grace(at) | Self::Expired(at) => Some(at),
        }
    }

    pub(super) fn allows_read(self) -> bool {
        !matches!(self, Self::Missed(_) | Self::Expired(_))
    }

    /// Notes a read that began after the deadline.
    pub(super) fn note_late_read(&mut self) {
        match *self {
            Self::Running(at) => *self = Self::Missed(at),
            Self::Grace(at) => *self = Self::Expired(at),
            Self::Never | Self::Missed(_) | Self::Expired(_) => {}
        }
    }

    /// Starts the grace period, unless there has been one.
    pub(super) fn start_grace(&mut self) {
        if matches!(self, Self::Running(_) | Self::Missed(_)) {
            *self = Self::Grace(Instant::now() + Self::GRACE);
        }
    }
}

/// How far our direction of the connection has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WriteState {
    /// The program does not have the stream yet.
    Handshaking,
    /// The program may write.
    Open,
    /// The transport failed when data was encrypted already. The program cannot tell how much of
    /// it will go out, and another write might repeat some, so all are refused.
    Failed(ErrorKind),
    /// The same, where the failure was one of our time limits.
    TimedOut(Timeout),
    /// Our close_notify is encrypted, and perhaps not yet sent.
    Closed,
    /// The same for a fatal alert.
    Aborted,
}

/// What we know to be on its way to the peer, and not yet beyond our reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Backlog {
    /// At most records of the protocol's own, such as the answer to a KeyUpdate.
    None,
    /// A flush is owed, since the transport may be holding bytes in a buffer of its own.
    Unflushed,
    /// Some of the program's data is still in the connection's buffer.
    Data,
}

impl Backlog {
    /// Notes whether a flush is still owed. Unsent data implies that, and so stays noted.
    pub(super) fn set_unflushed(&mut self, is_owed: bool) {
        if *self != Self::Data {
            *self = if is_owed { Self::Unflushed } else { Self::None };
        }
    }
}

/// What we know of the peer's direction, beyond what the connection does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReadState {
    /// A client's program has never read, so the server's tickets may be lying in the socket.
    Untouched,
    /// Whatever comes is the program's to read.
    Open,
    /// A write found that the peer has gone. It may have left an alert that says why.
    AlertDue,
    /// The peer has gone, and we have looked for that alert.
    PeerGone,
}

impl ReadState {
    pub(super) fn peer_is_gone(self) -> bool {
        matches!(self, Self::AlertDue | Self::PeerGone)
    }
}
