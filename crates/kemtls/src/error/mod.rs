//! The library's one error type, and the typed causes inside it.

mod config;
mod failure;
mod large_hello;
mod offer;
mod other_protocol;
mod setting;

use std::{fmt, io, time::Duration};

pub(crate) use config::join;
pub use config::{ConfigError, Narrowing};
pub(crate) use failure::Failure;
use kemtls_pki::VerifyError;
use kemtls_traits::{CryptoError, Group, UnknownAlgorithm};
use large_hello::Hint;
pub(crate) use large_hello::ONE_SEGMENT;
pub use offer::{ClientOffer, Offered, Offers};
pub use other_protocol::OtherProtocol;
pub use setting::Setting;

use crate::{
    Alert, ExternalKeyError, Limit, Mismatch, ProtocolError, Requirement, ServerName,
    TicketKeysError, danger::Refusal,
};

/// Why a configuration could not be built, or a connection failed.
///
/// It prints as a whole explanation. That names no setting, since every program has its own
/// names for them: ask [`setting`](Self::setting).
///
/// `Read` and `Write` return it inside an [`io::Error`]; `Error::from` takes it out again.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The handshake or a record failed.
    Protocol(ProtocolError),
    /// The peer's chain did not validate.
    Certificate(VerifyError),
    /// The server's certificate does not hold the [pinned](crate::Builder::pin) key.
    NotPinned,
    /// [`Requirement::PqAuthentication`] is set, and the peer's key or chain is classical.
    ClassicalPeer,
    /// The program's own [verifier](crate::danger::Verifier) refused the peer's chain, or could not
    /// be asked because the leaf's key cannot be read.
    Refused(Refusal),
    /// Our [external key](crate::ExternalKey) failed.
    ExternalKey(ExternalKeyError),
    /// The peer's first bytes belong to another protocol. Bytes that we cannot place are
    /// [`ProtocolError::NotTls`].
    NotTls(OtherProtocol),
    /// The server sent an alert for which the client's hello may be to blame.
    #[non_exhaustive]
    OfferRefused {
        /// The server's alert.
        alert: Alert,
        /// The settings that made the client offer less than it can.
        narrowings: Vec<Narrowing>,
        /// The lists of the hello that the alert can be about, if any.
        offer: Option<Box<ClientOffer>>,
        /// See [`large_hello`](Self::large_hello).
        large_hello: Option<usize>,
    },
    /// A client offered nothing of one kind that this server has.
    #[non_exhaustive]
    NothingInCommon {
        /// The kind.
        mismatch: Mismatch,
        /// What each side has of it.
        offers: Box<Offers>,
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
        /// What each side has of that.
        offers: Box<Offers>,
    },
    /// The client named a certificate that the server does not [keep](crate::KeptCertificates), or
    /// no longer accepts. That is a fall-back: the client's next handshake sends the whole chain.
    /// It holds the way in which this one ended.
    KeptCertificateDeclined(Box<Error>),
    /// The transport ended without close_notify, so data may be missing.
    #[non_exhaustive]
    Truncated {
        /// Whether the peer's Finished was still due.
        in_handshake: bool,
        /// See [`large_hello`](Self::large_hello).
        large_hello: Option<usize>,
    },
    /// The handshake did not end in time.
    #[non_exhaustive]
    HandshakeTimeout {
        /// The time allowed.
        limit: Duration,
        /// See [`large_hello`](Self::large_hello).
        large_hello: Option<usize>,
    },
    /// The handshake's time ran out while it waited for our external key.
    #[non_exhaustive]
    KeyTimeout {
        /// The time allowed.
        limit: Duration,
    },
    /// The handshake's time ran out while a slow step of it waited for its turn.
    #[non_exhaustive]
    QueueTimeout {
        /// The time allowed.
        limit: Duration,
    },
    /// A client hung up while the answer to its hello waited, so the work for it was saved.
    Abandoned,
    /// One direction was closed, and the other then stood still for too long.
    #[non_exhaustive]
    HalfCloseTimeout {
        /// The time allowed.
        limit: Duration,
    },
    /// A server under load refused the connection, or ended it to make room.
    #[cfg(feature = "tokio")]
    Shed(crate::tokio::Shed),
    /// The transport failed.
    Io(io::Error),
    /// A key, a certificate or a name could not be used.
    Pki(kemtls_pki::Error),
    /// A setting names an algorithm that is not in the table.
    UnknownAlgorithm(UnknownAlgorithm),
    /// A file of ticket keys could not be used.
    TicketKeys(TicketKeysError),
    /// The settings, or an address, cannot work.
    Config(ConfigError),
}

const REFUSED: &str = "the peer's certificate was refused";

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Protocol(error) => error.fmt(f),
            Self::Certificate(error) => write!(f, "{REFUSED}: {error}"),
            Self::Refused(refusal) => write!(f, "{REFUSED}: {refusal}"),
            Self::ExternalKey(error) => error.fmt(f),
            Self::NotPinned => write!(f, "{REFUSED}: it does not hold the pinned key"),
            Self::ClassicalPeer => write!(
                f,
                "{REFUSED}: pq-auth is required, but its key or a signature on its chain is \
                 classical"
            ),
            Self::NotTls(other) => write!(f, "{}: it seems to speak {other}", ProtocolError::NotTls),
            Self::OfferRefused { alert, narrowings, offer, large_hello } => {
                ProtocolError::AlertReceived(*alert).fmt(f)?;
                narrowings.iter().try_for_each(|narrowing| write!(f, "; {narrowing}"))?;
                offer.iter().try_for_each(|offer| write!(f, "; {offer}"))?;
                large_hello.iter().try_for_each(|len| write!(f, "; {}", Hint(*len)))
            }
            Self::NothingInCommon { mismatch, offers } => {
                write!(f, "{}: {offers}", ProtocolError::Incompatible(*mismatch))
            }
            Self::Downgrade { name, group } => {
                write!(f, "refused a downgrade: {name} is known to be post-quantum, but now ")?;
                match group {
                    Some(group) => write!(f, "chose the classical group {group}")?,
                    None => f.write_str("has a classical key or chain")?,
                }
                f.write_str("; if that is intended, allow it")
            }
            Self::RequirementsNotMet { requirements, mismatch, offers } => {
                let lack = match mismatch {
                    Mismatch::Group => "none of our post-quantum groups was offered",
                    _ => "none of our certificates that qualify can be used",
                };
                let unmet = join(requirements, ", ");
                write!(f, "{lack} ({offers}), so the client falls short of {unmet}")
            }
            Self::KeptCertificateDeclined(_) => f.write_str(
                "the server does not keep the certificate that the client named, so the client must \
                 send it in another handshake",
            ),
            Self::Truncated { in_handshake: true, large_hello } => {
                f.write_str("the peer hung up before the handshake was complete")?;
                large_hello.iter().try_for_each(|len| write!(f, "; {}", Hint(*len)))
            }
            Self::Truncated { in_handshake: false, .. } => {
                f.write_str("the connection was cut without close_notify, so data may be missing")
            }
            Self::HandshakeTimeout { limit, large_hello: None } => {
                write!(f, "the handshake timed out: the limit is {limit:?}")
            }
            Self::HandshakeTimeout { limit, large_hello: Some(len) } => {
                write!(f, "the handshake timed out; {}; the limit is {limit:?}", Hint(*len))
            }
            Self::KeyTimeout { limit } => {
                write!(
                    f,
                    "the handshake timed out waiting for our external key: the limit is {limit:?}"
                )
            }
            Self::QueueTimeout { limit } => {
                write!(f, "the handshake timed out behind others: the limit is {limit:?}")
            }
            Self::Abandoned => f.write_str("the client left before its hello was answered"),
            Self::HalfCloseTimeout { limit } => {
                write!(f, "the half-closed connection timed out: the idle limit is {limit:?}")
            }
            #[cfg(feature = "tokio")]
            Self::Shed(why) => why.fmt(f),
            Self::Io(error) => error.fmt(f),
            Self::Pki(error) => error.fmt(f),
            Self::UnknownAlgorithm(error) => error.fmt(f),
            Self::TicketKeys(error) => error.fmt(f),
            Self::Config(error) => error.fmt(f),
        }
    }
}

impl Error {
    /// The setting whose value led to this error, if there is one.
    ///
    /// ```
    /// # use kemtls::{ClientConfig, Setting};
    /// let error = ClientConfig::builder().max_fragment(0).build().unwrap_err();
    /// assert_eq!(error.setting(), Some(Setting::MaxFragment));
    /// ```
    pub fn setting(&self) -> Option<Setting> {
        match self {
            Self::Protocol(ProtocolError::TooLarge { limit, .. }) => match limit {
                Limit::MessageSize | Limit::SkippedRecords => Some(Setting::MaxMessageSize),
                Limit::CertificateSize | Limit::SkippedCertificate => {
                    Some(Setting::MaxCertificateSize)
                }
                Limit::ChainLength => Some(Setting::MaxChain),
                _ => None,
            },
            Self::Certificate(error) => error.setting().map(Setting::from),
            Self::Pki(error) => error.setting().map(Setting::from),
            Self::Downgrade { .. } => Some(Setting::AllowDowngrade),
            Self::ClassicalPeer | Self::RequirementsNotMet { .. } => Some(Setting::Require),
            Self::HandshakeTimeout { .. } | Self::KeyTimeout { .. } | Self::QueueTimeout { .. } => {
                Some(Setting::HandshakeTimeout)
            }
            Self::HalfCloseTimeout { .. } => Some(Setting::HalfCloseTimeout),
            #[cfg(feature = "tokio")]
            Self::Shed(why) => why.setting(),
            Self::Config(error) => error.setting(),
            _ => None,
        }
    }

    /// Whether the handshake that failed like this has sent the peer an alert.
    pub fn has_sent_alert(&self) -> bool {
        match self {
            Self::Protocol(error) => error.alert().is_some(),
            Self::KeptCertificateDeclined(ending) => ending.has_sent_alert(),
            Self::Certificate(_)
            | Self::Refused(_)
            | Self::ExternalKey(_)
            | Self::NotPinned
            | Self::ClassicalPeer
            | Self::Downgrade { .. }
            | Self::NotTls(_)
            | Self::NothingInCommon { .. }
            | Self::RequirementsNotMet { .. } => true,
            _ => false,
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Certificate(error) => Some(error),
            Self::Refused(refusal) => Some(refusal.cause()),
            Self::KeptCertificateDeclined(ending) => Some(&**ending),
            // These print as the error that they hold, so the chain goes on from that one's cause.
            Self::Protocol(error) => error.source(),
            Self::ExternalKey(error) => error.source(),
            Self::Io(error) => error.source(),
            Self::Pki(error) => error.source(),
            _ => None,
        }
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}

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
            | Error::Refused(_)
            | Error::NotPinned
            | Error::ClassicalPeer
            | Error::KeptCertificateDeclined(_)
            | Error::NotTls(_)
            | Error::OfferRefused { .. }
            | Error::NothingInCommon { .. }
            | Error::Downgrade { .. }
            | Error::RequirementsNotMet { .. } => io::ErrorKind::InvalidData,
            #[cfg(feature = "tokio")]
            Error::Shed(_) => io::ErrorKind::QuotaExceeded,
            Error::ExternalKey(_) => io::ErrorKind::Other,
            Error::Truncated { .. } | Error::Abandoned => io::ErrorKind::UnexpectedEof,
            Error::HandshakeTimeout { .. }
            | Error::KeyTimeout { .. }
            | Error::QueueTimeout { .. }
            | Error::HalfCloseTimeout { .. } => io::ErrorKind::TimedOut,
            Error::Pki(_)
            | Error::UnknownAlgorithm(_)
            | Error::TicketKeys(_)
            | Error::Config(_) => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}

/// Adds to the system's error what was being tried, and keeps that error as the source.
pub(crate) fn during(attempt: String, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), During { attempt, cause })
}

#[derive(Debug)]
struct During {
    attempt: String,
    cause: io::Error,
}

impl fmt::Display for During {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.attempt, self.cause)
    }
}

impl std::error::Error for During {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.cause)
    }
}
