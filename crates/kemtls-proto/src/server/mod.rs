//! The server's side of the handshake. Each state waits for one message.
//!
//! [`hello`] reads the ClientHello, asks for another if it lacks our group's share, and picks the
//! flow. Each flow sends its first two messages through [`opening`].
//!
//! | The client | Then |
//! | --- | --- |
//! | has a ticket of ours | [`resumption`], and then [`signed`] without certificates |
//! | has stored a key of ours | [`pdk`] |
//! | has neither | [`certificate`], and then [`kem`] or [`signed`], by our certificate's key |
//!
//! Every flow ends in [`resumption`], which makes the tickets.

mod certificate;
mod hello;
mod kem;
mod offer;
mod opening;
mod pdk;
mod resumption;
mod signed;

use alloc::{boxed::Box, vec::Vec};
use core::{ops::RangeInclusive, time::Duration};

use kemtls_traits::{KemAlgorithm, SecretBytes};
pub use offer::ClientHello;

use crate::{Authentication, Context, Credential, Error, Mismatch, state::State};

/// What a server needs from its program. `server_name` is always what the client asked for.
pub trait ServerContext: Context<Credential: ServerCredential> {
    /// Shows the first ClientHello, before anything is agreed. This is the one moment at which a
    /// context may change its settings and credentials. An error refuses the client.
    fn select(&self, _hello: &ClientHello<'_>) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Whether [`select`](Self::select) made such a change. A name that the client asked for is
    /// then acknowledged.
    fn has_selected(&self) -> bool {
        false
    }

    /// Shows the hello that is being refused for this mismatch, so that the error can tell more.
    fn note_mismatch(&self, _hello: &ClientHello<'_>, _mismatch: Mismatch) {}

    /// Whether clients must show a certificate.
    fn client_auth(&self, server_name: Option<&str>) -> ClientAuth;

    /// Decides whether a client's chain, leaf first and never empty, is trusted.
    fn verify_client(
        &self,
        server_name: Option<&str>,
        chain: &[&[u8]],
    ) -> Result<Self::Peer, Self::Error>;

    /// The DER names of the CAs whose clients are trusted, which guide a client that has several
    /// certificates (RFC 8446, section 4.2.4).
    fn certificate_authorities(&self) -> &[Vec<u8>] {
        &[]
    }

    /// Keeps the chain of a client that asked for that, and whose Finished is verified. It is called
    /// only under [`Settings::kept_certificate`](crate::Settings), and not for a client that named
    /// its certificate.
    fn keep_client(&self, _client: &Self::Peer) {}

    /// The client whose leaf has this SHA-256 and a key of this algorithm, if it is kept and still
    /// trusted, and otherwise a decoy. Anybody can ask, so the two should take equally long.
    fn kept_client(
        &self,
        _algorithm: &'static KemAlgorithm,
        _leaf_hash: &[u8; 32],
    ) -> Result<KeptClient<'_, Self::Peer>, Self::Error> {
        Err(Error::Misuse("kept_certificate is on, but the context keeps none").into())
    }

    /// The time since 1970, for tickets and for passing over expired credentials.
    fn now(&self) -> Duration;

    /// Encrypts and authenticates `session`, which holds a secret, together with what must be
    /// remembered of the client. `None` sends no ticket.
    fn seal_ticket(&self, _session: &[u8], _client: Option<&Self::Peer>) -> Option<Vec<u8>> {
        None
    }

    /// Undoes [`seal_ticket`](Self::seal_ticket). `None` if the ticket is not ours, or its
    /// client is no longer trusted.
    fn open_ticket(&self, _ticket: &[u8]) -> Option<(SecretBytes, Option<Self::Peer>)> {
        None
    }

    /// Whether a session in which the two sides count as authenticated like this may be resumed.
    /// If not, a full handshake follows.
    fn resumes(&self, _server: Authentication, _client: Option<Authentication>) -> bool {
        true
    }
}

/// What a server must know of each of its credentials.
pub trait ServerCredential: Credential {
    /// Whether the certificate is for this host name, which is in lower case.
    fn is_for(&self, server_name: &str) -> bool;

    /// The SHA-256 of the leaf's SubjectPublicKeyInfo, by which PDK clients name the key.
    fn fingerprint(&self) -> &[u8; 32];

    /// The SHA-256 of [`Credential::certificate_message`], by which clients name a cached chain.
    fn certificate_hash(&self) -> &[u8; 32];

    /// When the chain is valid, as times since 1970. Outside that it is sent only for want of
    /// another, and earns no tickets; a client that pinned its key can still use PDK.
    fn validity(&self) -> RangeInclusive<Duration> {
        Duration::ZERO..=Duration::MAX
    }

    /// Whether its key is kept only for PDK clients that stored it, and its chain is never sent.
    fn is_retired(&self) -> bool {
        false
    }

    /// Whether the certificate holds an IP address. A client that connects to one sends no name.
    fn has_address(&self) -> bool {
        false
    }
}

/// What a server finds under the name of a certificate.
pub enum KeptClient<'a, P> {
    /// The client whose certificate it is.
    Trusted(P),
    /// A public key of the algorithm asked for, whose private key nobody holds. The answer is made
    /// with it as with a client's, and the handshake never completes.
    Decoy(&'a [u8]),
}

/// Whether a server asks for client certificates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientAuth {
    /// It does not.
    None,
    /// A client may stay anonymous, but a certificate that it shows must be trusted.
    Optional,
    /// No handshake completes without a trusted one.
    Required,
}

pub(crate) fn start<C: ServerContext>() -> Box<dyn State<C>> {
    Box::new(hello::AwaitClientHello)
}
