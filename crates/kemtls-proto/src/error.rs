//! Why a connection fails, and which alert tells the peer.

use alloc::string::String;
use core::fmt;

use kemtls_traits::{CryptoError, Group, KeyAlgorithm, Plain};

use crate::{Alert, Misbehaviour, message};

/// The error type of a [`Context`](crate::Context), which its connections return.
///
/// It is [`Error`] itself, or a type that wraps it and adds the context's own reasons for
/// refusing a peer, so that those reach the caller as they were made.
pub trait Failure: From<Error> + Clone {
    /// The alert that the peer is sent, if any.
    fn alert(&self) -> Option<Alert>;
}

impl Failure for Error {
    fn alert(&self) -> Option<Alert> {
        self.alert()
    }
}

/// A context's error, into which `?` turns each of the engine's own.
pub(crate) struct Failed<E>(pub(crate) E);

impl<E: Failure, Cause: Into<Error>> From<Cause> for Failed<E> {
    fn from(cause: Cause) -> Self {
        Self(cause.into().into())
    }
}

/// Why a connection failed, or a call was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The peer ended the connection with this alert.
    AlertReceived(Alert),
    /// Our program ended the connection with this alert.
    Aborted(Alert),
    /// The peer's bytes are not TLS records.
    NotTls,
    /// The two sides have nothing in common here.
    Incompatible(Mismatch),
    /// The named message or field cannot be parsed.
    Malformed(&'static str),
    /// A handshake message came out of order.
    #[non_exhaustive]
    UnexpectedMessage {
        /// The handshake type that came.
        received: u8,
        /// What was due.
        expected: &'static str,
    },
    /// The peer broke another rule of the protocol.
    #[non_exhaustive]
    Misbehaved {
        /// The alert that it was sent.
        alert: Alert,
        /// What it did.
        reason: Misbehaviour,
    },
    /// A record does not decrypt.
    #[non_exhaustive]
    Undecryptable {
        /// Whether the peer had yet to prove that it holds its key.
        in_handshake: bool,
    },
    /// The peer's certificate holds a key of this algorithm, which we did not offer.
    KeyNotOffered(KeyAlgorithm),
    /// A context without a [`Failure`] type of its own refused the peer's certificate. See
    /// [`Error::certificate`].
    #[non_exhaustive]
    Certificate {
        /// The alert that it was sent.
        alert: Alert,
        /// What is wrong with it.
        reason: String,
    },
    /// The server chose this group, and the client's program wants a stronger one of it.
    GroupRefused(&'static Group),
    /// The client sent no certificate, and this server requires one.
    CertificateRequired,
    /// The server does not know the stored key, and this client has no other flow.
    StoredKeyDeclined,
    /// The peer sent more than a limit allows.
    #[non_exhaustive]
    TooLarge {
        /// Which limit.
        limit: Limit,
        /// The size that came or was announced.
        size: usize,
        /// The limit's value.
        max: usize,
    },
    /// One of our own algorithms failed.
    Crypto(CryptoError),
    /// The settings or the call cannot work; the text says why.
    Misuse(&'static str),
    /// The [`Output`](crate::Output) could not take a record.
    OutputFailed,
}

/// What two peers did not have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mismatch {
    /// The peer has only TLS 1.2 or older.
    Version,
    /// No cipher suite.
    CipherSuite,
    /// No key exchange group.
    Group,
    /// The client can use none of the server's certificates.
    Certificate,
    /// No application protocol.
    Alpn,
}

/// A limit in [`Settings`](crate::Settings).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// `max_message_size`, on one handshake message.
    MessageSize,
    /// `max_message_size`, on declined early records that a server skips.
    SkippedRecords,
    /// `max_certificate_size`, on a Certificate message.
    CertificateSize,
    /// `max_certificate_size`, on declined early records that a server skips.
    SkippedCertificate,
    /// `max_chain`.
    ChainLength,
}

impl Error {
    /// A verifier's refusal of a chain.
    pub fn certificate(alert: Alert, reason: impl Into<String>) -> Self {
        Self::Certificate { alert, reason: reason.into() }
    }

    /// The alert that the peer is sent for this error.
    pub fn alert(&self) -> Option<Alert> {
        Some(match self {
            Self::AlertReceived(_) | Self::OutputFailed => return None,
            Self::Aborted(alert) => *alert,
            Self::NotTls | Self::UnexpectedMessage { .. } => Alert::UNEXPECTED_MESSAGE,
            Self::Incompatible(Mismatch::Version) => Alert::PROTOCOL_VERSION,
            Self::Incompatible(Mismatch::Alpn) => Alert::NO_APPLICATION_PROTOCOL,
            Self::Incompatible(_) | Self::StoredKeyDeclined => Alert::HANDSHAKE_FAILURE,
            Self::Malformed(_) => Alert::DECODE_ERROR,
            Self::Misbehaved { alert, .. } | Self::Certificate { alert, .. } => *alert,
            Self::Undecryptable { .. } => Alert::BAD_RECORD_MAC,
            Self::KeyNotOffered(_) => Alert::UNSUPPORTED_CERTIFICATE,
            Self::GroupRefused(_) => Alert::INSUFFICIENT_SECURITY,
            Self::CertificateRequired => Alert::CERTIFICATE_REQUIRED,
            Self::TooLarge { limit: Limit::MessageSize | Limit::CertificateSize, .. } => {
                Alert::ILLEGAL_PARAMETER
            }
            Self::TooLarge { limit: Limit::SkippedRecords | Limit::SkippedCertificate, .. } => {
                Alert::BAD_RECORD_MAC
            }
            Self::TooLarge { limit: Limit::ChainLength, .. } => Alert::BAD_CERTIFICATE,
            Self::Crypto(_) | Self::Misuse(_) => Alert::INTERNAL_ERROR,
        })
    }

    /// Blames the peer, with `reason`, where an algorithm refused a key or ciphertext of its.
    pub(crate) fn blaming_peer(error: CryptoError, reason: Misbehaviour) -> Self {
        match error {
            CryptoError::InvalidPublicKey | CryptoError::InvalidCiphertext => reason.into(),
            other => Self::Crypto(other),
        }
    }
}

impl From<Misbehaviour> for Error {
    fn from(reason: Misbehaviour) -> Self {
        Self::Misbehaved { alert: reason.alert(), reason }
    }
}

impl From<CryptoError> for Error {
    fn from(error: CryptoError) -> Self {
        Self::Crypto(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe::<true>(f)
    }
}

impl Error {
    /// As `Display`, for a [paced](crate::Context::PACED) client. The words for the errors that it
    /// cannot meet are not linked, which saves a microcontroller two kilobytes of flash.
    pub fn fmt_paced(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe::<false>(f)
    }

    fn describe<const ALL: bool>(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incompatible(
                Mismatch::CipherSuite | Mismatch::Group | Mismatch::Certificate | Mismatch::Alpn,
            )
            | Self::KeyNotOffered(_)
            | Self::Certificate { .. }
            | Self::GroupRefused(_)
            | Self::CertificateRequired
                if !ALL =>
            {
                f.write_str("the handshake failed")
            }
            Self::AlertReceived(alert) => {
                write!(f, "the peer sent the alert {alert}")?;
                alert.meaning().map(Plain).map_or(Ok(()), |meaning| write!(f, ": {meaning}"))
            }
            Self::Aborted(alert) => write!(f, "we ended the connection with the alert {alert}"),
            Self::NotTls => f.write_str("the peer's bytes are not TLS records"),
            Self::Incompatible(mismatch) => f.write_str(match mismatch {
                Mismatch::Version => "the peer has only TLS 1.2 or older, and TLS 1.3 is required",
                Mismatch::CipherSuite => "the peer shares no cipher suite with us",
                Mismatch::Group => "the peer shares no key exchange group with us",
                Mismatch::Certificate => {
                    "the client offers the algorithm of none of our certificates \
                     (a client without KEMTLS needs a signing certificate)"
                }
                Mismatch::Alpn => "the peer shares no application protocol (ALPN) with us",
            }),
            Self::Malformed(what) => write!(f, "the peer sent a malformed {}", Plain(*what)),
            Self::UnexpectedMessage { received, expected } => {
                match message::name(*received) {
                    Some(name) => write!(f, "the peer sent {}", Plain(name))?,
                    None => {
                        write!(f, "the peer sent message type {}", Plain(usize::from(*received)))?
                    }
                }
                write!(f, " where {} was due", Plain(*expected))
            }
            Self::Misbehaved { alert, reason } => {
                write!(f, "the peer {} ({alert})", Plain(reason.phrase::<ALL>()))
            }
            Self::Undecryptable { in_handshake: true } => f.write_str(
                "a handshake record does not decrypt (bad_record_mac): it was damaged, \
                 or one side lacks the private key of its certificate",
            ),
            Self::Undecryptable { in_handshake: false } => {
                f.write_str("a record does not decrypt (bad_record_mac): it was damaged or forged")
            }
            Self::KeyNotOffered(algorithm) => write!(
                f,
                "the peer's certificate was refused: it holds a key of {}, which we did not offer",
                Plain(algorithm.info().name)
            ),
            Self::Certificate { reason, .. } => {
                write!(f, "the peer's certificate was refused: {}", Plain(reason.as_str()))
            }
            Self::GroupRefused(group) => {
                write!(f, "the server's choice of {} was refused", Plain(group.info.name))
            }
            Self::CertificateRequired => {
                f.write_str("the client sent no certificate, and one is required")
            }
            Self::StoredKeyDeclined => f.write_str("the server declined the stored key"),
            Self::TooLarge { limit, size, max } => {
                let (what, unit) = match limit {
                    Limit::MessageSize => ("a handshake message", "bytes"),
                    Limit::CertificateSize => ("a Certificate", "bytes"),
                    Limit::SkippedRecords | Limit::SkippedCertificate => {
                        ("declined early records", "bytes")
                    }
                    Limit::ChainLength => ("a chain", "certificates"),
                };
                let ([what, unit], [size, max]) =
                    ([what, unit].map(Plain), [*size, *max].map(Plain));
                write!(f, "the peer sent {what} of {size} {unit}; the limit is {max}")
            }
            Self::Crypto(error) => fmt::Display::fmt(error, f),
            Self::Misuse(why) => f.write_str(why),
            Self::OutputFailed => f.write_str("the output could not take a record"),
        }
    }
}

impl core::error::Error for Error {}
