//! How one of a probe's attempts can fail.

use std::{io, time::Duration};

use kemtls::{Error, ProtocolError};

pub(super) type Outcome = Result<(), Miss>;

/// Why an attempt did not work: the server refused it, or nothing came.
#[derive(Debug, thiserror::Error)]
pub(super) enum Miss {
    /// The server sent an alert, or broke the protocol.
    #[error("refused: {0}")]
    Refused(#[source] Error),
    #[error("refused: the server hung up")]
    HungUp,
    #[error("no answer: timed out after {0:?}")]
    TimedOut(Duration),
    #[error("no answer: cannot connect: {0}")]
    Unreachable(#[source] io::Error),
    #[error("no answer: not tried, since a hello of {0} bytes stalls")]
    NotTried(usize),
}

impl Miss {
    /// Whether the server said no. Silence tells nothing about what it supports.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::HungUp)
    }
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        match error {
            Error::Truncated { .. } => Self::HungUp,
            Error::HandshakeTimeout { limit, .. } => Self::TimedOut(limit),
            // A probe knows what it offered, and tests large hellos itself.
            Error::OfferRefused { alert, .. } => {
                Self::Refused(ProtocolError::AlertReceived(alert).into())
            }
            other => Self::Refused(other),
        }
    }
}

pub(super) fn is_unanswered(outcome: &Outcome) -> bool {
    outcome.as_ref().is_err_and(|miss| !miss.is_refusal())
}
