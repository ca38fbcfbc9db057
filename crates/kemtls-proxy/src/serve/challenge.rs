//! Answering tls-alpn-01 (RFC 8737) on the listener's own port.
//!
//! A CA's handshake has a configuration of its own. So it needs no route and no client certificate,
//! and meets no requirement, and for those reasons it is closed as soon as it is complete. No other
//! handshake can be shown the challenge's certificate, which is in no other configuration.

use std::{path::PathBuf, sync::Arc};

use kemtls::{
    Alert, ClientHello, Error, Negotiated, ProtocolError, Resolution, Resolver, ServerConfig,
};

use crate::{Agent, Problem};

const PROTOCOL: &[u8] = b"acme-tls/1";

/// The alerts for a CA that comes unasked, and for a client that comes before any certificate.
const NO_CHALLENGE: Alert = Alert::UNRECOGNIZED_NAME;
const NO_CERTIFICATE: Alert = Alert::INTERNAL_ERROR;

/// Tells a CA from the listener's clients.
pub(super) struct Challenges {
    pub(super) agent: Arc<dyn Agent>,
    pub(super) state: PathBuf,
    /// Whether the listener has the certificates to serve clients.
    pub(super) is_ready: bool,
}

impl Resolver for Challenges {
    fn resolve(&self, hello: &ClientHello<'_>) -> Resolution {
        // A CA offers this protocol alone, and a second hello cannot change the offer.
        if !hello.alpn().eq([PROTOCOL]) {
            return if self.is_ready {
                Resolution::Default
            } else {
                Resolution::Refuse(NO_CERTIFICATE)
            };
        }
        let identity = hello.server_name().and_then(|name| self.agent.challenge(&self.state, name));
        let config = identity.and_then(|identity| {
            ServerConfig::builder()
                .identity(identity)
                .alpn([PROTOCOL])
                .resumption(false)
                .build()
                .ok()
        });
        config.map_or(Resolution::Refuse(NO_CHALLENGE), Resolution::Use)
    }
}

pub(super) fn is_challenge(agreed: &Negotiated) -> bool {
    agreed.alpn.as_deref() == Some(PROTOCOL)
}

/// Words a failed handshake, and says why if [`Challenges`] refused it.
pub(super) fn explain(error: &Error) -> Problem {
    match error {
        Error::Protocol(ProtocolError::Aborted(NO_CHALLENGE)) => {
            "the client asks for tls-alpn-01, and its name is not being validated".into()
        }
        Error::Protocol(ProtocolError::Aborted(NO_CERTIFICATE)) => {
            "there is no certificate for clients yet".into()
        }
        _ => error.into(),
    }
}
