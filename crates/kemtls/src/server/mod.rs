//! A server's configuration.

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod identities;
mod kept;
mod resolver;
mod session;
mod sites;
mod ticket_file;
mod ticket_keys;
mod tickets;

use std::{fmt, sync::Arc};

use kemtls_pki::Chain;
use kemtls_proto::{ClientAuth, Settings};
use kemtls_traits::CryptoError;
pub use kept::KeptCertificates;
pub use resolver::{Resolution, Resolver};
pub(crate) use session::Session;
pub use ticket_file::{TicketKeysError, TicketKeysProblem};
pub use ticket_keys::TicketKeys;

use crate::{
    ALGORITHMS, Builder, ConfigError, Error, ExternalKey, Identity, Requirement, TrustStore,
    builder::{Environment, Parts, TimeLimits},
    credential::{Credential, Given, hash},
    danger::Verifier,
    known_issuers::KnownIssuers,
};
use identities::Identities;
use sites::Sites;

/// A longer list of CAs' names would cost every client more than it helps a few, so none is sent.
const MAX_AUTHORITIES_LEN: usize = 4096;

/// What a server presents and accepts. Clones share its keys, those of its tickets too.
#[derive(Clone)]
pub struct ServerConfig(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    identities: Arc<Identities>,
    requirements: Vec<Requirement>,
    environment: Environment,
    clients: Option<(ClientAuth, ClientTrust)>,
    resolver: Option<Box<dyn Resolver>>,
    sites: Sites,
    ticket_keys: TicketKeys,
    /// A ticket or a kept chain vouches for its client only under the roots that validated it.
    roots_digest: Option<[u8; 32]>,
    /// The names for `certificate_authorities`.
    authorities: Vec<Vec<u8>>,
    issuers: Option<KnownIssuers>,
    kept: KeptCertificates,
}

/// What decides on a client's chain.
pub(crate) enum ClientTrust {
    Roots(TrustStore),
    Verifier(Arc<dyn Verifier>),
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) clients: Option<(ClientAuth, ClientTrust)>,
    resolver: Option<Box<dyn Resolver>>,
    allow_other_alpn: bool,
    hides_client_cas: bool,
    previous: Vec<Given>,
    borrowed: Option<Arc<Identities>>,
    sites: Vec<(String, ServerConfig)>,
    ticket_keys: TicketKeys,
    kept: KeptCertificates,
}

impl ServerConfig {
    /// Starts from the defaults: all standard groups, and no client certificates. It needs at
    /// least one [`identity`](Builder::identity), or a [`resolver`](Builder::resolver).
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

impl Builder<ServerConfig> {
    /// Completes no handshake without a client certificate under these roots.
    pub fn require_client_auth(mut self, roots: TrustStore) -> Self {
        self.server.clients = Some((ClientAuth::Required, ClientTrust::Roots(roots)));
        self
    }

    /// Asks for a client certificate under these roots, but also serves clients without one.
    pub fn allow_client_auth(mut self, roots: TrustStore) -> Self {
        self.server.clients = Some((ClientAuth::Optional, ClientTrust::Roots(roots)));
        self
    }

    /// Whether the request for a client's certificate names our roots and their known issuers, so
    /// that a client with several certificates shows the right one. On by default. Anybody who
    /// connects can read the names. None is sent if together they pass 4 KiB.
    pub fn name_client_cas(mut self, on: bool) -> Self {
        self.server.hides_client_cas = !on;
        self
    }

    /// Whether a client that offers none of our [`alpn`](Self::alpn) protocols is served without
    /// one. By default it is refused, as RFC 7301 asks.
    pub fn allow_other_alpn(mut self, on: bool) -> Self {
        self.server.allow_other_alpn = on;
        self
    }

    /// Keeps accepting PDK with this KEM key, under its certificate's names, after it has been
    /// replaced. Its chain is never sent. Do not keep a key that may have leaked.
    pub fn previous_identity(mut self, identity: Identity) -> Self {
        self.server.previous.push(Given::Local(identity));
        self
    }

    /// The same for a key that cannot be exported.
    pub fn previous_external_identity(mut self, chain: Chain, key: impl ExternalKey) -> Self {
        self.server.previous.push(Given::External(chain, Arc::new(key)));
        self
    }

    /// Takes all the identities of `other`, previous ones too, ahead of any given here. If none
    /// is, they are shared and not copied, so that many [names](Self::for_name) cost little.
    pub fn identities_of(mut self, other: &ServerConfig) -> Self {
        self.server.borrowed = Some(other.0.identities.clone());
        self
    }

    /// Serves clients that ask for this name (SNI) under `config` instead: with its identities,
    /// client roots, requirements, protocols, algorithms and ticket keys. `*.example.com` stands
    /// for one more label, and yields to an exact name. The time limits, `max_fragment`,
    /// `offload_slow_steps` and the limit on the ClientHello stay those set here.
    pub fn for_name(mut self, name: &str, config: ServerConfig) -> Self {
        self.server.sites.push((name.into(), config));
        self
    }

    /// Lets `resolver` choose a configuration for each client, or refuse it, before the
    /// [names](Self::for_name) are looked at. The server then needs no identity of its own.
    ///
    /// A client is served wholly under the chosen configuration, so set client authentication and
    /// requirements there. Those set here hold only for this configuration's own identities, and
    /// are an error if it has none.
    pub fn resolver(mut self, resolver: impl Resolver) -> Self {
        self.server.resolver = Some(Box::new(resolver));
        self
    }

    /// Sets the keys of the session tickets, so that sessions outlive this configuration or pass
    /// between replicas. The default is [`TicketKeys::new`].
    pub fn ticket_keys(mut self, keys: TicketKeys) -> Self {
        self.server.ticket_keys = keys;
        self
    }

    /// Sets the store of [kept](Self::keep_certificates) client certificates, so that they outlive
    /// this configuration or are known beforehand. The default is [`KeptCertificates::new`].
    pub fn kept_certificates(mut self, store: KeptCertificates) -> Self {
        self.server.kept = store;
        self
    }

    /// Checks the settings, and prepares the keys.
    pub fn build(self) -> Result<ServerConfig, Error> {
        let Parts {
            mut settings,
            size_limits,
            mut credentials,
            requirements,
            environment,
            server,
            ..
        } = self.finish()?;
        let Options {
            clients,
            resolver,
            allow_other_alpn,
            hides_client_cas,
            previous,
            borrowed,
            sites,
            ticket_keys,
            kept,
        } = server;
        let has_identity = !credentials.is_empty() || borrowed.is_some();
        if !has_identity && resolver.is_none() {
            return Err(ConfigError::NoIdentity.into());
        }
        if !has_identity && (clients.is_some() || !requirements.is_empty()) {
            return Err(ConfigError::PolicyWithoutIdentity.into());
        }
        for given in previous {
            let retired = Credential::new(given, &settings.algorithms)?.retire();
            if !retired.is_kem() {
                return Err(ConfigError::PreviousKeySigns.into());
            }
            credentials.push(retired);
        }
        let identities = match borrowed {
            Some(borrowed) if credentials.is_empty() => borrowed,
            Some(borrowed) => Identities::new([&borrowed.all[..], &credentials].concat()).into(),
            None => Identities::new(credentials).into(),
        };
        requirements.iter().try_for_each(|requirement| requirement.narrow(&mut settings))?;
        size_limits.apply(&mut settings);
        settings.allow_other_alpn = allow_other_alpn;
        let (clients, roots) = match clients {
            Some((policy, ClientTrust::Roots(roots))) => {
                let roots = roots.with_max_chain(settings.max_chain).remembering_issuers();
                (Some((policy, ClientTrust::Roots(roots.clone()))), Some(roots))
            }
            other => (other, None),
        };
        // A program's own verifier decides on every connection, so it must see each chain.
        settings.kept_certificate &= roots.is_some();
        let shared = Shared {
            issuers: KnownIssuers::new(roots.as_ref(), &settings),
            authorities: roots
                .as_ref()
                .filter(|_| !hides_client_cas)
                .map(authorities)
                .unwrap_or_default(),
            roots_digest: roots.as_ref().map(digest).transpose()?,
            kept,
            settings: settings.into(),
            identities,
            requirements,
            environment,
            clients,
            resolver,
            sites: Sites::new(sites)?,
            ticket_keys,
        };
        if has_identity {
            shared.check_requirements(None)?;
        }
        Ok(ServerConfig(Arc::new(shared)))
    }
}

impl Shared {
    fn client_roots(&self) -> Option<&TrustStore> {
        match &self.clients {
            Some((_, ClientTrust::Roots(roots))) => Some(roots),
            _ => None,
        }
    }

    fn ticket_binding(&self) -> &[u8] {
        self.roots_digest.as_ref().map_or(&[], |digest| digest)
    }

    /// Refuses requirements under which no client that asks for this name could be served.
    fn check_requirements(&self, name: Option<&str>) -> Result<(), Error> {
        if self.identities.can_meet(name, &self.requirements) {
            return Ok(());
        }
        let (name, requirements) = (name.map(Into::into), self.on_certificates().collect());
        Err(ConfigError::NoQualifyingIdentity { name, requirements }.into())
    }

    /// The requirements that narrow the choice of our certificate.
    fn on_certificates(&self) -> impl Iterator<Item = Requirement> {
        let all = [Requirement::PqAuthentication, Requirement::Kemtls];
        all.into_iter().filter(|one| self.requirements.contains(one))
    }
}

/// The names of the roots and of their known issuers, unless they are too many.
fn authorities(roots: &TrustStore) -> Vec<Vec<u8>> {
    let (mut names, mut len) = (Vec::new(), 0);
    for name in roots.subjects() {
        if !names.contains(&name) {
            len += 2 + name.len();
            names.push(name);
        }
        if len > MAX_AUTHORITIES_LEN {
            return Vec::new();
        }
    }
    names
}

/// A hash of the roots that does not depend on their order.
fn digest(roots: &TrustStore) -> Result<[u8; 32], CryptoError> {
    let each = roots.certificates().map(|der| hash(ALGORITHMS.sha256, der));
    let each = each.chain(roots.trust_settings().map(|limit| hash(ALGORITHMS.sha256, &limit)));
    let mut each = each.collect::<Result<Vec<_>, _>>()?;
    each.sort_unstable();
    hash(ALGORITHMS.sha256, each.as_flattened())
}

impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerConfig").field("settings", &self.0.settings).finish_non_exhaustive()
    }
}
