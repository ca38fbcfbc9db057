//! What the engine is told for one attempt to connect.

use alloc::vec::Vec;
use core::{
    slice,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use kemtls_proto::{
    Authentication, ClientContext, Context, EarlyCertificate, Peer, Settings, StoredKey,
};
use kemtls_traits::{Algorithms, CryptoError, KemAlgorithm, KeyAlgorithm, Random, SecretBytes};

use super::{
    KeyKind, board::Suite, config::Profile, identity::Identity, server_key::ServerKey, size::Needs,
};
use crate::kernel::words::copy;

/// One way to try the server. A connection goes through these in a fixed order, and each at most once.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub(super) is_spare: bool,
    names_certificate: bool,
    is_last_key: bool,
}

impl Attempt {
    /// The key that worked last. `may_name` needs a caller that can dial again.
    pub(super) fn first(profile: &Profile<'_>, may_name: bool) -> Self {
        Self {
            is_spare: profile.prefers_spare(),
            names_certificate: may_name && profile.is_kept(),
            is_last_key: !profile.has_spare(),
        }
    }

    /// No refusal is authenticated, so which one came does not choose what follows: the whole chain
    /// under the same key, and then the other key.
    pub(super) fn next(self) -> Option<Self> {
        match self {
            Self { names_certificate: true, .. } => Some(Self { names_certificate: false, ..self }),
            Self { is_last_key: true, .. } => None,
            _ => Some(Self { is_spare: !self.is_spare, is_last_key: true, ..self }),
        }
    }

    pub(super) fn names_certificate(self) -> bool {
        self.names_certificate
    }
}

/// The engine's context.
pub(super) struct Device<'a> {
    profile: &'a Profile<'a>,
    settings: Settings,
    server: &'a ServerKey<'a>,
    fingerprint: [u8; 32],
    early_certificate: EarlyCertificate,
    is_kept: AtomicBool,
}

impl<'a> Device<'a> {
    pub(super) fn new(
        profile: &'a Profile<'a>,
        attempt: Attempt,
        suite: &Suite<'_>,
        needs: &Needs,
    ) -> Self {
        let (server, sha256) = (profile.server_key(attempt.is_spare), suite.hash());
        let (groups, kems) = (slice::from_ref(&server.row.group), slice::from_ref(&server.row.key));
        let mut settings = Settings::new(Algorithms::new(groups, kems, &[], suite.rows(), sha256));
        settings.middlebox_compatibility = false;
        settings.kept_certificate = true;
        settings.max_message_size = needs.message;
        settings.max_fragment = profile.record_size;
        settings.max_incoming_fragment = Some(profile.record_size);
        settings.alpn = Vec::from_iter(profile.alpn.iter().map(|protocol| protocol.to_vec()));

        let named = profile.identity.as_ref().filter(|_| attempt.names_certificate);
        let early_certificate = named.map_or(EarlyCertificate::Whole(0), |identity| {
            EarlyCertificate::Kept(0, identity.leaf_hash(sha256))
        });
        let (fingerprint, is_kept) = (server.fingerprint(sha256), false.into());
        Self { profile, settings, server, fingerprint, early_certificate, is_kept }
    }

    /// Whether the server, whose Finished is verified, keeps our certificate.
    pub(super) fn is_kept(&self) -> bool {
        self.is_kept.load(Relaxed)
    }
}

impl<'a> Context for Device<'a> {
    type Peer = Pinned;
    type Credential = Identity<'a>;
    type Random = Drawn;
    type Error = kemtls_proto::Error;

    const PACED: bool = true;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[Identity<'a>] {
        self.profile.identity.as_slice()
    }
}

impl ClientContext for Device<'_> {
    const PDK_ONLY: bool = true;
    const RETRIES: bool = false;

    fn server_name(&self) -> Option<&str> {
        self.profile.server_name
    }

    fn verify_server(&self, _: &[&[u8]]) -> Result<Pinned, kemtls_proto::Error> {
        // A server sends a chain only if it has declined the key that we offered.
        Err(kemtls_proto::Error::StoredKeyDeclined)
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Pinned>> {
        let Self { server, fingerprint, .. } = *self;
        Some(StoredKey::new(Pinned(server.row.key), server, fingerprint))
    }

    fn early_certificate(&self) -> Option<EarlyCertificate> {
        // Never `None`, so that the compiler drops the engine's own choice.
        Some(self.early_certificate)
    }

    fn note_kept(&self, _: usize) {
        self.is_kept.store(true, Relaxed);
    }
}

/// The server, which is known by its pinned key alone.
#[derive(Clone)]
pub(super) struct Pinned(&'static KemAlgorithm);

impl Peer for Pinned {
    fn authentication(&self) -> Authentication {
        Authentication::new(KeyAlgorithm::Kem(self.0), true)
    }

    /// The engine asks this only of a peer that came from a chain.
    fn public_key(&self) -> &[u8] {
        &[]
    }
}

/// The randomness of a ClientHello, which is all that a connection uses. It is drawn ahead, so that
/// the connection does not hold the program's source.
pub(super) struct Drawn {
    bytes: SecretBytes,
    used: usize,
}

impl Drawn {
    pub(super) fn new(server: KeyKind, draw: impl FnOnce(&mut [u8]) -> bool) -> Option<Self> {
        // The random and a session id, the seeds of a key and of an encapsulation, and two scalars.
        let len = 64 + 64 + 32 + if server == KeyKind::Hybrid { 64 } else { 0 };
        let mut bytes = SecretBytes::zeroed(len);
        draw(&mut bytes).then_some(Self { bytes, used: 0 })
    }
}

impl Random for Drawn {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        let next = self.bytes.get(self.used..).and_then(|rest| rest.get(..bytes.len()));
        self.used += copy(bytes, next.ok_or(CryptoError::NoRandomness)?);
        Ok(())
    }

    fn discard_unused(&mut self) {
        self.bytes = SecretBytes::zeroed(0);
    }
}
