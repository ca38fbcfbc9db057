//! What a client knows of its server as a handshake begins, what it accepts, and what it keeps.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use kemtls_pki::{CertificateSummary, Purpose, VerifyError};
use kemtls_proto::{Alert, Peer as _, Ticket};
use kemtls_traits::Group;

use super::{
    Shared,
    cache::{Cache, KnownServer},
    floors::Strength,
};
use crate::{
    Error, Negotiated, Peer, ProtocolError, PublicKey, ServerName,
    error::{Failure, join},
    trace::event,
};

pub(super) struct Handshake {
    pub(super) shared: Arc<Shared>,
    name: ServerName,
    /// The pinned or cached server whose key or chain the hello names.
    pub(super) known: Option<Arc<KnownServer>>,
    /// What this server has shown before. Less is a downgrade.
    floor: Strength,
}

/// What a verified Finished brought to light.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) is_downgrade: bool,
    pub(crate) cache_error: Option<Box<Error>>,
}

/// A verified chain that is in the cache's memory, and is yet to be written to its folder.
pub(crate) struct CacheWrite {
    handshake: Handshake,
    server: Peer,
    strength: Strength,
}

impl CacheWrite {
    pub(crate) fn run(self) -> Result<(), Error> {
        let Self { handshake, server, strength } = self;
        let Some((cache, chain)) = handshake.shared.cache.as_ref().zip(server.chain()) else {
            return Ok(());
        };
        // Writes can run out of order, and a later handshake may have shown a stronger server.
        let may_replace = || {
            strength >= handshake.remembered_floor()
                && (strength > Strength::Classical || !handshake.file_may_protect_others(cache))
        };
        cache.write_file(&handshake.name, chain, strength, &handshake.shared.settings, may_replace)
    }
}

impl Handshake {
    /// The cache guards against a downgrade even without `use_cache`.
    pub(super) fn new(shared: Arc<Shared>, name: &ServerName, use_cache: bool) -> Self {
        let this = Self::blank(shared, name);
        let cached = this.read_memory().or_else(|| this.read_file(this.shared.cache.as_ref()?));
        this.knowing(cached, use_cache)
    }

    /// As [`new`](Self::new), unless that would read the cache's folder.
    #[cfg(feature = "tokio")]
    pub(super) fn from_memory(
        shared: Arc<Shared>,
        name: &ServerName,
        use_cache: bool,
    ) -> Option<Self> {
        let this = Self::blank(shared, name);
        let cached = this.read_memory();
        let has_folder = this.shared.cache.as_ref().is_some_and(Cache::has_folder);
        (cached.is_some() || !has_folder).then(|| this.knowing(cached, use_cache))
    }

    fn blank(shared: Arc<Shared>, name: &ServerName) -> Self {
        Self { shared, name: name.clone(), known: None, floor: Strength::Classical }
    }

    /// Settles the floor, and whether the hello names the pinned server or the `cached` one.
    fn knowing(mut self, cached: Option<Arc<KnownServer>>, use_cache: bool) -> Self {
        self.floor = self.remembered_floor();
        let Shared { pin, settings, requirements, .. } = &*self.shared;
        let cached = cached.filter(|known| {
            let algorithm = known.peer.authentication().algorithm;
            use_cache
                && !known.is_doubted()
                && known.peer.check(requirements).is_ok()
                && self.accepts_chain(&known.peer)
                && settings.algorithms.key_algorithms().any(|offered| offered == algorithm)
        });
        self.known = pin.clone().filter(|pin| pin.has_stored_key()).or(cached);
        self
    }

    pub(super) fn accepts_group(&self, group: &Group) -> bool {
        group.info.is_post_quantum() || self.least() < Strength::ChainAndGroup
    }

    pub(super) fn verify_server(&self, chain: &[&[u8]]) -> Result<Peer, Failure> {
        if let Some(pinned) = chain.first().and_then(|leaf| self.pinned_server(leaf)) {
            return Ok(pinned);
        }
        let server = self.validate(chain)?;
        server.check(&self.shared.requirements)?;
        if self.accepts_chain(&server) {
            Ok(server)
        } else {
            Err(Failure::Downgrade(self.name.clone().into()))
        }
    }

    pub(super) fn take_ticket(&self) -> Option<(Ticket<Peer>, Duration)> {
        // Whoever configured a stored key wants PDK, which a ticket would displace.
        if self.known.as_ref().is_some_and(|known| known.has_stored_key()) {
            return None;
        }
        self.shared.tickets.take(&self.name, self.now(), |ticket| {
            // A ticket counts as post-quantum only if every key exchange behind it was.
            let strength = Strength::of(ticket.server(), ticket.server_auth().post_quantum);
            strength >= self.least() && self.still_trusts(ticket.server())
        })
    }

    /// The stored key, if it came from the cache and so may be given up. A pin has no chain.
    pub(super) fn cached_key(&self) -> Option<&KnownServer> {
        self.known.as_deref().filter(|known| known.has_stored_key() && known.peer.chain().is_some())
    }

    /// The server's Finished has come, so what it showed may now be kept. Memory is updated at
    /// once, and the folder when the write is run.
    pub(super) fn conclude(
        self,
        negotiated: &Negotiated,
        server: &Peer,
    ) -> (Findings, Option<Box<CacheWrite>>) {
        let strength = Strength::of(server, negotiated.pq_key_exchange());
        let Shared { cache, settings, allows_downgrade, .. } = &*self.shared;
        let is_kept = self.known.as_ref().is_some_and(|known| {
            known.strength == strength && known.peer.chain() == server.chain()
        });
        let remembers = cache.is_some() || settings.resumption;
        let is_news = remembers && !negotiated.resumed && !is_kept;
        let is_no_weaker = is_news && self.raise_floor(server, strength);
        let cache = cache.as_ref().filter(|_| is_no_weaker && server.chain().is_some());
        let stored = cache.map(|cache| {
            cache.remember(&self.name, KnownServer::new(server.clone(), strength, settings)?);
            Ok(cache.has_folder())
        });
        let is_for_folder = matches!(stored, Some(Ok(true)));
        let findings = Findings {
            is_downgrade: *allows_downgrade && strength < self.floor,
            cache_error: stored.and_then(Result::err).map(Box::new),
        };
        if findings.is_downgrade {
            event!(WARN, server = %self.name, "allowed a downgrade");
        }
        let write = || Box::new(CacheWrite { handshake: self, server: server.clone(), strength });
        (findings, is_for_folder.then(write))
    }

    /// Adds to a failure what only we know: why we refused a group, or that we offered less than
    /// we might.
    pub(super) fn explain(&self, failure: Failure) -> Error {
        let narrowed = &self.shared.narrowed;
        match failure {
            Failure::Protocol(ProtocolError::AlertReceived(
                alert @ (Alert::HANDSHAKE_FAILURE | Alert::INSUFFICIENT_SECURITY),
            )) if !narrowed.is_empty() => {
                Error::OfferRefused { alert, reason: join(narrowed, "; ") }
            }
            Failure::Protocol(ProtocolError::GroupRefused(group)) => {
                Error::Downgrade { name: self.name.clone(), group: Some(group) }
            }
            other => other.into(),
        }
    }

    /// The server in the cache's memory, if it is still trusted.
    fn read_memory(&self) -> Option<Arc<KnownServer>> {
        let known = self.shared.cache.as_ref()?.in_memory(&self.name)?;
        self.still_trusts(&known.peer).then_some(known)
    }

    fn remembered_floor(&self) -> Strength {
        let Shared { trust, floors, .. } = &*self.shared;
        trust
            .as_ref()
            .map_or(Strength::Classical, |roots| floors.get(&self.name, roots, self.now()))
    }

    fn read_file(&self, cache: &Cache) -> Option<Arc<KnownServer>> {
        let Shared { trust, settings, .. } = &*self.shared;
        let (chain, pq_key_exchange) = cache.in_folder(&self.name, settings)?;
        let chain: Vec<_> = chain.certificates().collect();
        let note = |server: &Peer| {
            let strength = Strength::of(server, pq_key_exchange);
            self.raise_floor(server, strength);
            strength
        };
        let Ok(server) = self.validate(&chain) else {
            // A CRL that is stale or missing keeps a chain from use, but excuses no downgrade.
            let roots = trust.clone()?.with_crls([]).ok()?;
            let purpose = Purpose::Server(&self.name);
            note(&Peer::validate(&roots, &chain, purpose, self.now()).ok()?);
            return None;
        };
        let known = KnownServer::new(server.clone(), note(&server), settings).ok()?;
        Some(cache.remember(&self.name, known))
    }

    /// Whether the file has a post-quantum chain that is in date, and that our roots cannot judge.
    /// Another user of the folder may rely on it to refuse a downgrade.
    fn file_may_protect_others(&self, cache: &Cache) -> bool {
        let Shared { trust, settings, .. } = &*self.shared;
        let Some(((chain, _), roots)) = cache.in_folder(&self.name, settings).zip(trust.as_ref())
        else {
            return false;
        };
        let (chain, now): (Vec<_>, _) = (chain.certificates().collect(), self.now());
        let is_strong = |der: &&[u8]| {
            CertificateSummary::from_der(der)
                .is_ok_and(|it| it.is_post_quantum && now <= it.not_after)
        };
        let verdict = roots.verify(&chain, Purpose::Server(&self.name), now);
        matches!(verdict, Err(VerifyError::UnknownIssuer { .. })) && chain.iter().all(is_strong)
    }

    fn raise_floor(&self, server: &Peer, strength: Strength) -> bool {
        let Shared { trust, floors, .. } = &*self.shared;
        let raise = |roots| floors.raise(&self.name, server, strength, roots, self.now());
        trust.as_ref().is_some_and(raise)
    }

    fn least(&self) -> Strength {
        if self.shared.allows_downgrade { Strength::Classical } else { self.floor }
    }

    fn accepts_chain(&self, server: &Peer) -> bool {
        server.is_post_quantum() || self.least() == Strength::Classical
    }

    fn validate(&self, chain: &[&[u8]]) -> Result<Peer, Failure> {
        let (purpose, now) = (Purpose::Server(&self.name), self.now());
        match &*self.shared {
            Shared { verifier: Some(verifier), settings, .. } => {
                Peer::approve(&**verifier, &settings.algorithms, chain, purpose, now)
            }
            Shared { trust: Some(roots), .. } => Ok(Peer::validate(roots, chain, purpose, now)?),
            _ => Err(Failure::NotPinned),
        }
    }

    /// Whether a server that an earlier handshake trusted may be trusted without another.
    fn still_trusts(&self, server: &Peer) -> bool {
        match server.chain().filter(|_| self.shared.verifier.is_some()) {
            Some(chain) => self.verify_server(&chain.certificates().collect::<Vec<_>>()).is_ok(),
            None => server.is_still_trusted(self.shared.trust.as_ref(), self.now()),
        }
    }

    fn pinned_server(&self, leaf: &[u8]) -> Option<Peer> {
        let pin = &self.shared.pin.as_ref()?.peer;
        let pinned = pin.public_key()?;
        let sent = PublicKey::from_certificate(leaf, &self.shared.settings.algorithms).ok()?;
        (pinned.algorithm() == sent.algorithm() && pinned.key() == sent.key()).then(|| pin.clone())
    }

    fn now(&self) -> SystemTime {
        self.shared.environment.now()
    }
}
