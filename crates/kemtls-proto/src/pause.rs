//! Stopping before a costly step of a handshake, and going on later.
//!
//! A pause lets a program have a private key used by another process, or move a slow step to
//! another thread. It costs nothing unless it is taken: the step's input is copied and boxed only
//! then. A context that leaves [`Context::PAUSES`] false links none of this module.

use alloc::{boxed::Box, vec::Vec};

use kemtls_traits::{Group, KeyAlgorithm, SignatureScheme};

use crate::{
    Context, Error,
    message::{Message, count_certificates, kind},
    state::{Cx, Next, State},
};

/// A step of a handshake before which a connection can pause.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Work<'a> {
    /// Signing or decapsulating with one of our private keys.
    OurKey(KeyOperation<'a>),
    /// Making, answering or completing a key share of this group.
    KeyExchange(&'static Group),
    /// Checking the peer's CertificateVerify, or encapsulating to its stored key.
    PeerKey(KeyAlgorithm),
    /// Validating the peer's chain, and encapsulating to its key if that is a KEM's. The peer
    /// chooses the algorithms, so only the size hints at the cost.
    #[non_exhaustive]
    Chain {
        /// The length of the Certificate message, or of the key if that only names a certificate.
        bytes: usize,
        /// How many certificates it holds.
        certificates: usize,
    },
}

/// A signature or a decapsulation that a handshake needs of one of our keys.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct KeyOperation<'a> {
    /// The key's place in [`Context::credentials`].
    pub credential: usize,
    /// The key's algorithm.
    pub algorithm: KeyAlgorithm,
    /// The scheme to sign under; `None` for a decapsulation.
    pub scheme: Option<&'static SignatureScheme>,
    /// The message to sign, or the ciphertext, which has the right length.
    pub input: &'a [u8],
    /// Whether the records written so far let the peer begin a slow decapsulation. A pause is then
    /// worth taking just to send them, so that both sides compute at once.
    pub overlaps: bool,
}

/// A handshake that has stopped before some [`Work`].
pub(crate) trait Paused<C: Context>: Send + Sync {
    fn work(&self) -> Work<'_>;

    /// `state` is the one that the connection held meanwhile. `answer` is the result of a key
    /// operation that the program has done itself.
    fn resume(
        self: Box<Self>,
        state: Box<dyn State<C>>,
        cx: &mut Cx<'_, C>,
        answer: Option<&[u8]>,
    ) -> Next<C>;
}

impl<C: Context> Cx<'_, C> {
    pub(crate) fn pauses_for(&self, work: Work<'_>) -> bool {
        C::PAUSES && self.context.pauses_for(work)
    }

    /// Stops a state in the middle of its message. `paused` holds all that it will need.
    pub(crate) fn pause(&mut self, paused: impl Paused<C> + 'static) -> Next<C> {
        *self.paused = Some(Box::new(paused));
        Ok(Box::new(Suspended))
    }

    /// Hands a message to its state, unless the context wants to pause before that.
    pub(crate) fn deliver(&mut self, state: Box<dyn State<C>>, message: Message<'_>) -> Next<C> {
        if C::PAUSES
            && let Some(work) = state.work(self.context, message)
            && self.context.pauses_for(work)
        {
            *self.paused = Some(Box::new(Undelivered { work, message: message.raw.into() }));
            return Ok(state);
        }
        state.receive(self, message)
    }
}

/// The work in a message, if it is a Certificate.
pub(crate) fn chain_work(message: Message<'_>) -> Option<Work<'static>> {
    (message.kind == kind::CERTIFICATE).then(|| Work::Chain {
        bytes: message.raw.len(),
        certificates: count_certificates(message),
    })
}

/// A message that its state has yet to see.
struct Undelivered {
    work: Work<'static>,
    message: Vec<u8>,
}

impl<C: Context> Paused<C> for Undelivered {
    fn work(&self) -> Work<'_> {
        self.work
    }

    fn resume(
        self: Box<Self>,
        state: Box<dyn State<C>>,
        cx: &mut Cx<'_, C>,
        _: Option<&[u8]>,
    ) -> Next<C> {
        state.receive(cx, Message::new(&self.message))
    }
}

/// Stands in for a state that has moved into its pause.
struct Suspended;

impl<C: Context> State<C> for Suspended {
    fn receive(self: Box<Self>, _: &mut Cx<'_, C>, _: Message<'_>) -> Next<C> {
        Err(Error::Misuse("the handshake is paused").into())
    }
}
