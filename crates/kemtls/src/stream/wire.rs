//! What the driver asks of a transport, and how long it waits for it.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use crate::{Connection, Error};

/// How long a peer that was sent an alert has to hang up. A socket that is closed with unread bytes
/// resets its connection, and the reset can overtake the alert and the data before it.
pub(super) const LINGER: Duration = Duration::from_secs(2);

/// A peer that has sent this much since the alert only writes, and needs the reset to notice.
pub(super) const LINGER_BYTES: usize = 8 << 20;

/// A transport, with a way to wait for it: by blocking the thread, or by waking a task.
pub(super) trait Wire {
    /// Whether calls block. If not, `WouldBlock` means that the task is woken when it is worth
    /// trying again, and the stream enforces the timeouts between calls.
    const BLOCKS: bool;

    fn read(&mut self, buffer: &mut [u8], timeout: Option<Timeout>) -> io::Result<usize>;
    /// Reads only what has already come.
    fn read_arrived(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
    fn write(&mut self, bytes: &[u8], timeout: Option<Timeout>) -> io::Result<usize>;
    fn flush(&mut self) -> io::Result<()>;
    fn shutdown(&mut self) -> io::Result<()>;

    /// Writes what the connection has for its key log and its cache, on a thread that may block.
    /// The only error is `WouldBlock`, while that work goes on elsewhere.
    fn write_files(&mut self, connection: &mut Connection) -> io::Result<()>;

    /// Whether `error` stands for `Poll::Pending`.
    fn is_pending(error: &io::Error) -> bool {
        !Self::BLOCKS && error.kind() == ErrorKind::WouldBlock
    }
}

/// How long a call may wait for the transport.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timeout {
    /// Until the handshake's deadline. The other two fields are for the error.
    Handshake { deadline: Instant, limit: Duration, large_hello: Option<usize> },
    /// For this long without progress.
    Idle { limit: Duration },
}

impl Timeout {
    pub(super) fn remaining(self) -> Duration {
        match self {
            Self::Handshake { deadline, .. } => deadline.saturating_duration_since(Instant::now()),
            Self::Idle { limit } => limit,
        }
    }

    pub(super) fn is_overdue(self) -> bool {
        matches!(self, Self::Handshake { .. }) && self.remaining().is_zero()
    }

    /// The error of a call that has waited for so long.
    pub(super) fn error(self) -> io::Error {
        match self {
            Self::Handshake { limit, large_hello, .. } => {
                Error::HandshakeTimeout { limit, large_hello }.into()
            }
            Self::Idle { limit } => Error::HalfCloseTimeout { limit }.into(),
        }
    }
}

/// Whether `error` comes from one of our limits, and not from one that the program set on its
/// socket.
pub(super) fn is_our_timeout(error: &io::Error) -> bool {
    let ours = error.get_ref().and_then(|inner| inner.downcast_ref());
    matches!(ours, Some(Error::HandshakeTimeout { .. } | Error::HalfCloseTimeout { .. }))
}

/// Whether the transport merely made no progress, so that the call may succeed later.
pub(super) fn is_stall(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

/// Whether the transport takes no more, because the peer has closed or reset it.
pub(super) fn is_disconnect(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::BrokenPipe
            | ErrorKind::ConnectionReset
            | ErrorKind::ConnectionAborted
            | ErrorKind::NotConnected
    )
}
