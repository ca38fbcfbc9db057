//! What a handshake agreed on, as it is reported to the program.

use alloc::{string::String, vec::Vec};
use core::fmt;

use kemtls_traits::{CipherSuite, Group, KeyAlgorithm};

/// What a handshake agreed on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Negotiated {
    /// The handshake that ran. A resumption is always [`Protocol::Tls13`].
    pub protocol: Protocol,
    /// The key exchange.
    pub group: &'static Group,
    /// The cipher suite.
    pub cipher_suite: &'static CipherSuite,
    /// How the server proves who it is; after a resumption, how it first did.
    pub server_auth: Authentication,
    /// The same for the client. A server has it only once the client's Finished has come.
    pub client_auth: Option<Authentication>,
    /// The name that the client asked for (SNI), in lower case.
    pub server_name: Option<String>,
    /// The application protocol.
    pub alpn: Option<Vec<u8>>,
    /// The server's chain was replaced by its hash (RFC 7924).
    pub cached_certificate: bool,
    /// A chain, ours or the peer's, went without issuers that its receiver already had.
    pub issuers_omitted: bool,
    /// The client named a certificate that the server had kept, instead of sending it.
    pub kept_certificate: bool,
    /// The client named its certificate, and the handshake went on without that.
    pub kept_certificate_declined: bool,
    /// An earlier session was resumed.
    pub resumed: bool,
    /// The server asked for another key share, which cost a round trip.
    pub hello_retry: bool,
    /// The client offered a stored key, and the handshake went on without it.
    pub stored_key_declined: bool,
}

impl Negotiated {
    /// Whether recorded traffic stays secret from a quantum computer.
    pub fn pq_key_exchange(&self) -> bool {
        self.group.info.is_post_quantum()
    }

    /// Whether the server's key and every signature above it are post-quantum. Against a quantum
    /// computer that is present, [`pq_key_exchange`](Self::pq_key_exchange) must hold too.
    pub fn pq_authentication(&self) -> bool {
        self.server_auth.post_quantum
    }

    /// What `authentication` is worth in a session resumed from this one. Whoever breaks this
    /// key exchange learns the ticket's secret, and can pose as either side.
    pub(crate) fn after_resumption(&self, authentication: Authentication) -> Authentication {
        let post_quantum = authentication.post_quantum && self.pq_key_exchange();
        Authentication { post_quantum, ..authentication }
    }
}

/// The three handshakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// The server decapsulates with the key of the certificate that it sent.
    Kemtls,
    /// The server decapsulates with a key that the client already had.
    KemtlsPdk,
    /// The server signs, or a session is resumed.
    Tls13,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Kemtls => "kemtls",
            Self::KemtlsPdk => "kemtls-pdk",
            Self::Tls13 => "tls13",
        })
    }
}

/// How one side proves who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Authentication {
    /// The algorithm of its key.
    pub algorithm: KeyAlgorithm,
    /// Whether that key, and every signature that vouches for it, is post-quantum.
    pub post_quantum: bool,
}

impl Authentication {
    /// `post_quantum_chain` speaks of the signatures above the key; a pinned key has none, so
    /// for it that is true.
    pub const fn new(algorithm: KeyAlgorithm, post_quantum_chain: bool) -> Self {
        Self { algorithm, post_quantum: post_quantum_chain && algorithm.info().is_post_quantum() }
    }
}

/// What the hellos and EncryptedExtensions settled, before it is known who the peers are.
pub(crate) struct Parameters {
    pub(crate) group: &'static Group,
    pub(crate) cipher_suite: &'static CipherSuite,
    pub(crate) server_name: Option<String>,
    pub(crate) alpn: Option<Vec<u8>>,
    pub(crate) hello_retry: bool,
    pub(crate) stored_key_offered: bool,
    pub(crate) issuers_omitted: bool,
    /// EncryptedExtensions has `kept_certificate`.
    pub(crate) keeps_certificate: bool,
    pub(crate) naming: Naming,
}

/// What came of naming the client's certificate in place of sending it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Naming {
    NotTried,
    /// It was tried, and no ServerHello has acknowledged it.
    Declined,
    Accepted,
}

impl Naming {
    pub(crate) fn new(is_tried: bool, is_acknowledged: bool) -> Self {
        match (is_tried, is_acknowledged) {
            (false, _) => Self::NotTried,
            (true, false) => Self::Declined,
            (true, true) => Self::Accepted,
        }
    }
}

impl Parameters {
    pub(crate) fn negotiated(self, protocol: Protocol, server_auth: Authentication) -> Negotiated {
        Negotiated {
            protocol,
            group: self.group,
            cipher_suite: self.cipher_suite,
            server_auth,
            client_auth: None,
            server_name: self.server_name,
            alpn: self.alpn,
            cached_certificate: false,
            issuers_omitted: self.issuers_omitted,
            kept_certificate: self.naming == Naming::Accepted,
            kept_certificate_declined: self.naming == Naming::Declined,
            resumed: false,
            hello_retry: self.hello_retry,
            stored_key_declined: self.stored_key_offered && protocol != Protocol::KemtlsPdk,
        }
    }
}
