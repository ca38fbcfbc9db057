//! A server's configuration.

mod tickets;

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use kemtls_crypto::SystemRandom;
use kemtls_pki::Purpose;
use kemtls_proto::{ClientAuth, Context, ServerContext, Settings};
use kemtls_traits::SecretBytes;

use crate::{
    Builder, Error, Peer, ProtocolError, TrustStore,
    builder::Common,
    credential::{Credential, since_1970},
    peer::Verifier,
};
use tickets::TicketKeys;

/// What a server presents and accepts. Clones share its keys, those of its tickets too.
#[derive(Clone)]
pub struct ServerConfig(Arc<Shared>);

struct Shared {
    common: Common,
    clients: Option<(ClientAuth, TrustStore)>,
    tickets: TicketKeys,
}

#[derive(Default)]
pub(crate) struct Options {
    clients: Option<(ClientAuth, TrustStore)>,
}

impl ServerConfig {
    /// Starts from the defaults: all standard groups, and no client certificates. It needs at
    /// least one [`identity`](Builder::identity).
    pub fn builder() -> Builder<Self> {
        Builder::new()
    }

    pub(crate) fn common(&self) -> &Common {
        &self.0.common
    }
}

impl Builder<ServerConfig> {
    /// Completes no handshake without a client certificate under these roots.
    pub fn require_client_auth(mut self, roots: TrustStore) -> Self {
        self.server.clients = Some((ClientAuth::Required, roots));
        self
    }

    /// Asks for a client certificate under these roots, but also serves clients without one.
    pub fn allow_client_auth(mut self, roots: TrustStore) -> Self {
        self.server.clients = Some((ClientAuth::Optional, roots));
        self
    }

    /// Checks the settings, and prepares the keys.
    pub fn build(self) -> Result<ServerConfig, Error> {
        let (common, _, Options { clients }) = self.finish()?;
        if common.credentials.is_empty() {
            return Err(Error::Config("a server needs at least one certificate and key".into()));
        }
        let clients = clients
            .map(|(policy, roots)| (policy, roots.with_max_chain(common.settings.max_chain)));
        let tickets = TicketKeys::new(common.settings.session_lifetime);
        Ok(ServerConfig(Arc::new(Shared { common, clients, tickets })))
    }
}

impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerConfig")
            .field("settings", &self.0.common.settings)
            .finish_non_exhaustive()
    }
}

/// The engine's view of a server's configuration.
pub(crate) struct Session {
    pub(crate) config: ServerConfig,
    pub(crate) verifier: Verifier,
}

impl Session {
    pub(crate) fn new(config: &ServerConfig) -> Self {
        Self { config: config.clone(), verifier: Verifier::default() }
    }

    fn shared(&self) -> &Shared {
        &self.config.0
    }

    fn time(&self) -> SystemTime {
        self.shared().common.environment.now()
    }
}

impl Context for Session {
    type Peer = Peer;
    type Credential = Credential;
    type Random = SystemRandom;

    fn settings(&self) -> &Settings {
        &self.shared().common.settings
    }

    fn credentials(&self) -> &[Credential] {
        &self.shared().common.credentials
    }

    fn log_secret(&self, label: &str, client_random: &[u8; 32], secret: &[u8]) {
        self.shared().common.environment.log_secret(label, client_random, secret);
    }
}

impl ServerContext for Session {
    fn client_auth(&self, _: Option<&str>) -> ClientAuth {
        self.shared().clients.as_ref().map_or(ClientAuth::None, |(policy, _)| *policy)
    }

    fn verify_client(&self, _: Option<&str>, chain: &[&[u8]]) -> Result<Peer, ProtocolError> {
        let clients = self.shared().clients.as_ref();
        let (_, roots) = clients.ok_or(ProtocolError::Misuse("no roots are set for clients"))?;
        self.verifier.verify(roots, chain, Purpose::Client, self.time())
    }

    fn now(&self) -> Duration {
        since_1970(self.time())
    }

    fn seal_ticket(&self, session: &[u8], client: Option<&Peer>) -> Option<Vec<u8>> {
        self.shared().tickets.seal(self.now(), &tickets::encode(session, client)?)
    }

    fn open_ticket(&self, ticket: &[u8]) -> Option<(SecretBytes, Option<Peer>)> {
        let content = self.shared().tickets.open(self.now(), ticket)?;
        let (session, client) = tickets::decode(&content, &self.settings().algorithms)?;
        let expired = client.as_ref().is_some_and(|client| client.has_expired(self.time()));
        (!expired).then_some((session, client))
    }
}
