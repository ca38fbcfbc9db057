//! One connection's view of a client's configuration, as the engine asks for it.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kemtls_crypto::BatchedRandom;
use kemtls_proto::{
    ClientContext, Context, EarlyCertificate, IssuerId, Settings, StoredKey, Ticket, Work,
};
use kemtls_traits::Group;

use super::{
    Attempt, CacheWrite, ClientConfig, Findings, Shared,
    cache::{KnownServer, Shortcut},
    handshake::Handshake,
};
use crate::{
    Error, Negotiated, Peer, ProtocolError, Requirement, ServerName,
    connection::{Pausing, Side},
    credential::Credential,
    error::Failure,
    file_writes::KeyLog,
};

pub(crate) struct Session {
    /// Gone once the connection is established, which must not keep an old configuration alive.
    handshake: Option<Box<Handshake>>,
    pub(crate) settings: Arc<Settings>,
    name: ServerName,
    /// Whether the server has sent a CertificateRequest.
    pub(crate) was_asked: AtomicBool,
    /// Where tickets go, for as long as anybody could use them.
    config: Weak<Shared>,
    /// Whether the hello offered a key from the cache, and our KEM certificate followed it.
    sends_early_certificate: bool,
    /// The attempt that must follow a handshake which only seems to have succeeded.
    after_finished: Option<Attempt>,
    pub(crate) sends_early_data: bool,
    pub(crate) pausing: Pausing,
}

impl Session {
    pub(crate) fn new(config: &ClientConfig, name: &ServerName, attempt: Attempt) -> Self {
        Self::start(config, name, Handshake::new(config.0.clone(), name, attempt))
    }

    /// As [`new`](Self::new), unless that would read the cache's folder.
    #[cfg(feature = "tokio")]
    pub(crate) fn from_memory(
        config: &ClientConfig,
        name: &ServerName,
        attempt: Attempt,
    ) -> Option<Self> {
        Some(Self::start(config, name, Handshake::from_memory(config.0.clone(), name, attempt)?))
    }

    fn start(config: &ClientConfig, name: &ServerName, handshake: Handshake) -> Self {
        let shared = &config.0;
        let offers_cached_key = handshake.cached_key().is_some();
        Self {
            handshake: Some(handshake.into()),
            settings: shared.settings.clone(),
            name: name.clone(),
            was_asked: AtomicBool::new(false),
            config: Arc::downgrade(shared),
            sends_early_certificate: offers_cached_key
                && shared.credentials.iter().any(Credential::is_kem),
            after_finished: None,
            sends_early_data: shared.sends_early,
            pausing: Pausing::Never,
        }
    }

    /// The server's Finished has come.
    pub(crate) fn established(
        &mut self,
        negotiated: &Negotiated,
        server: &Peer,
    ) -> (Findings, Option<Box<CacheWrite>>) {
        let Some(handshake) = self.handshake.take() else { return Default::default() };
        // A stock server answers the hello in full, and aborts when it then reads the early
        // Certificate. Nothing tells it from a signing server of ours, which skips that record.
        if self.sends_early_certificate && negotiated.protocol == crate::Protocol::Tls13 {
            self.after_finished = Some(handshake.without_cache());
        }
        handshake.conclude(negotiated, server)
    }

    /// The attempt that may do better than this handshake, which has failed with `error` or has got
    /// far enough to send data.
    pub(crate) fn next_attempt(&self, error: Option<&Error>) -> Option<Attempt> {
        match &self.handshake {
            Some(handshake) => handshake.doubt(error?),
            // The server's abort may have come together with its Finished, or be yet to come.
            None => self.after_finished,
        }
    }

    pub(crate) fn explain(&self, failure: Failure) -> Error {
        match &self.handshake {
            Some(handshake) => handshake.explain(failure),
            None => failure.into(),
        }
    }

    pub(crate) fn key_log(&self) -> Option<&Arc<KeyLog>> {
        self.handshake.as_ref()?.shared.environment.key_log.as_ref()
    }

    fn known(&self) -> Option<&KnownServer> {
        self.handshake.as_ref()?.known.as_deref()
    }
}

impl Context for Session {
    type Peer = Peer;
    type Credential = Credential;
    /// Enough for the hello's random and session ID, a hybrid key share and an encapsulation.
    type Random = BatchedRandom<224>;
    type Error = Failure;

    const PAUSES: bool = true;

    fn pauses_for(&self, work: Work<'_>) -> bool {
        self.pausing.applies_to(work, Side::Client)
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[Credential] {
        self.handshake.as_ref().map_or(&[], |handshake| &handshake.shared.credentials)
    }

    fn known_issuers(&self) -> &[IssuerId] {
        self.handshake.as_ref().and_then(|it| it.listed.as_ref()).map_or(&[], |listed| &listed.ids)
    }

    fn log_secret(&self, label: &str, client_random: &[u8; 32], secret: &[u8]) {
        if let Some(handshake) = &self.handshake {
            handshake.shared.environment.log_secret(label, client_random, secret);
        }
    }
}

impl ClientContext for Session {
    fn server_name(&self) -> Option<&str> {
        self.name.dns_name()
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<Peer, Failure> {
        let handshake = self.handshake.as_ref();
        handshake.ok_or(ProtocolError::Misuse("the handshake is over"))?.verify_server(chain)
    }

    fn accepts_group(&self, group: &Group) -> bool {
        self.handshake.as_ref().is_some_and(|handshake| handshake.accepts_group(group))
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Peer>> {
        let KnownServer { peer, shortcut: Shortcut::StoredKey(key), .. } = self.known()? else {
            return None;
        };
        Some(StoredKey::new(peer.clone(), &**key, peer.fingerprint()))
    }

    fn cached_certificate(&self) -> Option<(Peer, [u8; 32])> {
        let KnownServer { peer, shortcut: Shortcut::CachedCertificate(hash), .. } = self.known()?
        else {
            return None;
        };
        Some((peer.clone(), *hash))
    }

    fn shortened_certificate(&self) -> Option<[u8; 32]> {
        self.handshake.as_ref()?.shortened
    }

    fn early_certificate(&self) -> Option<EarlyCertificate> {
        self.handshake.as_ref()?.early
    }

    fn note_kept(&self, credential: usize) {
        if let Some(handshake) = &self.handshake {
            handshake.kept.get_or_init(|| credential);
        }
    }

    fn note_certificate_request(&self) {
        self.was_asked.store(true, Ordering::Relaxed);
    }

    fn take_ticket(&self) -> Option<(Ticket<Peer>, Duration)> {
        self.handshake.as_ref()?.take_ticket()
    }

    fn store_ticket(&self, ticket: Ticket<Peer>) {
        let Some(shared) = self.config.upgrade() else { return };
        if ticket.server_auth().post_quantum
            || !shared.requirements.contains(&Requirement::PqAuthentication)
        {
            shared.tickets.put(&self.name, ticket, shared.environment.now());
        }
    }
}
