//! Why a client's connection fails.

use core::fmt;

use embedded_io::ErrorKind;

/// Why a connection failed. `E` is the transport's error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error<E> {
    /// The transport failed. The call may be tried again: either it goes on where it stopped, or
    /// it tells that the connection is lost.
    Transport(E),
    /// The transport ended before the server had closed the connection.
    Truncated,
    /// The server has another key now, or wants a client certificate that it was not shown.
    KeyDeclined,
    /// We named our certificate, and the server did not take that. Connect again with the same
    /// configuration, which then sends the whole chain.
    CertificateNotKept,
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
            Self::CertificateNotKept => {
                f.write_str("the server does not keep our certificate; connect again")
            }
            Self::RecordTooLarge { size, max } => write!(
                f,
                "the server sent a record of {size} bytes; the limit is {max} (set by record_size)"
            ),
            Self::Protocol(error) => error.fmt(f),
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
            Self::KeyDeclined | Self::CertificateNotKept => ErrorKind::ConnectionRefused,
            Self::RecordTooLarge { .. } | Self::Protocol(_) => ErrorKind::InvalidData,
        }
    }
}
