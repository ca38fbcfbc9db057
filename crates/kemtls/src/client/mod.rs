//! A client's configuration.

mod attempt;
mod cache;
mod floors;
mod handshake;
mod kept;
mod offer;
mod session;
mod tickets;

use std::{
    fmt,
    path::PathBuf,
    sync::{Arc, Once},
};

pub(crate) use attempt::Attempt;
pub(crate) use handshake::{CacheWrite, Findings};
use kemtls_proto::Settings;
pub(crate) use session::Session;

use crate::{
    Builder, ConfigError, Error, Narrowing, Peer, PublicKey, Requirement, TrustStore,
    builder::{Environment, Parts, TimeLimits, owned},
    credential::Credential,
    danger::Verifier,
    known_issuers::KnownIssuers,
};
use cache::{Cache, KnownServer};
use floors::{Floors, Strength};
use tickets::Tickets;

/// What a client offers and trusts, with what it has learnt of servers. Clones share all that.
#[derive(Clone)]
pub struct ClientConfig(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    credentials: Vec<Credential>,
    environment: Environment,
    trust: Option<TrustStore>,
    /// Takes the place of `trust`.
    verifier: Option<Arc<dyn Verifier>>,
    pin: Option<Arc<KnownServer>>,
    cache: Option<Cache>,
    issuers: Option<KnownIssuers>,
    /// The cache's folder is searched for issuers when the first server is missing from it.
    folder_search: Once,
    tickets: Tickets,
    floors: Floors,
    allows_downgrade: bool,
    requirements: Vec<Requirement>,
    /// Why less is offered than the table holds, for the error if that is not enough.
    narrowed: Vec<Narrowing>,
    sends_early: bool,
}

#[derive(Default)]
pub(crate) struct Options {
    trust: Option<TrustStore>,
    pub(crate) verifier: Option<Arc<dyn Verifier>>,
    pin: Option<PublicKey>,
    key_shares: Option<Vec<String>>,
    server_keys: Option<Vec<String>>,
    cache: Option<Option<PathBuf>>,
    floors: Floors,
    allows_downgrade: bool,
    sends_early: bool,
    without_middlebox_compatibility: bool,
}

impl ClientConfig {
    /// Starts from the defaults: the system's roots, all standard groups, and every KEM and
    /// signature.
    pub fn builder() -> Builder<Self> {
        Builder::new()
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn environment(&self) -> &Environment {
        &self.0.environment
    }

    pub(crate) fn limits(&self) -> TimeLimits {
        self.0.environment.limits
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

    /// Sets the groups for which the ClientHello holds a key share. They must be among the
    /// [`groups`](Self::groups), and go in that order. A server that wants another group asks for
    /// its share, which costs a round trip; with an empty list every server must.
    pub fn key_shares(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.client.key_shares = Some(owned(names));
        self
    }

    /// Accepts only servers whose keys are of these algorithms, KEM or signing, and offers no
    /// other. The signatures on their chains may still be of any. The default is all.
    pub fn server_key_algorithms(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.client.server_keys = Some(owned(names));
        self
    }

    /// Keeps validated server chains, so that the next connection to a name is PDK (a KEM
    /// certificate) or goes without the chain (a signing one).
    pub fn cache_in_memory(mut self) -> Self {
        self.client.cache = Some(None);
        self
    }

    /// As [`cache_in_memory`](Self::cache_in_memory), and in files that outlive the process.
    /// They are validated again when read. A file is read when its server is not in memory. A new
    /// chain is written before the call that verified the server's Finished returns. A tokio
    /// stream does both on the runtime's blocking pool.
    pub fn cache_in_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.client.cache = Some(Some(folder.into()));
        self
    }

    /// Whether a server that has been post-quantum may turn classical. Off by default.
    ///
    /// A client with a cache or with resumption remembers each name's post-quantum chain until it
    /// expires or is revoked. It then refuses a classical key or chain from that name, and a
    /// classical group unless the server chose one before. A downgrade that is allowed is not
    /// remembered, and replaces nothing in the cache.
    pub fn allow_downgrade(mut self, on: bool) -> Self {
        self.client.allows_downgrade = on;
        self
    }

    /// Shares what `earlier` knows of which servers are post-quantum, so that a new configuration,
    /// as for a new CRL, still refuses a [downgrade](Self::allow_downgrade).
    pub fn successor_of(mut self, earlier: &ClientConfig) -> Self {
        self.client.floors = earlier.0.floors.clone();
        self
    }

    /// Whether, in the full KEMTLS handshake, data may go out before the server's Finished, which
    /// saves a round trip. Off by default: anybody who has the server's public certificate can
    /// collect such data, and read it if the key ever leaks.
    pub fn send_before_server_finished(mut self, on: bool) -> Self {
        self.client.sends_early = on;
        self
    }

    /// Whether the handshake looks like a TLS 1.2 resumption to a middlebox. On by default.
    pub fn middlebox_compatibility(mut self, on: bool) -> Self {
        self.client.without_middlebox_compatibility = !on;
        self
    }

    /// As [`build`](Self::build), on tokio's blocking pool, since that may read the system's roots
    /// and make the cache's folder.
    #[cfg(feature = "tokio")]
    pub async fn build_async(self) -> Result<ClientConfig, Error> {
        tokio::task::spawn_blocking(|| self.build()).await.map_err(std::io::Error::other)?
    }

    /// Checks the settings, and prepares the keys. Without [`trust`](Self::trust) or
    /// [`pin`](Self::pin) it reads the system's roots, so a task should call `build_async`.
    pub fn build(self) -> Result<ClientConfig, Error> {
        let Parts {
            mut settings,
            size_limits,
            credentials,
            requirements,
            environment,
            client: options,
            ..
        } = self.finish()?;
        let Options { trust, verifier, pin, cache, floors, allows_downgrade, sends_early, .. } =
            options;
        if verifier.is_some() && (trust.is_some() || cache.is_some()) {
            return Err(ConfigError::VerifierConflict.into());
        }
        let trust = match (trust, &pin) {
            (None, None) if verifier.is_none() => {
                Some(TrustStore::system_with(&settings.algorithms)?)
            }
            (trust, _) => trust,
        };
        let mut trust = trust.map(|trust| trust.with_max_chain(settings.max_chain));
        // Remembered issuers make later handshakes quicker, which a server can notice. So a client
        // that is to keep nothing goes without, unless its hello lists its issuers anyway.
        let has_issuers = trust.as_ref().is_some_and(|roots| !roots.issuers().is_empty());
        if settings.resumption || cache.is_some() || settings.known_issuers && has_issuers {
            trust = trust.map(TrustStore::remembering_issuers);
        }
        let narrowed = offer::narrow(
            &mut settings,
            &requirements,
            &credentials,
            pin.as_ref(),
            trust.is_some() || verifier.is_some(),
            options.server_keys.as_deref(),
        )?;
        offer::choose_shares(&mut settings, options.key_shares.as_deref())?;
        size_limits.apply(&mut settings);
        settings.middlebox_compatibility = !options.without_middlebox_compatibility;
        // A pin has no chain, and so sets no floor.
        let pin = pin
            .map(|key| KnownServer::new(Peer::pinned(key), Strength::Classical, None, &settings));
        let pin = pin.transpose()?;
        // Only beside a stored key could a certificate be named.
        settings.kept_certificate &=
            cache.is_some() || pin.as_ref().is_some_and(KnownServer::has_stored_key);
        Ok(ClientConfig(Arc::new(Shared {
            pin: pin.map(Arc::new),
            issuers: KnownIssuers::new(trust.as_ref(), &settings),
            folder_search: Once::new(),
            settings: settings.into(),
            credentials,
            environment,
            trust,
            verifier,
            cache: cache.map(Cache::new).transpose()?,
            tickets: Tickets::default(),
            floors,
            allows_downgrade,
            sends_early,
            requirements,
            narrowed,
        })))
    }
}

impl fmt::Debug for ClientConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientConfig").field("settings", &self.0.settings).finish_non_exhaustive()
    }
}
