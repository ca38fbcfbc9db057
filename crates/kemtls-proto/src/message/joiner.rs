//! Reassembles handshake messages from records (RFC 8446, section 5.1).

use alloc::{borrow::Cow, vec::Vec};

use super::kind;
use crate::{Error, Limit};

const MIN_GROWTH: usize = 2048;

/// Cuts messages out of records. One that lies within a record is used where it lies; only one
/// that spans records is copied, and memory grows as its bytes arrive.
#[derive(Default)]
pub(crate) struct Joiner {
    partial: Vec<u8>,
}

impl Joiner {
    pub(crate) fn is_empty(&self) -> bool {
        self.partial.is_empty()
    }

    /// Takes the memory for a message of `max` bytes now, so that none is taken as it arrives.
    pub(crate) fn reserve(&mut self, max: usize) {
        if self.partial.capacity() == 0 {
            self.partial = Vec::with_capacity(4 + max);
        }
    }

    /// Takes back the memory of the message that was last given out.
    pub(crate) fn reuse(&mut self, mut message: Vec<u8>) {
        message.clear();
        self.partial = message;
    }

    /// Keeps the rest of a record while the connection is paused. A whole message has just been
    /// taken, so nothing else is held.
    pub(crate) fn hold(&mut self, rest: &[u8]) {
        self.partial = rest.into();
    }

    /// Gives back what was [held](Self::hold).
    pub(crate) fn release(&mut self) -> Vec<u8> {
        core::mem::take(&mut self.partial)
    }

    /// Takes from `input` until a message is whole, or `input` is used up. `max_certificate`
    /// takes the place of `max` for a Certificate.
    pub(crate) fn next<'a>(
        &mut self,
        input: &mut &'a [u8],
        max: usize,
        max_certificate: Option<usize>,
    ) -> Result<Option<Cow<'a, [u8]>>, Error> {
        if self.is_empty()
            && let Some(len) = message_len(input, max, max_certificate)?
            && let Some(message) = input.split_off(..len)
        {
            return Ok(Some(Cow::Borrowed(message)));
        }
        loop {
            let len = message_len(&self.partial, max, max_certificate)?;
            if len == Some(self.partial.len()) {
                return Ok(Some(Cow::Owned(core::mem::take(&mut self.partial))));
            }
            if input.is_empty() {
                return Ok(None);
            }
            let wanted = (len.unwrap_or(4) - self.partial.len()).min(input.len());
            self.make_room(wanted, len.unwrap_or(4));
            self.partial.extend_from_slice(input.split_off(..wanted).unwrap_or_default());
        }
    }

    /// Doubles, but never past the message's length.
    fn make_room(&mut self, wanted: usize, message_len: usize) {
        let held = self.partial.len();
        if held + wanted > self.partial.capacity() {
            let more = wanted.max(held).max(MIN_GROWTH);
            self.partial.reserve_exact(more.min(message_len - held));
        }
    }
}

/// The length, with its header, of the message that `bytes` begins.
fn message_len(
    bytes: &[u8],
    max: usize,
    max_certificate: Option<usize>,
) -> Result<Option<usize>, Error> {
    let &[message_kind, high, middle, low, ..] = bytes else { return Ok(None) };
    let size = u32::from_be_bytes([0, high, middle, low]) as usize;
    let (limit, max) = match (message_kind, max_certificate) {
        (kind::CERTIFICATE, Some(max)) => (Limit::CertificateSize, max),
        _ => (Limit::MessageSize, max),
    };
    if size > max {
        return Err(Error::TooLarge { limit, size, max });
    }
    Ok(Some(4 + size))
}
