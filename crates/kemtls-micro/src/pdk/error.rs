//! Why a client's connection fails.

use core::{convert::Infallible, fmt};

use embedded_io::ErrorKind;
use kemtls_traits::Plain;

use super::Connection;

/// Why a connection failed. `E` is the transport's error, and a [`Connection`] has none.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error<E = Infallible> {
    /// The transport failed. The call may be tried again: either it goes on where it stopped, or
    /// it tells that the connection is lost.
    Transport(E),
    /// The transport ended before the server had closed the connection.
    Truncated,
    /// The server has another key now, or wants a client certificate that it was not shown.
    KeyDeclined,
    /// The server sent a larger record than we asked for.
    #[non_exhaustive]
    RecordTooLarge {
        /// The record's length.
        size: usize,
        /// The length of our buffer.
        max: usize,
    },
    /// The protocol failed.
    Protocol(kemtls_proto::Error),
    /// The [`Memory`](super::Memory) is too small for this configuration.
    #[non_exhaustive]
    MemoryTooSmall {
        /// Its length.
        size: usize,
        /// The length that will do.
        needed: usize,
    },
    /// The program's heap has no room for a connection.
    #[non_exhaustive]
    HeapTooSmall {
        /// The free bytes that it needs.
        needed: usize,
    },
    /// The memory still holds blocks: of a connection that was leaked, or of a task that the
    /// allocator [could not tell](super::Allocator::over) from the caller.
    MemoryInUse,
    /// The memory's [`Allocator`](super::Allocator) is not the program's global allocator.
    AllocatorNotInstalled,
    /// The call has preempted one of another connection. Nothing was done, and it may be repeated
    /// once that has returned; only [`Connection::retry`] has by then given its connection up.
    /// [`Allocator::over`](super::Allocator::over) lets both run.
    Busy,
    /// The board's hash or cipher failed.
    Hardware,
}

impl Error {
    /// The same error, for a connection that has a transport.
    pub fn widen<E>(self) -> Error<E> {
        match self {
            Self::Truncated => Error::Truncated,
            Self::KeyDeclined => Error::KeyDeclined,
            Self::RecordTooLarge { size, max } => Error::RecordTooLarge { size, max },
            Self::Protocol(error) => Error::Protocol(error),
            Self::MemoryTooSmall { size, needed } => Error::MemoryTooSmall { size, needed },
            Self::HeapTooSmall { needed } => Error::HeapTooSmall { needed },
            Self::MemoryInUse => Error::MemoryInUse,
            Self::AllocatorNotInstalled => Error::AllocatorNotInstalled,
            Self::Busy => Error::Busy,
            Self::Hardware => Error::Hardware,
        }
    }
}

impl<E> Error<E> {
    /// The bytes that a transport has moved. None means that it has ended.
    pub(super) fn progress(moved: Result<usize, E>) -> Result<usize, Self> {
        match moved {
            Ok(0) => Err(Self::Truncated),
            moved => moved.map_err(Self::Transport),
        }
    }
}

/// Chooses, among the errors of a dial's attempts, the one to report.
pub(super) struct Failures<E>(Option<Error<E>>);

impl<E> Default for Failures<E> {
    fn default() -> Self {
        Self(None)
    }
}

impl<E> Failures<E> {
    /// Takes the error of `connection`. Gives the one to report if no attempt is to follow.
    pub(super) fn note(
        &mut self,
        error: Error<E>,
        connection: &Connection<'_>,
    ) -> Result<(), Error<E>> {
        match error {
            Error::Busy | Error::Hardware => return Err(error),
            // The key was right, and the transport failed to send our Finished.
            _ if connection.is_established() => return Err(error),
            _ if !connection.can_retry() => return Err(self.0.take().unwrap_or(error)),
            _ if connection.names_certificate() => {}
            _ => self.0 = Some(error),
        }
        Ok(())
    }
}

impl<E> From<kemtls_proto::Error> for Error<E> {
    fn from(error: kemtls_proto::Error) -> Self {
        match error {
            kemtls_proto::Error::StoredKeyDeclined => Self::KeyDeclined,
            other => Self::Protocol(other),
        }
    }
}

impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transport(error) => write!(f, "the transport failed: {error}"),
            Self::Truncated => f.write_str("the transport ended before the server had closed"),
            Self::KeyDeclined => f.write_str(
                "the server declined the stored key: it has another now, \
                 or wants a client certificate that it trusts",
            ),
            Self::RecordTooLarge { size, max } => write!(
                f,
                "the server sent a record of {} bytes; the limit is {} (set by record_size)",
                Plain(*size),
                Plain(*max)
            ),
            Self::Protocol(error) => error.fmt_paced(f),
            Self::MemoryTooSmall { size, needed } => {
                let (size, needed) = (Plain(*size), Plain(*needed));
                write!(f, "the connection needs {needed} bytes of memory, and was given {size}")
            }
            Self::HeapTooSmall { needed } => {
                write!(f, "the connection needs {} bytes of free heap", Plain(*needed))
            }
            Self::MemoryInUse => f.write_str("the connection's memory is still in use"),
            Self::AllocatorNotInstalled => {
                f.write_str("the memory's Allocator is not the #[global_allocator]")
            }
            Self::Busy => f.write_str("a call of another connection is in progress"),
            Self::Hardware => f.write_str("the board's hash or cipher failed"),
        }
    }
}

// `embedded_io::Error` needs this for every `E`, and only an `E: 'static` could be given as a
// source. So match on `Transport` to reach the transport's error.
impl<E: core::error::Error> core::error::Error for Error<E> {}

impl<E: embedded_io::Error> embedded_io::Error for Error<E> {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Transport(error) => error.kind(),
            Self::Truncated => ErrorKind::ConnectionAborted,
            Self::KeyDeclined => ErrorKind::ConnectionRefused,
            Self::RecordTooLarge { .. } | Self::Protocol(_) => ErrorKind::InvalidData,
            Self::MemoryTooSmall { .. } | Self::HeapTooSmall { .. } | Self::MemoryInUse => {
                ErrorKind::OutOfMemory
            }
            Self::Busy => ErrorKind::Interrupted,
            Self::AllocatorNotInstalled | Self::Hardware => ErrorKind::Other,
        }
    }
}
