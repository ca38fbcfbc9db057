//! Whether a peer that was let in may stay. Each reload asks that of every open connection.

use kemtls::{Alert, Negotiated, Peer, Requirement, pki::Standing};
use tokio::sync::watch;

use crate::{Problem, observe::Outcome, service::Service};

/// Why a peer that completed its handshake is turned away.
pub(crate) struct Refusal {
    pub(crate) alert: Alert,
    pub(crate) reason: Problem,
}

/// An open connection's permission to go on. It keeps just enough of the handshake to check the
/// peer against the rules of a later reload.
pub(crate) struct Grant {
    reloads: watch::Receiver<Service>,
    agreed: Negotiated,
    peer: Option<Peer>,
}

impl Grant {
    /// `reloads` must have last seen the service that ran the handshake.
    pub(crate) fn new(
        reloads: watch::Receiver<Service>,
        agreed: &Negotiated,
        peer: Option<&Peer>,
    ) -> Self {
        Self { reloads, agreed: agreed.clone(), peer: peer.map(Peer::without_chain) }
    }

    /// Waits for a reload after which the peer would be refused.
    pub(crate) async fn withdrawn(&mut self) -> Refusal {
        while self.reloads.changed().await.is_ok() {
            let (service, peer) = (self.reloads.borrow_and_update().clone(), self.peer.as_ref());
            let verdict = match service {
                Service::Serve(server) => server.review(&self.agreed, peer),
                Service::Tunnel(client) => client.review(&self.agreed, peer),
            };
            if let Err(refusal) = verdict {
                return refusal;
            }
        }
        std::future::pending().await
    }
}

impl Refusal {
    pub(crate) fn new(alert: Alert, reason: impl Into<Problem>) -> Self {
        Self { alert, reason: reason.into() }
    }

    /// Refuses a peer that the roots do not trust. `side` is the peer's: `client` or `server`.
    pub(crate) fn unless_trusted(standing: Standing, side: &str) -> Result<(), Self> {
        let (alert, problem) = match standing {
            Standing::Trusted => return Ok(()),
            Standing::Revoked => (Alert::CERTIFICATE_REVOKED, "has been revoked"),
            _ => (Alert::UNKNOWN_CA, "is no longer trusted"),
        };
        Err(Self::new(alert, format!("the {side}'s certificate {problem}")))
    }

    pub(crate) fn falls_short(requirement: Requirement) -> Self {
        let reason = format!("the handshake falls short of {requirement}");
        Self::new(Alert::INSUFFICIENT_SECURITY, Problem::set_by("require", reason))
    }

    pub(crate) fn outcome(&self) -> Outcome {
        match self.alert {
            Alert::UNRECOGNIZED_NAME | Alert::NO_APPLICATION_PROTOCOL => Outcome::NoRoute,
            _ => Outcome::Denied,
        }
    }
}
