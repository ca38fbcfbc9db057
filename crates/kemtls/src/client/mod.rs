//! A client's configuration.

mod cache;
mod offer;
mod session;
mod tickets;

use std::{fmt, path::PathBuf, sync::Arc};

pub use offer::Requirement;
pub(crate) use session::Session;

use crate::{Builder, Error, Peer, PublicKey, TrustStore, builder::Common};
use cache::{Cache, KnownServer};
use tickets::Tickets;

/// What a client offers and trusts, with what it has learnt of servers. Clones share all that.
#[derive(Clone)]
pub struct ClientConfig(Arc<Shared>);

struct Shared {
    common: Common,
    trust: Option<TrustStore>,
    pin: Option<Arc<KnownServer>>,
    cache: Option<Cache>,
    tickets: Tickets,
    requirements: Vec<Requirement>,
    /// Why less is offered than the table holds, for the error if that is not enough.
    narrowed: Vec<String>,
    sends_early: bool,
}

#[derive(Default)]
pub(crate) struct Options {
    trust: Option<TrustStore>,
    pin: Option<PublicKey>,
    cache: Option<Option<PathBuf>>,
    requirements: Vec<Requirement>,
    sends_early: Option<bool>,
    without_middlebox_compatibility: bool,
}

impl ClientConfig {
    /// Starts from the defaults: the system's roots, all standard groups, and every KEM and
    /// signature.
    pub fn builder() -> Builder<Self> {
        Builder::new()
    }

    pub(crate) fn common(&self) -> &Common {
        &self.0.common
    }
}

impl Builder<ClientConfig> {
    /// Trusts these roots instead of the system's.
    pub fn trust(mut self, roots: TrustStore) -> Self {
        self.client.trust = Some(roots);
        self
    }

    /// Trusts this key, under any name and for ever, and no other unless [`trust`](Self::trust)
    /// is given too. A KEM key makes every handshake try PDK, which a server accepts under the
    /// names of that key's certificate.
    pub fn pin(mut self, server_key: PublicKey) -> Self {
        self.client.pin = Some(server_key);
        self
    }

    /// Keeps validated server chains, so that the next connection to a name is PDK (a KEM
    /// certificate) or goes without the chain (a signing one).
    pub fn cache_in_memory(mut self) -> Self {
        self.client.cache = Some(None);
        self
    }

    /// As [`cache_in_memory`](Self::cache_in_memory), and in files that outlive the process.
    /// They are validated again when read. The thread that runs a handshake reads and writes them,
    /// under tokio too, whenever the server is not in memory or has a new chain.
    pub fn cache_in_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.client.cache = Some(Some(folder.into()));
        self
    }

    /// Adds a requirement. A server that falls short of it gets no data.
    pub fn require(mut self, requirement: Requirement) -> Self {
        self.client.requirements.push(requirement);
        self
    }

    /// Whether, in the full KEMTLS handshake, data may go out before the server's Finished. That
    /// saves a round trip, and only the holder of the certified key can read the data; but until
    /// the Finished the negotiation is unconfirmed, and forward secrecy is not full. The default
    /// is on, unless there is a [requirement](Self::require).
    pub fn send_before_server_finished(mut self, on: bool) -> Self {
        self.client.sends_early = Some(on);
        self
    }

    /// Whether the handshake looks like a TLS 1.2 resumption to a middlebox. On by default.
    pub fn middlebox_compatibility(mut self, on: bool) -> Self {
        self.client.without_middlebox_compatibility = !on;
        self
    }

    /// Checks the settings, and prepares the keys.
    pub fn build(self) -> Result<ClientConfig, Error> {
        let (mut common, options, _) = self.finish()?;
        let Options { trust, pin, cache, requirements, sends_early, .. } = options;
        let trust = match (trust, &pin) {
            (None, None) => Some(TrustStore::system_with(&common.settings.algorithms)?),
            (trust, _) => trust,
        };
        let trust = trust.map(|trust| trust.with_max_chain(common.settings.max_chain));
        let narrowed = offer::narrow(&mut common, &requirements, pin.as_ref(), trust.is_some())?;
        common.settings.middlebox_compatibility = !options.without_middlebox_compatibility;
        let pin =
            pin.map(|key| KnownServer::new(Peer::pinned(key), &common.settings)).transpose()?;
        Ok(ClientConfig(Arc::new(Shared {
            common,
            trust,
            pin: pin.map(Arc::new),
            cache: cache.map(Cache::new).transpose()?,
            tickets: Tickets::default(),
            sends_early: sends_early.unwrap_or(requirements.is_empty()),
            requirements,
            narrowed,
        })))
    }
}

impl fmt::Debug for ClientConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientConfig")
            .field("settings", &self.0.common.settings)
            .finish_non_exhaustive()
    }
}
