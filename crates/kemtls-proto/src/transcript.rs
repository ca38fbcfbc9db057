//! The transcript hash, and what replaces the first ClientHello in it after a retry.

use alloc::{boxed::Box, vec::Vec};
use core::any::Any;

use kemtls_traits::{Digest, Hash, HashState};

use crate::{Error, message::kind};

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

    /// Adds the messages, and runs `work`. That may hand its argument to a KEM, which then does the
    /// hashing in its idle time.
    pub(crate) fn add_beside<T>(
        &mut self,
        messages: &[&[u8]],
        work: impl FnOnce(&mut dyn Any) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (mut work, mut result) = (Some(work), None);
        self.0.update_beside(messages, &mut |hashing| {
            if let Some(work) = work.take() {
                result = Some(work(hashing));
            }
        });
        result.unwrap_or(Err(Error::Misuse("a hash must run the work that it is given")))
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
