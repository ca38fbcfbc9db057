//! One connection's view of a server's configuration.

use std::{
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use kemtls_crypto::SystemRandom;
use kemtls_pki::Purpose;
use kemtls_proto::{ClientAuth, Context, ServerContext, Settings};
use kemtls_traits::SecretBytes;

use super::{ServerConfig, Shared, tickets};
use crate::{
    Peer, ProtocolError,
    credential::{Credential, since_1970},
    peer::Verifier,
};

pub(crate) struct Session {
    pub(crate) config: ServerConfig,
    /// Takes the place of `config`, if the hello asked for its name.
    site: OnceLock<ServerConfig>,
    pub(crate) verifier: Verifier,
}

impl Session {
    pub(crate) fn new(config: &ServerConfig) -> Self {
        Self { config: config.clone(), site: OnceLock::new(), verifier: Verifier::default() }
    }

    fn shared(&self) -> &Shared {
        &self.site.get().unwrap_or(&self.config).0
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
    fn select(&self, server_name: &str) {
        if let Some(site) = self.config.0.sites.find(server_name) {
            self.site.get_or_init(|| site.clone());
        }
    }

    fn has_selected(&self) -> bool {
        self.site.get().is_some()
    }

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
        let Shared { ticket_keys, ticket_binding, .. } = self.shared();
        ticket_keys.seal(self.now(), ticket_binding, &tickets::encode(session, client)?)
    }

    fn open_ticket(&self, ticket: &[u8]) -> Option<(SecretBytes, Option<Peer>)> {
        let Shared { ticket_keys, ticket_binding, .. } = self.shared();
        let content = ticket_keys.open(self.now(), ticket_binding, ticket)?;
        let (session, client) = tickets::decode(&content, &self.settings().algorithms)?;
        let roots = self.shared().clients.as_ref().map(|(_, roots)| roots);
        let trusted = client.as_ref().is_none_or(|peer| peer.is_still_trusted(roots, self.time()));
        trusted.then_some((session, client))
    }
}
