//! The record layer (RFC 8446, section 5).

mod inbound;
mod outbound;
mod protection;
mod size_limit;

use alloc::vec::Vec;

pub(crate) use inbound::{Inbound, Opened};
pub(crate) use outbound::Outbound;
pub(crate) use protection::Protection;
pub(crate) use size_limit::SizeLimit;

use crate::Error;

pub(crate) const HEADER_LEN: usize = 5;
pub(crate) const MAX_PLAINTEXT: usize = 1 << 14;

pub(crate) mod content {
    pub(crate) const CHANGE_CIPHER_SPEC: u8 = 20;
    pub(crate) const ALERT: u8 = 21;
    pub(crate) const HANDSHAKE: u8 = 22;
    pub(crate) const APPLICATION_DATA: u8 = 23;
}

/// Where records for the peer go.
pub trait Output {
    /// Appends room for one record of exactly `len` bytes, which the engine fills at once.
    ///
    /// All earlier records are complete, so an output with a small buffer may send them first.
    /// A record has at most 22 bytes more than [`Settings::max_fragment`](crate::Settings), but
    /// an alert or a KeyUpdate is never cut, and takes up to 27.
    fn append(&mut self, len: usize) -> Result<&mut [u8], Error>;
}

impl Output for Vec<u8> {
    fn append(&mut self, len: usize) -> Result<&mut [u8], Error> {
        let start = self.len();
        self.resize(start + len, 0);
        self.get_mut(start..).ok_or(Error::OutputFailed)
    }
}
