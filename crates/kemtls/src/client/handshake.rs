//! What a client knows of its server as a handshake begins, what it accepts, and what it keeps.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use kemtls_pki::{CertificateSummary, Purpose, VerifyError};
use kemtls_proto::{Alert, EarlyCertificate, Misbehaviour, Peer as _, Ticket, certificate_message};
use kemtls_traits::Group;

use super::{
    Attempt, Shared,
    cache::{Cache, KnownServer, Shortcut, Stored},
    floors::Strength,
};
use crate::{
    ClientOffer, Error, Negotiated, Peer, Protocol, ProtocolError, PublicKey, ServerName,
    credential::{Credential, hash},
    error::Failure,
    known_issuers::{KnownIssuers, Listed},
    trace::event,
};

pub(super) struct Handshake {
    pub(super) shared: Arc<Shared>,
    name: ServerName,
    /// The pinned or cached server whose key or chain the hello names.
    pub(super) known: Option<Arc<KnownServer>>,
    /// What this server has shown before. Less is a downgrade.
    floor: Strength,
    attempt: Attempt,
    /// The issuers that the hello lists.
    pub(super) listed: Option<Arc<Listed>>,
    /// The hash of the cached chain without those.
    pub(super) shortened: Option<[u8; 32]>,
    /// Set where the server has promised to keep a certificate of ours.
    pub(super) early: Option<EarlyCertificate>,
    /// The credential that this handshake's server keeps.
    pub(super) kept: OnceLock<usize>,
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
        let Shared { credentials, settings, .. } = &*handshake.shared;
        let kept = handshake.kept.get().and_then(|place| credentials.get(*place));
        let stored = Stored {
            chain: chain.clone(),
            is_group_strong: strength != Strength::Chain,
            kept: kept.iter().map(|ours| ours.leaf_hash).collect(),
        };
        cache.write_file(&handshake.name, stored, credentials, settings, may_replace)
    }
}

impl Handshake {
    /// The cache guards against a downgrade even in an attempt that does not use it.
    pub(super) fn new(shared: Arc<Shared>, name: &ServerName, attempt: Attempt) -> Self {
        let this = Self::blank(shared, name, attempt);
        let cached = this.read_memory().or_else(|| this.read_file(this.shared.cache.as_ref()?));
        if cached.is_none() {
            this.shared.folder_search.call_once(|| _ = this.learn_issuers_from_folder());
        }
        this.knowing(cached)
    }

    /// As [`new`](Self::new), unless that would read the cache's folder.
    #[cfg(feature = "tokio")]
    pub(super) fn from_memory(
        shared: Arc<Shared>,
        name: &ServerName,
        attempt: Attempt,
    ) -> Option<Self> {
        let this = Self::blank(shared, name, attempt);
        let cached = this.read_memory();
        let has_folder = this.shared.cache.as_ref().is_some_and(Cache::has_folder);
        (cached.is_some() || !has_folder).then(|| this.knowing(cached))
    }

    fn blank(shared: Arc<Shared>, name: &ServerName, attempt: Attempt) -> Self {
        Self {
            shared,
            name: name.clone(),
            known: None,
            floor: Strength::Classical,
            attempt,
            listed: None,
            shortened: None,
            early: None,
            kept: OnceLock::new(),
        }
    }

    /// Settles the floor, and whether the hello names the pinned server or the `cached` one.
    fn knowing(mut self, cached: Option<Arc<KnownServer>>) -> Self {
        self.floor = self.remembered_floor();
        let Shared { pin, settings, requirements, .. } = &*self.shared;
        let cached = cached.filter(|known| {
            let algorithm = known.peer.authentication().algorithm;
            self.attempt.uses_cache
                && !known.is_doubted()
                && known.peer.check(requirements).is_ok()
                && self.accepts_chain(&known.peer)
                && settings.algorithms.key_algorithms().any(|offered| offered == algorithm)
        });
        self.known = pin.clone().filter(|pin| pin.has_stored_key()).or(cached);
        self.listed = self.shared.issuers.as_ref().map(KnownIssuers::listed);
        self.shortened = self.shortened_hash();
        self.early = self.early_certificate();
        self
    }

    /// The hash of a signing server's cached chain as it would be sent to us, if that is shorter.
    fn shortened_hash(&self) -> Option<[u8; 32]> {
        let (known, listed) = self.known.as_ref().zip(self.listed.as_ref())?;
        let is_signing = matches!(known.shortcut, Shortcut::CachedCertificate(_));
        let chain = known.peer.chain().filter(|_| is_signing)?;
        chain.certificates().skip(1).find(|der| listed.has(der))?;
        let sent = chain.certificates().skip(1).filter(|der| !listed.has(der));
        let message = certificate_message([chain.leaf()].into_iter().chain(sent)).ok()?;
        hash(self.shared.settings.algorithms.sha256, &message).ok()
    }

    fn early_certificate(&self) -> Option<EarlyCertificate> {
        let kept = self.known.as_ref().filter(|known| known.has_stored_key())?.kept()?;
        let ours = self.shared.credentials.get(kept.credential)?;
        Some(match self.attempt.may_name && kept.may_be_named() {
            true => EarlyCertificate::Kept(kept.credential, ours.leaf_hash),
            false => EarlyCertificate::Whole(kept.credential),
        })
    }

    fn names_certificate(&self) -> bool {
        matches!(self.early, Some(EarlyCertificate::Kept(..)))
    }

    /// After a failure: doubts what the hello relied on, so that later handshakes go without it
    /// until one succeeds, and gives the attempt that may do better. The cache's entry stays, since
    /// anybody on the path can cause a failure.
    pub(super) fn doubt(&self, error: &Error) -> Option<Attempt> {
        if self.names_certificate() {
            self.known.as_ref()?.doubt_kept();
        }
        match error {
            Error::Downgrade { .. } => None,
            Error::KeptCertificateDeclined(_) => Some(self.attempt.with_whole_chain()),
            _ => {
                self.cached_key()?.doubt();
                Some(self.without_cache())
            }
        }
    }

    pub(super) fn without_cache(&self) -> Attempt {
        self.attempt.without_cache(self.names_certificate())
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
        let Shared { cache, settings, allows_downgrade, issuers, .. } = &*self.shared;
        if let Some(issuers) =
            issuers.as_ref().filter(|_| negotiated.protocol != Protocol::KemtlsPdk)
        {
            issuers.learn(server.issuers());
        }
        let kept = self.kept.get().copied();
        let is_unchanged = self.known.as_ref().is_some_and(|known| {
            !known.set_kept(kept, negotiated.kept_certificate)
                && known.strength == strength
                && known.peer.chain() == server.chain()
        });
        let remembers = cache.is_some() || settings.resumption;
        let is_news = remembers && !negotiated.resumed && !is_unchanged;
        let is_no_weaker = is_news && self.raise_floor(server, strength);
        let cache = cache.as_ref().filter(|_| is_no_weaker && server.chain().is_some());
        let stored = cache.map(|cache| {
            cache.remember(&self.name, KnownServer::new(server.clone(), strength, kept, settings)?);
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

    /// Adds to a failure what only we know: why we refused a group, what we offered, or
    /// that we named our certificate.
    pub(super) fn explain(&self, failure: Failure) -> Error {
        let Shared { narrowed, settings, .. } = &*self.shared;
        let refused = |alert, narrowings, offer: ClientOffer| Error::OfferRefused {
            alert,
            narrowings,
            offer: Some(offer.into()),
            large_hello: None,
        };
        match failure {
            Failure::Protocol(ProtocolError::AlertReceived(
                alert @ (Alert::HANDSHAKE_FAILURE | Alert::INSUFFICIENT_SECURITY),
            )) => refused(alert, narrowed.clone(), ClientOffer::algorithms(settings)),
            Failure::Protocol(ProtocolError::AlertReceived(
                alert @ Alert::NO_APPLICATION_PROTOCOL,
            )) if !settings.alpn.is_empty() => {
                refused(alert, Vec::new(), ClientOffer::protocols(settings))
            }
            Failure::Protocol(ProtocolError::GroupRefused(group)) => {
                Error::Downgrade { name: self.name.clone(), group: Some(group) }
            }
            // A server that lacks the certificate sends a decoy. One that lacks the extension cannot
            // parse the short form.
            Failure::Protocol(
                ProtocolError::Misbehaved { reason: Misbehaviour::WrongFinished, .. }
                | ProtocolError::AlertReceived(Alert::DECODE_ERROR),
            ) if self.names_certificate() => {
                Error::KeptCertificateDeclined(Box::new(failure.into()))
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
        let Shared { trust, settings, credentials, issuers, .. } = &*self.shared;
        let Stored { chain, is_group_strong, kept } = cache.in_folder(&self.name, settings)?;
        let chain: Vec<_> = chain.certificates().collect();
        let note = |server: &Peer| {
            let strength = Strength::of(server, is_group_strong);
            self.raise_floor(server, strength);
            strength
        };
        let Ok(server) = self.validate(&chain) else {
            // A CRL that is stale or missing keeps a chain from use, but excuses no downgrade.
            let roots = trust.clone()?.with_crls([]).ok()?;
            let purpose = Purpose::Server(&self.name);
            note(&Peer::validate(&roots, None, &chain, purpose, self.now()).ok()?);
            return None;
        };
        issuers.as_ref().inspect(|issuers| issuers.learn(server.issuers()));
        let is_kept = |ours: &Credential| ours.is_kem() && kept.contains(&ours.leaf_hash);
        let kept = credentials.iter().position(is_kept).filter(|_| settings.kept_certificate);
        let known = KnownServer::new(server.clone(), note(&server), kept, settings).ok()?;
        Some(cache.remember(&self.name, known))
    }

    /// Learns the issuers of other servers in the cache's folder. Others may write there, so only
    /// those count that lead to our roots.
    fn learn_issuers_from_folder(&self) -> Option<()> {
        let Shared { trust, settings, cache, issuers, .. } = &*self.shared;
        let (cache, issuers) = cache.as_ref().filter(|it| it.has_folder()).zip(issuers.as_ref())?;
        let roots = trust.clone()?.with_crls([]).ok()?;
        for chain in cache.latest_chains(settings) {
            let cas: Vec<_> = chain.certificates().skip(1).collect();
            if !cas.iter().all(|der| issuers.listed().has(der))
                && let Ok(path) = roots.complete(&cas, &[], Purpose::Any, self.now())
            {
                issuers.learn([path.chain.leaf()].into_iter().chain(path.issuers()));
            }
        }
        Some(())
    }

    /// Whether the file has a post-quantum chain that is in date, and that our roots cannot judge.
    /// Another user of the folder may rely on it to refuse a downgrade.
    fn file_may_protect_others(&self, cache: &Cache) -> bool {
        let Shared { trust, settings, .. } = &*self.shared;
        let Some((Stored { chain, .. }, roots)) =
            cache.in_folder(&self.name, settings).zip(trust.as_ref())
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
            Shared { trust: Some(roots), .. } => {
                Ok(Peer::validate(roots, self.listed.as_deref(), chain, purpose, now)?)
            }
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
