//! The error type of the engine's contexts, which carries our own refusals through the engine.

use kemtls_pki::VerifyError;

use crate::{Alert, Error, ExternalKeyError, ProtocolError, ServerName, danger::Refusal};

/// Why a connection failed. Unlike [`Error`] it can be cloned, since the engine repeats it on
/// every later call.
#[derive(Clone)]
pub(crate) enum Failure {
    Protocol(ProtocolError),
    Certificate(Box<VerifyError>),
    Refused(Refusal),
    ExternalKey(ExternalKeyError),
    NotPinned,
    ClassicalPeer,
    /// This server is known to be post-quantum, and has shown a classical key or chain.
    Downgrade(Box<ServerName>),
}

impl kemtls_proto::Failure for Failure {
    fn alert(&self) -> Option<Alert> {
        match self {
            Self::Protocol(error) => error.alert(),
            Self::Certificate(error) => Some(Alert(error.alert())),
            Self::Refused(refusal) => Some(refusal.alert()),
            Self::ExternalKey(_) => Some(Alert::INTERNAL_ERROR),
            Self::NotPinned => Some(Alert::BAD_CERTIFICATE),
            Self::ClassicalPeer | Self::Downgrade(_) => Some(Alert::INSUFFICIENT_SECURITY),
        }
    }
}

impl From<ProtocolError> for Failure {
    fn from(error: ProtocolError) -> Self {
        Self::Protocol(error)
    }
}

impl From<VerifyError> for Failure {
    fn from(error: VerifyError) -> Self {
        Self::Certificate(error.into())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Protocol(error) => Self::Protocol(error),
            Failure::Certificate(error) => Self::Certificate(*error),
            Failure::Refused(refusal) => Self::Refused(refusal),
            Failure::ExternalKey(error) => Self::ExternalKey(error),
            Failure::NotPinned => Self::NotPinned,
            Failure::ClassicalPeer => Self::ClassicalPeer,
            Failure::Downgrade(name) => Self::Downgrade { name: *name, group: None },
        }
    }
}
