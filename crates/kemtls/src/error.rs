use std::{fmt, io, time::Duration};

use kemtls_pki::VerifyError;
use kemtls_traits::{CryptoError, Group, UnknownAlgorithm};

use crate::{Alert, Mismatch, ProtocolError, Requirement, ServerName};

/// Why a configuration could not be built, or a connection failed.
///
/// `Read` and `Write` return it inside an [`io::Error`]; `Error::from` takes it out again.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The handshake or a record failed.
    Protocol(ProtocolError),
    /// The peer's chain did not validate.
    Certificate(VerifyError),
    /// The server gave up on a client whose settings made it offer less than it can.
    #[non_exhaustive]
    OfferRefused {
        /// The server's alert.
        alert: Alert,
        /// What was left out of the offer, and why.
        reason: String,
    },
    /// A server that is known to be post-quantum chose something classical. See
    /// [`allow_downgrade`](crate::Builder::allow_downgrade).
    #[non_exhaustive]
    Downgrade {
        /// The server.
        name: ServerName,
        /// The classical group; `None` if it was the key, or a signature on the chain.
        group: Option<&'static Group>,
    },
    /// A client offered nothing with which this server's requirements could be met.
    #[non_exhaustive]
    RequirementsNotMet {
        /// Those that narrowed the choice.
        requirements: Vec<Requirement>,
        /// What the two sides then did not have in common.
        mismatch: Mismatch,
    },
    /// The transport ended without close_notify, so data may be missing.
    #[non_exhaustive]
    Truncated {
        /// Whether the peer's Finished was still due.
        in_handshake: bool,
    },
    /// The handshake did not end in time.
    #[non_exhaustive]
    HandshakeTimeout {
        /// The time allowed.
        limit: Duration,
        /// The size of our hello, if it filled more than one packet and no answer came. Some
        /// servers and middleboxes stall on such hellos.
        large_hello: Option<usize>,
    },
    /// One direction was closed, and the other then stood still for too long.
    #[non_exhaustive]
    HalfCloseTimeout {
        /// The time allowed.
        limit: Duration,
    },
    /// The transport failed.
    Io(io::Error),
    /// A key, a certificate or a name could not be used.
    Pki(kemtls_pki::Error),
    /// A setting names an algorithm that is not in the table.
    UnknownAlgorithm(UnknownAlgorithm),
    /// A file of ticket keys could not be used; the text names it and says why.
    TicketKeys(String),
    /// The settings, or an address, cannot work; the text says why.
    Config(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Protocol(error) => error.fmt(f),
            Self::Certificate(error) => write!(f, "the peer's certificate was refused: {error}"),
            Self::OfferRefused { alert, reason } => {
                write!(f, "the server refused our offer with the alert {alert}: {reason}")
            }
            Self::Downgrade { name, group } => {
                write!(f, "refused a downgrade: {name} is known to be post-quantum, but now ")?;
                match group {
                    Some(group) => write!(f, "chose the classical group {group}")?,
                    None => f.write_str("has a classical key or chain")?,
                }
                f.write_str("; if that is intended, allow it (set by allow-downgrade)")
            }
            Self::RequirementsNotMet { requirements, mismatch } => {
                let names: Vec<_> = requirements.iter().map(Requirement::to_string).collect();
                let lack = match mismatch {
                    Mismatch::Group => "it offers none of our post-quantum groups",
                    _ => "it can use none of our certificates that qualify",
                };
                write!(f, "the client falls short of {} (set by require): {lack}", names.join(", "))
            }
            Self::Truncated { in_handshake: true } => {
                f.write_str("the peer hung up before the handshake was complete")
            }
            Self::Truncated { in_handshake: false } => {
                f.write_str("the connection was cut without close_notify, so data may be missing")
            }
            Self::HandshakeTimeout { limit, large_hello } => {
                write!(
                    f,
                    "the handshake timed out: the limit is {limit:?} (set by handshake-timeout)"
                )?;
                large_hello.map_or(Ok(()), |bytes| {
                    write!(
                        f,
                        "; a likely cause is the large ClientHello ({bytes} bytes), on which some \
                         servers and middleboxes stall; `kemtls probe` tests that"
                    )
                })
            }
            Self::HalfCloseTimeout { limit } => write!(
                f,
                "the half-closed connection timed out: the idle limit is {limit:?} (set by half-close-timeout)"
            ),
            Self::Io(error) => error.fmt(f),
            Self::Pki(error) => error.fmt(f),
            Self::UnknownAlgorithm(error) => error.fmt(f),
            Self::TicketKeys(why) | Self::Config(why) => f.write_str(why),
        }
    }
}

impl Error {
    /// Whether the handshake that failed like this has sent the peer an alert.
    pub fn has_sent_alert(&self) -> bool {
        match self {
            Self::Protocol(error) => error.alert().is_some(),
            Self::Certificate(_) | Self::Downgrade { .. } | Self::RequirementsNotMet { .. } => true,
            _ => false,
        }
    }
}

impl std::error::Error for Error {}

impl From<ProtocolError> for Error {
    fn from(error: ProtocolError) -> Self {
        Self::Protocol(error)
    }
}

impl From<CryptoError> for Error {
    fn from(error: CryptoError) -> Self {
        Self::Protocol(error.into())
    }
}

impl From<kemtls_pki::Error> for Error {
    fn from(error: kemtls_pki::Error) -> Self {
        Self::Pki(error)
    }
}

impl From<UnknownAlgorithm> for Error {
    fn from(error: UnknownAlgorithm) -> Self {
        Self::UnknownAlgorithm(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Io(error) => return error,
            Error::Protocol(_)
            | Error::Certificate(_)
            | Error::OfferRefused { .. }
            | Error::Downgrade { .. }
            | Error::RequirementsNotMet { .. } => io::ErrorKind::InvalidData,
            Error::Truncated { .. } => io::ErrorKind::UnexpectedEof,
            Error::HandshakeTimeout { .. } | Error::HalfCloseTimeout { .. } => {
                io::ErrorKind::TimedOut
            }
            Error::Pki(_)
            | Error::UnknownAlgorithm(_)
            | Error::TicketKeys(_)
            | Error::Config(_) => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}
