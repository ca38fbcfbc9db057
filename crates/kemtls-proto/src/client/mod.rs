//! The client's side of the handshake. Each state waits for one message.
//!
//! [`hello`] writes the ClientHello, with [`early_auth`] where our Certificate follows it at once.
//! [`first_flight`] hands both out a record at a time, for a client that cannot buffer them.
//! [`server_hello`] reads the answer, which picks the flow:
//!
//! | The server | Then |
//! | --- | --- |
//! | took our stored key | [`pdk`] |
//! | took our ticket | [`signed`], without certificates |
//! | took neither | [`certificate`], and then [`kem`] or [`signed`], by the certificate's key |
//!
//! Every flow ends in [`connected`].

mod certificate;
mod connected;
mod early_auth;
mod encrypted_extensions;
mod first_flight;
mod hello;
mod kem;
mod pdk;
mod server_hello;
mod signed;

use core::time::Duration;

pub use connected::Ticket;
pub(crate) use first_flight::BeforeFlight;
pub use first_flight::Unwritten;
pub(crate) use hello::start;
use kemtls_traits::{EncapsulationKey, Group};

use crate::Context;

/// What a client needs from its program.
pub trait ClientContext: Context {
    /// Set this where only the PDK handshake is wanted. The code of the other flows is then not
    /// linked, and a server that declines the key ends in
    /// [`StoredKeyDeclined`](crate::Error::StoredKeyDeclined).
    const PDK_ONLY: bool = false;

    /// Clear this where memory would not hold a second ClientHello and a cookie. A
    /// HelloRetryRequest then ends the handshake, so every group should have a key share.
    const RETRIES: bool = true;

    /// The host name to send (SNI); `None` for an address.
    fn server_name(&self) -> Option<&str>;

    /// Decides whether a chain, leaf first and never empty, is that of the server wanted.
    fn verify_server(&self, chain: &[&[u8]]) -> Result<Self::Peer, Self::Error>;

    /// Whether this server may choose that group among those offered.
    fn accepts_group(&self, _group: &Group) -> bool {
        true
    }

    /// The server's KEM key, if it is known and trusted: the client then tries PDK.
    fn stored_key(&self) -> Option<StoredKey<'_, Self::Peer>> {
        None
    }

    /// A server whose chain is known and still trusted, with the SHA-256 of its Certificate
    /// message: the client then asks not to be sent the chain (RFC 7924).
    fn cached_certificate(&self) -> Option<(Self::Peer, [u8; 32])> {
        None
    }

    /// The SHA-256 of that cached message without our [known issuers](Context::known_issuers), if
    /// it holds any. Both hashes are offered, since the server may not know that extension.
    fn shortened_certificate(&self) -> Option<[u8; 32]> {
        None
    }

    /// What follows a hello that offers the stored key. By default it is the whole chain of our
    /// strongest KEM credential.
    fn early_certificate(&self) -> Option<EarlyCertificate> {
        None
    }

    /// The server, whose Finished is verified, keeps the certificate at this place in
    /// [`Context::credentials`]. Remember that with its key.
    fn note_kept(&self, _credential: usize) {}

    /// The server has sent a CertificateRequest.
    fn note_certificate_request(&self) {}

    /// A ticket from this server that is within its lifetime, and its age. It should be handed
    /// out only once.
    fn take_ticket(&self) -> Option<(Ticket<Self::Peer>, Duration)> {
        None
    }

    /// Receives a ticket, if [`Settings::resumption`](crate::Settings) is on.
    fn store_ticket(&self, _ticket: Ticket<Self::Peer>) {}
}

/// A KEM credential, by its place in [`Context::credentials`], and the form in which it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EarlyCertificate {
    /// Its whole chain.
    Whole(usize),
    /// Only this SHA-256 of its leaf's DER, which needs [`Settings::kept_certificate`]. If the server
    /// does not have the chain, the handshake ends in
    /// [`WrongFinished`](crate::Misbehaviour::WrongFinished), and another must send it whole.
    ///
    /// [`Settings::kept_certificate`]: crate::Settings::kept_certificate
    Kept(usize, [u8; 32]),
}

/// A server's KEM key, pinned or kept from a validated chain.
pub struct StoredKey<'a, P> {
    server: P,
    key: &'a dyn EncapsulationKey,
    fingerprint: [u8; 32],
}

impl<'a, P> StoredKey<'a, P> {
    /// `fingerprint` is the SHA-256 of the key's SubjectPublicKeyInfo, as it was certified or
    /// pinned.
    pub fn new(server: P, key: &'a dyn EncapsulationKey, fingerprint: [u8; 32]) -> Self {
        Self { server, key, fingerprint }
    }
}
