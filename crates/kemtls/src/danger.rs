//! Replacing the validation of certificates with a check of your own.
//!
//! **Whoever your [`Verifier`] approves is authenticated.** Nothing else checks the chain's
//! signatures, names, dates or revocation. The handshake still makes the peer prove that it holds
//! the leaf's key, and the limits and [requirements](crate::Requirement) still hold.
//!
//! To trust one key, [`pin`](Builder::pin) it, and to trust a private CA, use
//! [`trust`](Builder::trust). To add a rule to the usual ones, call them first:
//!
//! ```
//! use kemtls::{
//!     Alert, ClientConfig, TrustStore,
//!     danger::{Approval, Presented, Refusal},
//! };
//!
//! # let signature = kemtls::ALGORITHMS.signature("ML-DSA-44")?;
//! let roots: TrustStore = // ...
//! #     kemtls::pki::Ca::new(signature, signature)?.trust_store();
//! let verifier = move |peer: &Presented<'_>| {
//!     let verified = roots.verify(peer.chain, peer.purpose, peer.now)?;
//!     if verified.names().len() > 1 {
//!         return Err(Refusal::new(Alert::ACCESS_DENIED, "it is shared between names"));
//!     }
//!     Ok(Approval::from(verified))
//! };
//! let config = ClientConfig::builder().danger_verifier(verifier).build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::{error::Error, fmt, sync::Arc, time::SystemTime};

use kemtls_pki::{CertificateId, Purpose, Verified, VerifyError};
use kemtls_proto::ClientAuth;

use crate::{Alert, Builder, ClientConfig, PublicKey, ServerConfig, server::ClientTrust};

/// Decides whether to trust a peer's chain. A function with the signature of
/// [`verify`](Self::verify) is one.
pub trait Verifier: Send + Sync + 'static {
    /// It runs on the thread that drives the handshake, so it should not wait. Under tokio a long
    /// chain is given to it on the blocking pool, outside the connection's task.
    fn verify(&self, peer: &Presented<'_>) -> Result<Approval, Refusal>;
}

impl<F> Verifier for F
where
    F: Fn(&Presented<'_>) -> Result<Approval, Refusal> + Send + Sync + 'static,
{
    fn verify(&self, peer: &Presented<'_>) -> Result<Approval, Refusal> {
        self(peer)
    }
}

/// What a peer has shown. It has yet to prove that it holds the key.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Presented<'a> {
    /// Its certificates in DER, leaf first. There is at least one.
    pub chain: &'a [&'a [u8]],
    /// The leaf's key, which the handshake will use.
    pub public_key: &'a PublicKey,
    /// Whether it is a client, or the server of some name.
    pub purpose: Purpose<'a>,
    /// The time by the configuration's [clock](Builder::clock).
    pub now: SystemTime,
}

/// A verifier's yes, with what it vouches for. The default vouches for the key alone.
#[derive(Clone, Debug, Default)]
pub struct Approval {
    pub(crate) names: Vec<String>,
    pub(crate) is_post_quantum: bool,
    /// The certificates that vouch for the peer, if a trust store validated its chain.
    pub(crate) path: Vec<CertificateId>,
}

impl Approval {
    /// Sets what [`Peer::names`](crate::Peer::names) gives.
    #[must_use]
    pub fn with_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Says whether the decision would hold against a quantum computer, as when every signature
    /// that it relied on is post-quantum. Without that, the peer counts as classical.
    #[must_use]
    pub fn with_post_quantum(mut self, is_post_quantum: bool) -> Self {
        self.is_post_quantum = is_post_quantum;
        self
    }
}

impl From<Verified> for Approval {
    fn from(verified: Verified) -> Self {
        let (names, path) = (verified.names().into(), verified.ids().into());
        Self { names, is_post_quantum: verified.is_post_quantum(), path }
    }
}

/// A verifier's no. It reaches the program as [`Error::Refused`](crate::Error::Refused).
#[derive(Clone, Debug)]
pub struct Refusal {
    alert: Alert,
    cause: Arc<dyn Error + Send + Sync>,
}

impl Refusal {
    /// The peer is sent `alert`. `cause` is an error of any type, or a text.
    pub fn new(alert: Alert, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { alert: alert.fatal(), cause: cause.into().into() }
    }

    /// The alert that the peer is sent.
    pub fn alert(&self) -> Alert {
        self.alert
    }

    /// The cause, to be downcast.
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.cause
    }
}

impl From<VerifyError> for Refusal {
    fn from(error: VerifyError) -> Self {
        Self::new(Alert(error.alert()), error)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl Builder<ClientConfig> {
    /// Lets `verifier` decide on servers' chains, in place of any roots. It is asked again before a
    /// session is resumed. A [pinned](Self::pin) key is trusted without it.
    ///
    /// The cache and the refusal of [downgrades](Self::allow_downgrade) rest on roots. So `build`
    /// refuses a cache beside a verifier, and only [`require`](Self::require) stops a downgrade.
    pub fn danger_verifier(mut self, verifier: impl Verifier) -> Self {
        self.client.verifier = Some(Arc::new(verifier));
        self
    }
}

impl Builder<ServerConfig> {
    /// As [`require_client_auth`](Self::require_client_auth), with `verifier` in place of roots.
    /// A client that it approves gets no tickets, so it decides on every connection.
    pub fn danger_require_client_auth(mut self, verifier: impl Verifier) -> Self {
        self.server.clients =
            Some((ClientAuth::Required, ClientTrust::Verifier(Arc::new(verifier))));
        self
    }

    /// The same, but also serves clients without a certificate.
    pub fn danger_allow_client_auth(mut self, verifier: impl Verifier) -> Self {
        self.server.clients =
            Some((ClientAuth::Optional, ClientTrust::Verifier(Arc::new(verifier))));
        self
    }
}
