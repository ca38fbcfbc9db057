//! What one side offers and accepts, and the defaults.

use alloc::vec::Vec;
use core::time::Duration;

use kemtls_traits::{Algorithms, Group, KeyAlgorithm};

/// What one side offers and accepts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Groups and cipher suites, and the KEMs and signatures that the *peer* may authenticate
    /// with. Our own credentials need not be among them.
    pub algorithms: Algorithms,
    /// The signature schemes that our verifier can check on certificates.
    pub certificate_schemes: Vec<u16>,
    /// A client sends shares for these groups. They must be among `algorithms.groups`, and in
    /// that order. The default is the first group, and its classical half if that is listed.
    pub key_shares: Vec<&'static Group>,
    /// Application protocols, preferred first.
    pub alpn: Vec<Vec<u8>>,
    /// A server that shares no application protocol with a client goes on without one, instead
    /// of refusing. Off by default.
    pub allow_other_alpn: bool,
    /// A client sends a session id and a ChangeCipherSpec (RFC 8446, appendix D.4). On by default.
    pub middlebox_compatibility: bool,
    /// A client asks for session tickets; a server sends them. Off by default.
    pub resumption: bool,
    /// Certificates are sent without the issuers that the peer lists in `known_issuers`, and we
    /// list [ours](crate::Context::known_issuers). Off by default.
    pub known_issuers: bool,
    /// A client asks that its KEM certificate be kept, so that it can name it later; a server
    /// keeps such certificates. Off by default.
    pub kept_certificate: bool,
    /// How long after a full handshake a server resumes it, however often. 6 hours by default.
    pub session_lifetime: Duration,
    /// The most bytes in one of the peer's handshake messages. 128 KiB by default.
    pub max_message_size: usize,
    /// Takes the place of `max_message_size` for a Certificate that is due, and for early records
    /// that a server skips. The default is [`certificate_limit`](Self::certificate_limit).
    pub max_certificate_size: Option<usize>,
    /// The most certificates in the peer's chain. 8 by default.
    pub max_chain: usize,
    /// The most plaintext in a record that we send, from 1 to 16,384, the default.
    pub max_fragment: usize,
    /// The most plaintext in a protected record that we ask to be sent, from 63 to 16,384
    /// (RFC 8449). It binds a peer that knows the extension. With `None`, the default, a client
    /// does not send it; a server always honours a client's.
    pub max_incoming_fragment: Option<usize>,
}

impl Settings {
    /// The default of [`session_lifetime`](Self::session_lifetime).
    pub const DEFAULT_SESSION_LIFETIME: Duration = Duration::from_secs(6 * 3600);
    /// The default of [`max_message_size`](Self::max_message_size).
    pub const DEFAULT_MAX_MESSAGE_SIZE: usize = 128 * 1024;
    /// The default of [`max_certificate_size`](Self::max_certificate_size), where it has one.
    pub const DEFAULT_MAX_CERTIFICATE_SIZE: usize = 2 * 1024 * 1024;
    /// The default of [`max_chain`](Self::max_chain).
    pub const DEFAULT_MAX_CHAIN: usize = 8;

    /// Settings that offer all of `algorithms`.
    pub fn new(algorithms: Algorithms) -> Self {
        let mut certificate_schemes = Vec::new();
        for scheme in algorithms.signatures.iter().flat_map(|row| row.schemes) {
            if !certificate_schemes.contains(&scheme.code) {
                certificate_schemes.push(scheme.code);
            }
        }
        let mut key_shares = Vec::new();
        if let Some((first, others)) = algorithms.groups.split_first() {
            let half = first.classical_half.map(|(code, _)| code);
            key_shares.push(*first);
            key_shares.extend(others.iter().find(|group| Some(group.code) == half));
        }
        let max_certificate_size = Self::certificate_limit(&algorithms);
        Self {
            algorithms,
            certificate_schemes,
            key_shares,
            alpn: Vec::new(),
            allow_other_alpn: false,
            middlebox_compatibility: true,
            resumption: false,
            known_issuers: false,
            kept_certificate: false,
            session_lifetime: Self::DEFAULT_SESSION_LIFETIME,
            max_message_size: Self::DEFAULT_MAX_MESSAGE_SIZE,
            max_certificate_size,
            max_chain: Self::DEFAULT_MAX_CHAIN,
            max_fragment: crate::record::MAX_PLAINTEXT,
            max_incoming_fragment: None,
        }
    }

    /// The default of [`max_certificate_size`](Self::max_certificate_size) for these algorithms:
    /// 2 MiB if they include a KEM whose key is too large for a key share, and otherwise none.
    pub fn certificate_limit(algorithms: &Algorithms) -> Option<usize> {
        let is_needed = algorithms.kems.iter().any(|row| row.kem.sizes().exceeds_key_share());
        is_needed.then_some(Self::DEFAULT_MAX_CERTIFICATE_SIZE)
    }

    pub(crate) fn kem_schemes(&self) -> impl Iterator<Item = u16> {
        self.algorithms.kems.iter().map(|row| row.scheme)
    }

    pub(crate) fn signature_schemes(&self) -> impl Iterator<Item = u16> {
        let schemes = self.algorithms.signatures.iter().flat_map(|row| row.schemes);
        schemes.filter(|scheme| scheme.signs_handshakes).map(|scheme| scheme.code)
    }

    pub(crate) fn accepts(&self, algorithm: KeyAlgorithm) -> bool {
        self.algorithms.key_algorithms().any(|offered| offered == algorithm)
    }
}
