//! SHA-3 and SHAKE256 over several parts, into memory that is wiped.

use sha3::Digest;
use shake::{ExtendableOutput, Shake256, Update, XofReader};
use zeroize::{Zeroize, Zeroizing};

use crate::secret::{Buffer, zeroed};

/// The first `N` bytes of the digest.
pub(crate) fn hash<D: Digest, const N: usize>(parts: &[&[u8]]) -> Zeroizing<[u8; N]> {
    let mut state = D::new();
    parts.iter().for_each(|part| Digest::update(&mut state, part));
    let mut digest = state.finalize();
    let mut head = Zeroizing::new([0; N]);
    head.iter_mut().zip(&digest).for_each(|(to, from)| *to = *from);
    digest.as_mut_slice().zeroize();
    head
}

/// SHAKE256's output, read in order with nothing skipped.
pub(crate) struct Stream(<Shake256 as ExtendableOutput>::Reader);

impl Stream {
    pub(crate) fn new(parts: &[&[u8]]) -> Self {
        let mut state = Shake256::default();
        parts.iter().for_each(|part| state.update(part));
        Self(state.finalize_xof())
    }

    pub(crate) fn fill(&mut self, bytes: &mut [u8]) {
        self.0.read(bytes);
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Buffer<u8> {
        let mut bytes = zeroed(len);
        self.fill(&mut bytes);
        bytes
    }

    /// Little-endian words.
    pub(crate) fn words(&mut self, count: usize) -> Buffer<u32> {
        let (bytes, mut words) = (self.bytes(4 * count), zeroed(count));
        for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
            *word = u32::from_le_bytes(*bytes);
        }
        words
    }
}
