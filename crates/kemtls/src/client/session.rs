//! One connection's view of a client's configuration: the engine's verifier and stores.

use std::{sync::Arc, time::Duration};

use kemtls_crypto::SystemRandom;
use kemtls_pki::Purpose;
use kemtls_proto::{
    Alert, ClientContext, Context, Peer as _, Protocol, Settings, StoredKey, Ticket,
};

use super::{
    ClientConfig, Requirement, Shared,
    cache::{KnownServer, Shortcut},
};
use crate::{
    Error, Negotiated, Peer, ProtocolError, PublicKey, ServerName, credential::Credential,
    peer::Verifier,
};

pub(crate) struct Session {
    config: ClientConfig,
    name: ServerName,
    known: Option<Arc<KnownServer>>,
    verifier: Verifier,
}

impl Session {
    pub(crate) fn new(config: &ClientConfig, name: &ServerName, use_cache: bool) -> Self {
        let known = config.0.pin.clone().filter(|pin| pin.has_stored_key());
        let mut session = Self {
            config: config.clone(),
            name: name.clone(),
            known,
            verifier: Verifier::default(),
        };
        if let (Some(cache), None, true) = (&config.0.cache, &session.known, use_cache) {
            let known = cache.get(
                name,
                session.settings(),
                |server| session.still_trusts(server),
                |chain| session.verify_server(chain).ok(),
            );
            session.known = known.filter(|known| {
                let mut offered = config.common().settings.algorithms.key_algorithms();
                offered.any(|row| row == known.peer.authentication().algorithm)
            });
        }
        session
    }

    pub(crate) fn config(&self) -> &ClientConfig {
        &self.config
    }

    pub(crate) fn sends_early(&self) -> bool {
        self.shared().sends_early
    }

    /// The server's Finished has come, so a chain that it sent may now be kept.
    pub(crate) fn established(&self, negotiated: &Negotiated, server: &Peer) -> Result<(), Error> {
        let sent_chain = negotiated.protocol != Protocol::KemtlsPdk && !negotiated.resumed;
        let kept = self.known.as_ref().and_then(|known| known.peer.chain());
        let is_kept =
            kept.zip(server.chain()).is_some_and(|(a, b)| a.certificates().eq(b.certificates()));
        match &self.shared().cache {
            Some(cache) if sent_chain && !is_kept => cache.put(&self.name, server, self.settings()),
            _ => Ok(()),
        }
    }

    /// The handshake failed. Evicts a cached key that it offered, and tells whether it did.
    pub(crate) fn evict_stored_key(&self) -> bool {
        let entry = self.shared().cache.as_ref().zip(self.cached_key());
        entry.inspect(|(cache, offered)| cache.evict(&self.name, offered)).is_some()
    }

    /// Whether the hello offered a cached key, and so was followed by our KEM certificate.
    pub(crate) fn sent_early_certificate_for_cached_key(&self) -> bool {
        self.cached_key().is_some() && self.credentials().iter().any(Credential::is_kem)
    }

    /// Adds to a server's refusal what only we know: that we offered less than we might.
    pub(crate) fn explain(&self, error: ProtocolError) -> Error {
        match (error, self.shared().narrowed.as_slice()) {
            (
                ProtocolError::AlertReceived(
                    alert @ (Alert::HANDSHAKE_FAILURE | Alert::INSUFFICIENT_SECURITY),
                ),
                reasons @ [_, ..],
            ) => Error::OfferRefused { alert, reason: reasons.join("; ") },
            (error, _) => self.verifier.explain(error),
        }
    }

    fn shared(&self) -> &Shared {
        &self.config.0
    }

    fn still_trusts(&self, server: &Peer) -> bool {
        let Shared { trust, common, .. } = self.shared();
        server.is_still_trusted(trust.as_ref(), common.environment.now())
    }

    fn has_stored_key(&self) -> bool {
        self.known.as_ref().is_some_and(|known| known.has_stored_key())
    }

    /// The stored key, if it came from the cache and so may be dropped. A pin has no chain.
    fn cached_key(&self) -> Option<&Arc<KnownServer>> {
        self.known.as_ref().filter(|known| known.has_stored_key() && known.peer.chain().is_some())
    }

    fn requires_pq_authentication(&self) -> bool {
        self.shared().requirements.contains(&Requirement::PqAuthentication)
    }

    fn pinned_server(&self, leaf: &[u8]) -> Option<Peer> {
        let pin = &self.shared().pin.as_ref()?.peer;
        let (pinned, sent) = (
            pin.public_key()?,
            PublicKey::from_certificate(leaf, &self.settings().algorithms).ok()?,
        );
        (pinned.algorithm() == sent.algorithm() && pinned.key() == sent.key()).then(|| pin.clone())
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

impl ClientContext for Session {
    fn server_name(&self) -> Option<&str> {
        self.name.dns_name()
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<Peer, ProtocolError> {
        if let Some(pinned) = chain.first().and_then(|leaf| self.pinned_server(leaf)) {
            return Ok(pinned);
        }
        let Some(trust) = &self.shared().trust else {
            return Err(ProtocolError::certificate(
                Alert::BAD_CERTIFICATE,
                "it does not hold the pinned key",
            ));
        };
        let now = self.shared().common.environment.now();
        let server = self.verifier.verify(trust, chain, Purpose::Server(&self.name), now)?;
        if self.requires_pq_authentication() && !server.authentication().post_quantum {
            let reason =
                "pq-auth is required, but its key or a signature on its chain is classical";
            return Err(ProtocolError::certificate(Alert::INSUFFICIENT_SECURITY, reason));
        }
        Ok(server)
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Peer>> {
        let KnownServer { peer, shortcut: Shortcut::StoredKey(key) } = self.known.as_deref()?
        else {
            return None;
        };
        Some(StoredKey::new(peer.clone(), &**key, peer.fingerprint()))
    }

    fn cached_certificate(&self) -> Option<(Peer, [u8; 32])> {
        let KnownServer { peer, shortcut: Shortcut::CachedCertificate(hash) } =
            self.known.as_deref()?
        else {
            return None;
        };
        Some((peer.clone(), *hash))
    }

    fn take_ticket(&self) -> Option<(Ticket<Peer>, Duration)> {
        // Whoever configured a stored key wants PDK, which a ticket would displace.
        if self.has_stored_key() {
            return None;
        }
        let now = self.shared().common.environment.now();
        self.shared().tickets.take(&self.name, now, |server| self.still_trusts(server))
    }

    fn store_ticket(&self, ticket: Ticket<Peer>) {
        if ticket.server_auth().post_quantum || !self.requires_pq_authentication() {
            self.shared().tickets.put(&self.name, ticket, self.shared().common.environment.now());
        }
    }
}
