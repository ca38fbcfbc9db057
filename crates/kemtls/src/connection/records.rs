//! Receiving without a copy, and without reading ahead of a record.

use std::io;

use super::Connection;
use crate::Error;

/// A record's type, version and length (RFC 8446, section 5.1).
const HEADER_LEN: usize = 5;

impl Connection {
    /// How many bytes, one at least, complete the current record or its header. Ask when nothing is
    /// [`unread`](Self::unread).
    ///
    /// A caller that receives no more than this leaves all later records on its transport, where
    /// `poll` sees them, and so too whatever follows the peer's close_notify.
    pub fn missing(&self) -> usize {
        let held = self.incoming.filled();
        let body = match *held {
            [_, _, _, high, low, ..] => u16::from_be_bytes([high, low]).into(),
            _ => 0,
        };
        (HEADER_LEN + body).saturating_sub(held.len()).max(1)
    }

    /// As [`receive`](Self::receive), for the bytes that `read` puts into room of this length. It
    /// gives their count, or `read`'s error as [`Error::Io`], which leaves the connection unharmed.
    pub fn receive_with(
        &mut self,
        len: usize,
        read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> Result<usize, Error> {
        let filled = self.fill_with(len, read).inspect_err(|_| self.release_buffers());
        let filled = filled.map_err(Error::Io)?;
        self.receive(&[]).map(|()| filled)
    }
}
