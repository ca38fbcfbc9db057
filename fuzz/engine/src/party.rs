//! A context for either side, made from a script's set-up.

use std::{cell::RefCell, sync::LazyLock, time::Duration};

use kemtls_proto::*;
use kemtls_traits::{KemAlgorithm, KeyAlgorithm, KeyRef, SecretBytes};

use crate::crypto::{self, CLASSICAL, FILL, KEM, KEY, KEYS, LARGE, Open, SIGNATURE};

/// The bits of a set-up. Each side ignores those that mean nothing to it.
pub(crate) mod setup {
    pub(crate) const KEM_KEY: u32 = 1;
    pub(crate) const SIGNING_KEY: u32 = 1 << 1;
    pub(crate) const ASKS: u32 = 1 << 2;
    pub(crate) const REQUIRES: u32 = 1 << 3;
    pub(crate) const STORED_KEY: u32 = 1 << 4;
    pub(crate) const CACHED_KEM: u32 = 1 << 5;
    pub(crate) const CACHED_SIGNING: u32 = 1 << 6;
    pub(crate) const RESUMPTION: u32 = 1 << 7;
    pub(crate) const TICKET: u32 = 1 << 8;
    pub(crate) const CLASSICAL_SHARE: u32 = 1 << 9;
    pub(crate) const CLASSICAL_ONLY: u32 = 1 << 10;
    pub(crate) const SLOW_ONLY: u32 = 1 << 11;
    pub(crate) const LONG_HASH: u32 = 1 << 12;
    pub(crate) const LARGE_KEM: u32 = 1 << 13;
    pub(crate) const ALPN: u32 = 1 << 14;
    pub(crate) const OTHER_ALPN: u32 = 1 << 15;
    pub(crate) const NO_NAME: u32 = 1 << 16;
    pub(crate) const NO_MIDDLEBOX: u32 = 1 << 17;
    pub(crate) const SMALL_RECORDS: u32 = 1 << 18;
    pub(crate) const SMALL_LIMITS: u32 = 1 << 19;
    /// A client that has only PDK, and no retries.
    pub(crate) const DEVICE: u32 = 1 << 20;
    /// It pauses before every step that it can.
    pub(crate) const PAUSING: u32 = 1 << 21;
    /// It lists its issuer, leaves out the peer's, and as a server names its CA.
    pub(crate) const KNOWN_ISSUERS: u32 = 1 << 22;
    pub(crate) const KEEPING: u32 = 1 << 23;
    /// A client that is `KEEPING` names its certificate. The bit means something else to a server.
    pub(crate) const NAMES: u32 = OTHER_ALPN;
}
use setup::*;

const NAME: &str = "a.test";
const ISSUER_ID: IssuerId = [9; 8];
const AUTHORITY: &[u8] = b"CA";
/// The hash of the one leaf that a server keeps.
pub(crate) const KEPT_LEAF: [u8; 32] = [1; 32];

pub(crate) struct Party<const IS_DEVICE: bool = false> {
    setup: u32,
    settings: Settings,
    pub(crate) ticket: RefCell<Option<Ticket<Known>>>,
}

impl<const IS_DEVICE: bool> Party<IS_DEVICE> {
    pub(crate) fn new(setup: u32) -> Self {
        let has = |bit| setup & bit != 0;
        let groups = if has(SLOW_ONLY) { 2 } else { has(CLASSICAL_ONLY).into() };
        let mut settings = Settings::new(crypto::table(groups, has(LARGE_KEM), has(LONG_HASH)));
        if has(CLASSICAL_SHARE) && groups == 0 {
            settings.key_shares = vec![&CLASSICAL];
        }
        if has(ALPN) {
            settings.alpn = vec![b"h2".into(), b"x".into()];
        }
        settings.allow_other_alpn = has(OTHER_ALPN);
        settings.middlebox_compatibility = !has(NO_MIDDLEBOX);
        settings.resumption = has(RESUMPTION | TICKET);
        (settings.known_issuers, settings.kept_certificate) = (has(KNOWN_ISSUERS), has(KEEPING));
        settings.max_incoming_fragment = has(SMALL_RECORDS).then_some(63);
        if has(SMALL_LIMITS) {
            settings.max_message_size = 400;
            settings.max_certificate_size = has(LARGE_KEM).then_some(800);
            settings.max_chain = 2;
        }
        Self { setup, settings, ticket: RefCell::default() }
    }

    fn has(&self, bits: u32) -> bool {
        self.setup & bits != 0
    }

    /// A certificate is a byte for its kind, and then its key.
    fn verify(&self, chain: &[&[u8]]) -> Result<Known, Error> {
        assert!((1..=self.settings.max_chain).contains(&chain.len()), "the chain's length");
        let peer = Known::read(chain[0]).map(|peer| Known { is_alone: chain.len() == 1, ..peer });
        peer.ok_or_else(|| Error::certificate(Alert::BAD_CERTIFICATE, "untrusted"))
    }
}

#[derive(Clone)]
pub(crate) struct Known {
    kind: u8,
    key: [u8; 4],
    /// It came without an issuer.
    is_alone: bool,
}

const KEM_PEER: Known = Known { kind: 0, key: KEY, is_alone: false };
const SIGNING_PEER: Known = Known { kind: 1, key: KEY, is_alone: false };

impl Known {
    fn read(certificate: &[u8]) -> Option<Self> {
        let (&kind, key) = certificate.split_first()?;
        (kind < 3).then_some(Self { kind, key: *key.first_chunk()?, is_alone: false })
    }

    fn certificate(&self) -> Vec<u8> {
        [&[self.kind], &self.key[..]].concat()
    }
}

impl Peer for Known {
    fn authentication(&self) -> Authentication {
        let algorithm = match self.kind {
            0 => KeyAlgorithm::Kem(&KEM),
            1 => KeyAlgorithm::Signature(&SIGNATURE),
            _ => KeyAlgorithm::Kem(&LARGE),
        };
        Authentication::new(algorithm, true)
    }

    fn public_key(&self) -> &[u8] {
        &self.key
    }

    fn issuers_omitted(&self) -> bool {
        self.is_alone
    }
}

pub(crate) struct Ours {
    id: [u8; 32],
    message: Vec<u8>,
}

static CREDENTIALS: LazyLock<[Ours; 2]> = LazyLock::new(|| {
    [KEM_PEER, SIGNING_PEER].map(|peer| Ours {
        id: [peer.kind; 32],
        message: certificate_message([&peer.certificate()[..], b"issuer"]).unwrap(),
    })
});

impl Credential for Ours {
    fn certificate_message(&self) -> &[u8] {
        &self.message
    }

    fn key(&self) -> CredentialKey<'_> {
        let key = if self.id[0] == 0 {
            KeyRef::Kem(&KEM, &KEYS)
        } else {
            KeyRef::Signing(&SIGNATURE, &KEYS)
        };
        key.into()
    }

    fn is_post_quantum(&self) -> bool {
        self.id[0] == 0
    }

    fn chain_schemes(&self) -> &[u16] {
        &[0x401]
    }

    fn issuer_ids(&self) -> &[IssuerId] {
        &[ISSUER_ID]
    }

    fn is_under(&self, authority: &[u8]) -> bool {
        authority == AUTHORITY
    }
}

impl ServerCredential for Ours {
    fn is_for(&self, server_name: &str) -> bool {
        server_name == NAME
    }

    fn fingerprint(&self) -> &[u8; 32] {
        &self.id
    }

    fn certificate_hash(&self) -> &[u8; 32] {
        &self.id
    }
}

impl<const IS_DEVICE: bool> Context for Party<IS_DEVICE> {
    type Peer = Known;
    type Credential = Ours;
    type Random = &'static Open;
    type Error = Error;

    const PAUSES: bool = !IS_DEVICE;

    fn pauses_for(&self, _: kemtls_proto::Work<'_>) -> bool {
        self.has(PAUSING)
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn known_issuers(&self) -> &[IssuerId] {
        &[[8; 8], ISSUER_ID]
    }

    fn credentials(&self) -> &[Ours] {
        &CREDENTIALS[usize::from(!self.has(KEM_KEY))..1 + usize::from(self.has(SIGNING_KEY))]
    }
}

impl<const IS_DEVICE: bool> ClientContext for Party<IS_DEVICE> {
    const PDK_ONLY: bool = IS_DEVICE;
    const RETRIES: bool = !IS_DEVICE;

    fn server_name(&self) -> Option<&str> {
        (!self.has(NO_NAME)).then_some(NAME)
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<Known, Error> {
        self.verify(chain)
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Known>> {
        self.has(STORED_KEY | DEVICE).then(|| StoredKey::new(KEM_PEER, &KEYS, [0; 32]))
    }

    fn cached_certificate(&self) -> Option<(Known, [u8; 32])> {
        let peer = if self.has(CACHED_KEM) { KEM_PEER } else { SIGNING_PEER };
        let hash = [peer.kind; 32];
        self.has(CACHED_KEM | CACHED_SIGNING).then_some((peer, hash))
    }

    fn shortened_certificate(&self) -> Option<[u8; 32]> {
        self.has(KNOWN_ISSUERS).then_some([FILL; 32])
    }

    fn early_certificate(&self) -> Option<EarlyCertificate> {
        (self.has(NAMES) && self.has(KEM_KEY)).then_some(EarlyCertificate::Kept(0, KEPT_LEAF))
    }

    fn note_kept(&self, credential: usize) {
        assert!(self.has(KEEPING) && self.has(KEM_KEY) && credential == 0, "a promise unasked for");
    }

    fn take_ticket(&self) -> Option<(Ticket<Known>, Duration)> {
        Some((self.ticket.take()?, Duration::from_secs(1)))
    }

    fn store_ticket(&self, ticket: Ticket<Known>) {
        assert!(self.settings.resumption, "a ticket that was not asked for");
        assert!(ticket.lifetime() <= Duration::from_secs(7 * 24 * 3600), "a ticket's lifetime");
        self.ticket.replace(Some(ticket));
    }
}

impl ServerContext for Party {
    fn client_auth(&self, _: Option<&str>) -> ClientAuth {
        match (self.has(REQUIRES), self.has(ASKS)) {
            (true, _) => ClientAuth::Required,
            (false, true) => ClientAuth::Optional,
            (false, false) => ClientAuth::None,
        }
    }

    fn verify_client(&self, _: Option<&str>, chain: &[&[u8]]) -> Result<Known, Error> {
        self.verify(chain)
    }

    fn certificate_authorities(&self) -> &[Vec<u8>] {
        static ALL: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| [b"other".into(), AUTHORITY.into()]);
        if self.has(KNOWN_ISSUERS) { &*ALL } else { &[] }
    }

    fn keep_client(&self, client: &Known) {
        assert!(self.has(KEEPING) && client.kind != SIGNING_PEER.kind, "a client that is not kept");
    }

    fn kept_client(
        &self,
        algorithm: &'static KemAlgorithm,
        leaf_hash: &[u8; 32],
    ) -> Result<KeptClient<'_, Known>, Error> {
        assert!(self.has(KEEPING) && self.has(ASKS | REQUIRES), "a name that is not taken");
        let is_kept = *leaf_hash == KEPT_LEAF && algorithm.scheme == KEM.scheme;
        Ok(if is_kept { KeptClient::Trusted(KEM_PEER) } else { KeptClient::Decoy(&KEY) })
    }

    fn now(&self) -> Duration {
        Duration::from_secs(1 << 30)
    }

    fn seal_ticket(&self, session: &[u8], client: Option<&Known>) -> Option<Vec<u8>> {
        Some([&client.map_or(vec![0xee; 5], Known::certificate), session].concat())
    }

    fn open_ticket(&self, ticket: &[u8]) -> Option<(SecretBytes, Option<Known>)> {
        let (client, session) = ticket.split_at_checked(5)?;
        Some((session.into(), Known::read(client)))
    }
}
