//! Eight Keccak states, laid out for vectors.

/// How many states a [`States`] holds.
pub const LANES: usize = 8;

/// Word `w` of state `lane` is `self.0[w][lane]`. It is wiped when dropped.
///
/// The methods panic on a lane past [`LANES`] and on bytes past the 200 of a state.
#[derive(Clone, Default)]
#[repr(align(64))]
pub struct States(pub [[u64; LANES]; 25]);

impl States {
    /// All zero.
    #[inline]
    pub fn new() -> Self {
        Self([[0; LANES]; 25])
    }

    /// Adds `bytes` to one state, from its byte `offset` on.
    pub fn xor_bytes(&mut self, lane: usize, offset: usize, bytes: &[u8]) {
        xor_bytes(offset, bytes, |word, value| self.0[word][lane] ^= value);
    }

    /// Copies from one state, from its byte `offset` on.
    pub fn read_bytes(&self, lane: usize, offset: usize, bytes: &mut [u8]) {
        read_bytes(offset, bytes, |word| self.0[word][lane]);
    }
}

impl Drop for States {
    fn drop(&mut self) {
        crate::wipe(&mut self.0);
    }
}

#[inline(always)]
pub(crate) fn xor_bytes(offset: usize, bytes: &[u8], mut xor: impl FnMut(usize, u64)) {
    let little_endian = |bytes: &[u8]| bytes.iter().rfold(0, |all, &b| all << 8 | u64::from(b));
    let (head, rest) = bytes.split_at(bytes.len().min(offset.wrapping_neg() % 8));
    if !head.is_empty() {
        xor(offset / 8, little_endian(head) << (offset % 8 * 8));
    }
    let (first, (words, tail)) = (offset.div_ceil(8), rest.as_chunks());
    for (i, word) in words.iter().enumerate() {
        xor(first + i, u64::from_le_bytes(*word));
    }
    if !tail.is_empty() {
        xor(first + words.len(), little_endian(tail));
    }
}

#[inline(always)]
pub(crate) fn read_bytes(offset: usize, bytes: &mut [u8], word: impl Fn(usize) -> u64) {
    let (head, rest) = bytes.split_at_mut(bytes.len().min(offset.wrapping_neg() % 8));
    if !head.is_empty() {
        head.copy_from_slice(&word(offset / 8).to_le_bytes()[offset % 8..][..head.len()]);
    }
    let (first, (words, tail)) = (offset.div_ceil(8), rest.as_chunks_mut());
    for (i, bytes) in words.iter_mut().enumerate() {
        *bytes = word(first + i).to_le_bytes();
    }
    if !tail.is_empty() {
        tail.copy_from_slice(&word(first + words.len()).to_le_bytes()[..tail.len()]);
    }
}
