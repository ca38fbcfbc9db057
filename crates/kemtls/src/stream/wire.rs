//! What the driver asks of a transport, and how long it waits for it.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use crate::Error;

/// How long a peer that was sent an alert has to hang up. A socket that is closed with unread bytes
/// resets its connection, and the reset can overtake the alert and the data before it.
pub(super) const LINGER: Duration = Duration::from_secs(2);

/// A peer that has sent this much since the alert only writes, and needs the reset to notice.
pub(super) const LINGER_BYTES: usize = 8 << 20;

pub(super) trait Wire {
    /// If not, `WouldBlock` means that the caller is woken when it is worth trying again.
    const BLOCKS: bool;

    fn read(&mut self, buffer: &mut [u8], patience: Option<Patience>) -> io::Result<usize>;
    /// Reads only what has already come.
    fn read_arrived(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
    fn write(&mut self, bytes: &[u8], patience: Option<Patience>) -> io::Result<usize>;
    fn flush(&mut self) -> io::Result<()>;
    fn shutdown(&mut self) -> io::Result<()>;

    fn is_pending(error: &io::Error) -> bool {
        !Self::BLOCKS && error.kind() == ErrorKind::WouldBlock
    }
}

/// How long the transport may stand still.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    Handshake { deadline: Instant, limit: Duration, large_hello: Option<usize> },
    HalfClosed { limit: Duration },
}

impl Patience {
    pub(super) fn left(self) -> Duration {
        match self {
            Self::Handshake { deadline, .. } => deadline.saturating_duration_since(Instant::now()),
            Self::HalfClosed { limit } => limit,
        }
    }

    pub(super) fn is_overdue(self) -> bool {
        matches!(self, Self::Handshake { .. }) && self.left().is_zero()
    }

    pub(super) fn exhausted(self) -> io::Error {
        match self {
            Self::Handshake { limit, large_hello, .. } => {
                Error::HandshakeTimeout { limit, large_hello }.into()
            }
            Self::HalfClosed { limit } => Error::HalfCloseTimeout { limit }.into(),
        }
    }
}

/// One of our limits, and not a timeout that the program set on its socket.
pub(super) fn is_exhausted(error: &io::Error) -> bool {
    let ours = error.get_ref().and_then(|inner| inner.downcast_ref());
    matches!(ours, Some(Error::HandshakeTimeout { .. } | Error::HalfCloseTimeout { .. }))
}

pub(super) fn is_stall(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

pub(super) fn peer_is_gone(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::BrokenPipe
            | ErrorKind::ConnectionReset
            | ErrorKind::ConnectionAborted
            | ErrorKind::NotConnected
    )
}
