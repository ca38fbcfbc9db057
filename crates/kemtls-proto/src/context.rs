//! What the engine asks of its program on either side: settings, credentials and peers.

use kemtls_traits::{KeyAlgorithm, KeyRef, Random};

use crate::{Authentication, Failure, IssuerId, Settings, Work};

/// What a connection needs from its program, on either side. Each connection owns one, which is
/// usually a reference or a handle to something shared. Its answers must not change while the
/// connection lives.
pub trait Context {
    /// What the verifier learns of a peer.
    type Peer: Peer;
    /// A certificate chain of ours, with its key.
    type Credential: Credential;
    /// The source of randomness.
    type Random: Random;
    /// What its connections fail with: [`Error`](crate::Error), or a type that can also hold the
    /// verifier's refusals.
    type Error: Failure;

    /// Whether its connections can pause, which an [external key](CredentialKey::External) needs.
    /// If not, the code for pausing is not linked.
    const PAUSES: bool = false;

    /// Set this for a client with little memory. Its first flight is then written by
    /// [`write_first_flight`](crate::Connection::write_first_flight), a record at a time, and what
    /// it allocates does not depend on how the server cuts its messages into records. It must have
    /// one cipher suite and [only PDK](crate::ClientContext::PDK_ONLY), and can neither pause nor
    /// [retry](crate::ClientContext::RETRIES).
    const PACED: bool = false;

    /// What to offer and accept.
    fn settings(&self) -> &Settings;

    /// Our credentials, which must not change during a handshake. Among equally good ones, the
    /// first is used.
    fn credentials(&self) -> &[Self::Credential];

    /// The CA certificates that our verifier can add to a chain, and that the peer need not send.
    /// The first [`MAX_KNOWN_ISSUERS`](crate::MAX_KNOWN_ISSUERS) are listed.
    fn known_issuers(&self) -> &[IssuerId] {
        &[]
    }

    /// Receives each traffic secret, under its `SSLKEYLOGFILE` label.
    fn log_secret(&self, _label: &str, _client_random: &[u8; 32], _secret: &[u8]) {}

    /// Whether to pause before this step, if [`PAUSES`](Self::PAUSES) is set. A connection always
    /// pauses for an external key, and does not ask.
    fn pauses_for(&self, _work: Work<'_>) -> bool {
        false
    }
}

/// A peer whose key is trusted. Whether it holds that key is for the handshake to show.
pub trait Peer: Clone + Send + Sync + 'static {
    /// The algorithm of its key, and the strength of its chain.
    fn authentication(&self) -> Authentication;

    /// Its key, as a SubjectPublicKeyInfo's BIT STRING holds it. Needed only of a peer that
    /// came from a chain.
    fn public_key(&self) -> &[u8];

    /// Whether the verifier had to add [known issuers](Context::known_issuers) to its chain.
    fn issuers_omitted(&self) -> bool {
        false
    }
}

/// A certificate chain of ours, with its private key.
pub trait Credential {
    /// The chain as [`certificate_message`](crate::certificate_message) encodes it. It is sent
    /// from where it lies, which may be flash.
    fn certificate_message(&self) -> &[u8];

    /// The leaf's private key.
    fn key(&self) -> CredentialKey<'_>;

    /// Whether the leaf's key and every signature on the chain are post-quantum.
    fn is_post_quantum(&self) -> bool;

    /// The schemes of the signatures on the chain, so that one which the peer can check is sent.
    fn chain_schemes(&self) -> &[u16] {
        &[]
    }

    /// The id of each certificate after the leaf, in the chain's order. Without them the chain is
    /// always sent whole.
    fn issuer_ids(&self) -> &[IssuerId] {
        &[]
    }

    /// Whether a certificate of the chain names this DER distinguished name as its issuer. A client
    /// prefers a chain from a CA that the server names.
    fn is_under(&self, _authority: &[u8]) -> bool {
        false
    }
}

/// Where a credential's private key is.
#[derive(Clone, Copy)]
pub enum CredentialKey<'a> {
    /// In this process, for the engine to use.
    Local(KeyRef<'a>),
    /// Elsewhere. The connection pauses, and the program gives it the key's result with
    /// [`resume_with`](crate::Connection::resume_with).
    External(KeyAlgorithm),
}

impl CredentialKey<'_> {
    /// The key's row in the table.
    #[inline(always)] // A device with only a KEM key then drops the code for other keys.
    pub const fn algorithm(self) -> KeyAlgorithm {
        match self {
            Self::Local(key) => key.algorithm(),
            Self::External(algorithm) => algorithm,
        }
    }

    pub(crate) fn is_kem(self) -> bool {
        matches!(self.algorithm(), KeyAlgorithm::Kem(_))
    }
}

impl<'a> From<KeyRef<'a>> for CredentialKey<'a> {
    fn from(key: KeyRef<'a>) -> Self {
        Self::Local(key)
    }
}
