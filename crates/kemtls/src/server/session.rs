//! One connection's view of a server's configuration, as the engine asks for it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use kemtls_crypto::SystemRandom;
use kemtls_pki::Purpose;
use kemtls_proto::{ClientAuth, Context, ServerContext, Settings};
use kemtls_traits::SecretBytes;

use super::{ServerConfig, Shared, tickets};
use crate::{
    Authentication, Error, Mismatch, Peer, ProtocolError, Requirement,
    credential::{Credential, since_1970},
    error::Failure,
    file_writes::KeyLog,
};

pub(crate) enum Session {
    Handshake(Box<Handshake>),
    /// An open connection must not keep an old configuration alive, with its keys and CRLs.
    Established(Arc<Settings>),
}

pub(crate) struct Handshake {
    config: ServerConfig,
    /// Takes the place of `config`, if the hello asked for its name.
    site: OnceLock<ServerConfig>,
    /// The certificates that this client may get, where those are not all of them.
    candidates: OnceLock<Vec<Credential>>,
    /// Set if the name that the client asked for ruled out a certificate.
    is_narrowed_by_name: OnceLock<()>,
    pauses: bool,
}

impl Session {
    pub(crate) fn new(config: &ServerConfig) -> Self {
        Self::Handshake(Box::new(Handshake {
            config: config.clone(),
            site: OnceLock::new(),
            candidates: OnceLock::new(),
            is_narrowed_by_name: OnceLock::new(),
            pauses: false,
        }))
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn set_pausing(&mut self, on: bool) {
        if let Self::Handshake(handshake) = self {
            handshake.pauses = on;
        }
    }

    /// The client's Finished has come.
    pub(crate) fn established(&mut self) {
        if let Some(shared) = self.shared() {
            *self = Self::Established(shared.settings.clone());
        }
    }

    /// Adds to a failure what only we know: that our requirements narrowed the choice.
    pub(crate) fn explain(&self, failure: Failure) -> Error {
        let (Some(handshake), &Failure::Protocol(ProtocolError::Incompatible(mismatch))) =
            (self.handshake(), &failure)
        else {
            return failure.into();
        };
        let shared = handshake.shared();
        let requirements = match mismatch {
            Mismatch::Certificate => shared.on_certificates().collect(),
            Mismatch::Group if shared.requirements.contains(&Requirement::PqKeyExchange) => {
                vec![Requirement::PqKeyExchange]
            }
            _ => Vec::new(),
        };
        if requirements.is_empty() {
            failure.into()
        } else {
            Error::RequirementsNotMet { requirements, mismatch }
        }
    }

    pub(crate) fn key_log(&self) -> Option<&Arc<KeyLog>> {
        self.shared()?.environment.key_log.as_ref()
    }

    fn handshake(&self) -> Option<&Handshake> {
        match self {
            Self::Handshake(handshake) => Some(handshake),
            Self::Established(_) => None,
        }
    }

    fn shared(&self) -> Option<&Shared> {
        self.handshake().map(Handshake::shared)
    }
}

impl Handshake {
    fn shared(&self) -> &Shared {
        &self.site.get().unwrap_or(&self.config).0
    }

    /// The first call settles the candidates: those of `among` that meet the requirements.
    fn narrow<'a>(&self, among: impl IntoIterator<Item = &'a Credential>) -> &[Credential] {
        let qualifies = |one: &&Credential| one.meets(&self.shared().requirements);
        self.candidates.get_or_init(|| among.into_iter().filter(qualifies).cloned().collect())
    }
}

impl Context for Session {
    type Peer = Peer;
    type Credential = Credential;
    type Random = SystemRandom;
    type Error = Failure;

    fn settings(&self) -> &Settings {
        match self {
            Self::Handshake(handshake) => &handshake.shared().settings,
            Self::Established(settings) => settings,
        }
    }

    fn credentials(&self) -> &[Credential] {
        let Some(handshake) = self.handshake() else { return &[] };
        let Shared { identities, requirements, .. } = handshake.shared();
        if handshake.candidates.get().is_none() && requirements.is_empty() {
            &identities.all
        } else {
            handshake.narrow(&identities.all)
        }
    }

    fn log_secret(&self, label: &str, client_random: &[u8; 32], secret: &[u8]) {
        if let Some(shared) = self.shared() {
            shared.environment.log_secret(label, client_random, secret);
        }
    }
}

impl ServerContext for Session {
    fn select(&self, server_name: &str) {
        let Some(handshake) = self.handshake() else { return };
        if let Some(site) = handshake.config.0.sites.find(server_name) {
            handshake.site.get_or_init(|| site.clone());
        }
        let identities = &handshake.shared().identities;
        if identities.all.len() > 1
            && let Some(named) = identities.for_name(server_name)
            && named.len() < identities.all.len()
        {
            handshake.narrow(named);
            handshake.is_narrowed_by_name.get_or_init(|| ());
        }
    }

    fn has_selected(&self) -> bool {
        self.handshake()
            .is_some_and(|it| it.site.get().is_some() || it.is_narrowed_by_name.get().is_some())
    }

    fn client_auth(&self, _: Option<&str>) -> ClientAuth {
        self.shared().map_or(ClientAuth::Required, |shared| {
            shared.clients.as_ref().map_or(ClientAuth::None, |(policy, _)| *policy)
        })
    }

    fn verify_client(&self, _: Option<&str>, chain: &[&[u8]]) -> Result<Peer, Failure> {
        let handshake = self.handshake().ok_or(ProtocolError::Misuse("the handshake is over"))?;
        let Shared { clients, requirements, environment, .. } = handshake.shared();
        let (_, roots) =
            clients.as_ref().ok_or(ProtocolError::Misuse("no roots are set for clients"))?;
        let client = Peer::validate(roots, chain, Purpose::Client, environment.now())?;
        client.check(requirements).map(|()| client)
    }

    fn now(&self) -> Duration {
        self.shared().map_or(Duration::MAX, |shared| since_1970(shared.environment.now()))
    }

    fn seal_ticket(&self, session: &[u8], client: Option<&Peer>) -> Option<Vec<u8>> {
        let Shared { ticket_keys, ticket_binding, .. } = self.shared()?;
        ticket_keys.seal(self.now(), ticket_binding, &tickets::encode(session, client)?)
    }

    fn open_ticket(&self, ticket: &[u8]) -> Option<(SecretBytes, Option<Peer>)> {
        let Shared { ticket_keys, ticket_binding, clients, environment, .. } = self.shared()?;
        let content = ticket_keys.open(self.now(), ticket_binding, ticket)?;
        let (session, client) = tickets::decode(&content, &self.settings().algorithms)?;
        let roots = clients.as_ref().map(|(_, roots)| roots);
        let is_trusted = |peer: &Peer| peer.is_still_trusted(roots, environment.now());
        client.as_ref().is_none_or(is_trusted).then_some((session, client))
    }

    fn resumes(&self, server: Authentication, client: Option<Authentication>) -> bool {
        let is_post_quantum = server.post_quantum && client.is_none_or(|it| it.post_quantum);
        self.shared().is_some_and(|shared| {
            is_post_quantum || !shared.requirements.contains(&Requirement::PqAuthentication)
        })
    }

    fn pauses(&self) -> bool {
        self.handshake().is_some_and(|handshake| handshake.pauses)
    }
}
