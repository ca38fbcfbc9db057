//! One connection's view of a server's configuration, as the engine asks for it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use kemtls_crypto::BatchedRandom;
use kemtls_pki::Purpose;
use kemtls_proto::{
    ClientAuth, ClientHello, Context, Credential as _, IssuerId, KeptClient, ServerContext,
    ServerCredential as _, Settings, Work,
};
use kemtls_traits::{KemAlgorithm, KeyAlgorithm, SecretBytes};

use super::{
    ClientTrust, Resolution, ServerConfig, Shared,
    kept::{Entry, decoy_key},
    tickets,
};
use crate::{
    Authentication, Error, Mismatch, Offers, Peer, ProtocolError, Requirement,
    connection::{Pausing, Side},
    credential::{Credential, since_1970},
    error::Failure,
    file_writes::KeyLog,
    known_issuers::{KnownIssuers, Listed},
};

pub(crate) enum Session {
    Handshake(Box<Handshake>),
    /// An open connection must not keep an old configuration alive, with its keys and CRLs.
    Established(Arc<Settings>),
}

pub(crate) struct Handshake {
    config: ServerConfig,
    /// Takes the place of `config`, if the resolver chose it or the hello asked for its name.
    site: OnceLock<ServerConfig>,
    /// The certificates that this client may get, where those are not all of them.
    candidates: OnceLock<Vec<Credential>>,
    /// Set if the name that the client asked for ruled out a certificate.
    is_narrowed_by_name: OnceLock<()>,
    /// The issuers that our CertificateRequest listed.
    listed: OnceLock<Option<Arc<Listed>>>,
    /// Set if the client named its certificate: what we found, or `None` for the decoy.
    named: OnceLock<Option<Arc<Entry>>>,
    /// Set if the hello had nothing of some kind in common with us.
    offers: OnceLock<Box<Offers>>,
    pausing: Pausing,
}

impl Session {
    pub(crate) fn new(config: &ServerConfig) -> Self {
        Self::Handshake(Box::new(Handshake {
            config: config.clone(),
            site: OnceLock::new(),
            candidates: OnceLock::new(),
            is_narrowed_by_name: OnceLock::new(),
            listed: OnceLock::new(),
            named: OnceLock::new(),
            offers: OnceLock::new(),
            pausing: Pausing::Never,
        }))
    }

    pub(crate) fn pausing(&self) -> Pausing {
        self.handshake().map_or(Pausing::Never, |handshake| handshake.pausing)
    }

    pub(crate) fn set_pausing(&mut self, pausing: Pausing) {
        if let Self::Handshake(handshake) = self {
            handshake.pausing = pausing;
        }
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn shared_settings(&self) -> &Arc<Settings> {
        match self {
            Self::Handshake(handshake) => &handshake.shared().settings,
            Self::Established(settings) => settings,
        }
    }

    /// The client's Finished has come.
    pub(crate) fn established(&mut self, client: Option<&Peer>) {
        let Some(handshake) = self.handshake() else { return };
        let Shared { issuers, settings, .. } = handshake.shared();
        match (handshake.named.get(), issuers.as_ref().zip(client)) {
            (Some(Some(entry)), _) => entry.note_use(),
            (_, Some((issuers, client))) => issuers.learn(client.issuers()),
            _ => {}
        }
        *self = Self::Established(settings.clone());
    }

    /// Whether the client named a certificate, and was answered with the decoy.
    pub(crate) fn has_sent_decoy(&self) -> bool {
        self.handshake().is_some_and(|handshake| matches!(handshake.named.get(), Some(None)))
    }

    /// Adds to a failure what only we know: what each side has, and whether our requirements
    /// narrowed the choice.
    pub(crate) fn explain(&self, failure: Failure) -> Error {
        let (Some(handshake), &Failure::Protocol(ProtocolError::Incompatible(mismatch))) =
            (self.handshake(), &failure)
        else {
            return failure.into();
        };
        let Some(offers) = handshake.offers.get().cloned() else { return failure.into() };
        let shared = handshake.shared();
        let requirements = match mismatch {
            Mismatch::Certificate => shared.on_certificates().collect(),
            Mismatch::Group if shared.requirements.contains(&Requirement::PqKeyExchange) => {
                vec![Requirement::PqKeyExchange]
            }
            _ => Vec::new(),
        };
        if requirements.is_empty() {
            Error::NothingInCommon { mismatch, offers }
        } else {
            Error::RequirementsNotMet { requirements, mismatch, offers }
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
    /// Enough for the hello's random and a hybrid encapsulation.
    type Random = BatchedRandom<96>;
    type Error = Failure;

    const PAUSES: bool = true;

    fn pauses_for(&self, work: Work<'_>) -> bool {
        self.pausing().applies_to(work, Side::Server)
    }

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

    fn known_issuers(&self) -> &[IssuerId] {
        let Some(handshake) = self.handshake() else { return &[] };
        let list = || handshake.shared().issuers.as_ref().map(KnownIssuers::listed);
        handshake.listed.get_or_init(list).as_ref().map_or(&[], |listed| &listed.ids)
    }

    fn log_secret(&self, label: &str, client_random: &[u8; 32], secret: &[u8]) {
        if let Some(shared) = self.shared() {
            shared.environment.log_secret(label, client_random, secret);
        }
    }
}

impl ServerContext for Session {
    fn select(&self, hello: &ClientHello<'_>) -> Result<(), Failure> {
        let Some(handshake) = self.handshake() else { return Ok(()) };
        let resolved = match handshake.config.0.resolver.as_ref().map(|it| it.resolve(hello)) {
            None | Some(Resolution::Default) => None,
            Some(Resolution::Use(config)) => Some(config),
            Some(Resolution::Refuse(alert)) => {
                return Err(ProtocolError::Aborted(alert.fatal()).into());
            }
        };
        let sites = &resolved.as_ref().unwrap_or(&handshake.config).0.sites;
        let named = hello.server_name().and_then(|name| sites.find(name)).cloned();
        if let Some(site) = named.or(resolved) {
            handshake.site.get_or_init(|| site);
        }
        let identities = &handshake.shared().identities;
        if identities.all.len() > 1
            && let Some(named) = hello.server_name().and_then(|name| identities.for_name(name))
            && named.len() < identities.all.len()
        {
            handshake.narrow(named);
            handshake.is_narrowed_by_name.get_or_init(|| ());
        }
        Ok(())
    }

    fn note_mismatch(&self, hello: &ClientHello<'_>, mismatch: Mismatch) {
        let shown = self.credentials().iter().filter(|ours| !ours.is_retired());
        let keys = shown.map(|ours| ours.key().algorithm());
        let offers = || Offers::new(mismatch, hello, self.settings(), keys).into();
        self.handshake().map(|handshake| handshake.offers.get_or_init(offers));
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
        let Shared { clients, requirements, environment, settings, .. } = handshake.shared();
        let (purpose, now) = (Purpose::Client, environment.now());
        let client = match clients {
            Some((_, ClientTrust::Roots(roots))) => {
                let listed = handshake.listed.get().and_then(Option::as_deref);
                Peer::validate(roots, listed, chain, purpose, now)?
            }
            Some((_, ClientTrust::Verifier(verifier))) => {
                Peer::approve(&**verifier, &settings.algorithms, chain, purpose, now)?
            }
            None => return Err(ProtocolError::Misuse("no roots are set for clients").into()),
        };
        client.check(requirements).map(|()| client)
    }

    fn certificate_authorities(&self) -> &[Vec<u8>] {
        self.shared().map_or(&[], |shared| &shared.authorities)
    }

    fn keep_client(&self, client: &Peer) {
        if let Some(Shared { kept, roots_digest: Some(roots), .. }) = self.shared() {
            kept.keep(*roots, client);
        }
    }

    fn kept_client(
        &self,
        algorithm: &'static KemAlgorithm,
        leaf_hash: &[u8; 32],
    ) -> Result<KeptClient<'_, Peer>, Failure> {
        let handshake = self.handshake().ok_or(ProtocolError::Misuse("the handshake is over"))?;
        let shared @ Shared { kept, requirements, environment, .. } = handshake.shared();
        let roots = shared.client_roots().zip(shared.roots_digest);
        let (roots, digest) = roots.ok_or(ProtocolError::Misuse("no roots are set for clients"))?;
        // It is fetched for a kept client too, or the time of its making would give the answer away.
        let decoy = decoy_key(algorithm).map_err(ProtocolError::from)?;
        let found = kept.find((digest, *leaf_hash), |entry| {
            let key = kemtls_proto::Peer::authentication(&entry.client).algorithm;
            entry.is_trusted(roots, environment.now())
                & entry.client.check(requirements).is_ok()
                & (key == KeyAlgorithm::Kem(algorithm))
        });
        Ok(match handshake.named.get_or_init(|| found) {
            Some(entry) => KeptClient::Trusted(entry.client.clone()),
            None => KeptClient::Decoy(decoy),
        })
    }

    fn now(&self) -> Duration {
        self.shared().map_or(Duration::MAX, |shared| since_1970(shared.environment.now()))
    }

    fn seal_ticket(&self, session: &[u8], client: Option<&Peer>) -> Option<Vec<u8>> {
        let shared = self.shared()?;
        shared.ticket_keys.seal(
            self.now(),
            shared.ticket_binding(),
            &tickets::encode(session, client)?,
        )
    }

    fn open_ticket(&self, ticket: &[u8]) -> Option<(SecretBytes, Option<Peer>)> {
        let shared @ Shared { ticket_keys, environment, .. } = self.shared()?;
        let content = ticket_keys.open(self.now(), shared.ticket_binding(), ticket)?;
        let (session, client) = tickets::decode(&content, &self.settings().algorithms)?;
        let is_trusted =
            |peer: &Peer| peer.is_still_trusted(shared.client_roots(), environment.now());
        client.as_ref().is_none_or(is_trusted).then_some((session, client))
    }

    fn resumes(&self, server: Authentication, client: Option<Authentication>) -> bool {
        let is_post_quantum = server.post_quantum && client.is_none_or(|it| it.post_quantum);
        self.shared().is_some_and(|shared| {
            is_post_quantum || !shared.requirements.contains(&Requirement::PqAuthentication)
        })
    }
}
