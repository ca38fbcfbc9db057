//! The transcript hash, and what replaces the first ClientHello in it after a retry.

use alloc::{boxed::Box, vec::Vec};

use kemtls_traits::{Digest, Hash, HashState};

use crate::message::kind;

/// The running hash of the handshake messages (RFC 8446, section 4.4.1).
pub(crate) struct Transcript(Box<dyn HashState>);

impl Transcript {
    pub(crate) fn new(hash: &dyn Hash, messages: &[&[u8]]) -> Self {
        let mut state = hash.start();
        messages.iter().for_each(|message| state.update(message));
        Self(state)
    }

    pub(crate) fn add(&mut self, message: &[u8]) {
        self.0.update(message);
    }

    pub(crate) fn hash(&self) -> Digest {
        self.0.current()
    }
}

/// What stands before the second ClientHello: the first one's hash, then the HelloRetryRequest.
pub(crate) fn retry_prefix(hash: &dyn Hash, first_hello: &[u8], retry_request: &[u8]) -> Vec<u8> {
    let digest = hash.hash(&[first_hello]);
    [&[kind::MESSAGE_HASH, 0, 0, digest.len() as u8], &*digest, retry_request].concat()
}
