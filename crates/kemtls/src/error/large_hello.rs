//! The hint for a handshake that died of a ClientHello of more than one packet. Servers and
//! middleboxes that mishandle those stall, hang up, reset the connection or send an alert.

use std::{fmt, io};

use crate::{Alert, Error, ProtocolError};

/// What one TCP segment is sure to hold, over IPv6 and with timestamps.
pub(crate) const ONE_SEGMENT: usize = 1208;

/// The hint's words, for a hello of this size.
pub(super) struct Hint(pub(super) usize);

/// A transport's error, with the size of the hello that went before it.
#[derive(Debug)]
struct AfterLargeHello(io::Error, usize);

impl Error {
    /// The size of our hello, if it filled more than one packet and the handshake failed before a
    /// ServerHello, in a way that this may explain.
    pub fn large_hello(&self) -> Option<usize> {
        match self {
            Self::HandshakeTimeout { large_hello, .. }
            | Self::Truncated { large_hello, .. }
            | Self::OfferRefused { large_hello, .. } => *large_hello,
            Self::Io(error) => error.get_ref()?.downcast_ref().map(|AfterLargeHello(_, len)| *len),
            _ => None,
        }
    }

    /// Notes that this is all that came of a hello of `len` bytes.
    pub(crate) fn after_large_hello(self, len: usize) -> Self {
        let large_hello = Some(len);
        match self {
            Self::Truncated { in_handshake, .. } => Self::Truncated { in_handshake, large_hello },
            Self::OfferRefused { alert, narrowings, offer, .. } if !shows_understanding(alert) => {
                Self::OfferRefused { alert, narrowings, offer, large_hello }
            }
            Self::Protocol(ProtocolError::AlertReceived(alert)) if !shows_understanding(alert) => {
                Self::OfferRefused { alert, narrowings: Vec::new(), offer: None, large_hello }
            }
            Self::Io(error) => Self::Io(io::Error::new(error.kind(), AfterLargeHello(error, len))),
            other => other,
        }
    }
}

/// Whether a server can send this alert only after it has parsed the hello.
fn shows_understanding(alert: Alert) -> bool {
    matches!(
        alert,
        Alert::PROTOCOL_VERSION
            | Alert::INSUFFICIENT_SECURITY
            | Alert::UNRECOGNIZED_NAME
            | Alert::NO_APPLICATION_PROTOCOL
            | Alert::CERTIFICATE_REQUIRED
    )
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(len) = self;
        write!(
            f,
            "a possible cause is the large ClientHello ({len} bytes), which some servers and \
             middleboxes mishandle"
        )
    }
}

impl fmt::Display for AfterLargeHello {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.0, Hint(self.1))
    }
}

impl std::error::Error for AfterLargeHello {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}
