//! SHA-256 (FIPS 180-4) and its HMAC (RFC 2104), for the client. It is public only for the tests.

use core::mem::ManuallyDrop;

use zeroize::optimization_barrier;

use crate::{
    kernel::{
        suite::{INITIAL_HASH, compress},
        words::{copy, wipe_stack},
    },
    symmetric::Wiped,
};

/// Enough for the frames in which a hash is ended or a key is taken. The compression, which lies
/// below them, wipes its own.
const STACK_WORDS: usize = 72;

/// A hash of what has come so far. It is wiped when dropped.
#[derive(Clone)]
#[repr(C)]
pub struct Sha256 {
    len: u64,
    hash: [u32; 8],
    /// The last `len % 64` bytes. It is aligned, which makes it quicker to compress.
    block: [u8; 64],
}

impl Sha256 {
    /// The hash of nothing.
    pub fn new() -> Self {
        Self { len: 0, hash: INITIAL_HASH, block: [0; 64] }
    }

    /// Takes more bytes.
    #[inline(never)]
    pub fn update(&mut self, mut data: &[u8]) {
        let mut used = self.len as usize % 64;
        self.len = self.len.wrapping_add(data.len() as u64);
        while !data.is_empty() {
            if let (0, Some((block, rest))) = (used, data.split_first_chunk()) {
                compress(&mut self.hash, block);
                data = rest;
                continue;
            }
            let len = copy(self.block.get_mut(used..).unwrap_or_default(), data);
            if used + len == 64 {
                compress(&mut self.hash, &self.block);
            }
            (data, used) = (data.get(len..).unwrap_or_default(), 0);
        }
    }

    /// The digest so far. More bytes may follow.
    pub fn finish(&self) -> [u8; 32] {
        let mut digest = [0; 32];
        self.pad_a_copy(&mut digest);
        wipe_stack::<STACK_WORDS>();
        digest
    }

    #[inline(never)]
    fn pad_a_copy(&self, digest: &mut [u8; 32]) {
        ManuallyDrop::new(self.clone()).pad(digest);
    }

    /// Ends the hash.
    #[inline(never)]
    fn pad(&mut self, digest: &mut [u8; 32]) {
        let used = self.len as usize % 64;
        if let Some([first, rest @ ..]) = self.block.get_mut(used..) {
            *first = 0x80;
            rest.fill(0);
        }
        if used >= 56 {
            compress(&mut self.hash, &self.block);
            self.block = [0; 64];
        }
        copy(&mut self.block[56..], &(self.len << 3).to_be_bytes());
        compress(&mut self.hash, &self.block);
        for (bytes, word) in digest.as_chunks_mut().0.iter_mut().zip(&self.hash) {
            *bytes = word.to_be_bytes();
        }
    }
}

impl Default for Sha256 {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Sha256 {
    #[inline(never)]
    fn drop(&mut self) {
        (self.hash, self.block) = ([0; 8], [0; 64]);
        optimization_barrier(self);
    }
}

/// A key, as the hashes of its inner and its outer block. It is wiped when dropped.
#[derive(Default)]
pub struct Hmac([[u32; 8]; 2]);

impl Hmac {
    /// Takes a key of any length. It works in place, since a move would leave a copy behind.
    pub fn set_key(&mut self, key: &[u8]) {
        self.0 = [INITIAL_HASH; 2];
        self.take_key(key);
        wipe_stack::<STACK_WORDS>();
    }

    #[inline(never)]
    fn take_key(&mut self, key: &[u8]) {
        let mut padded = ManuallyDrop::new(Wiped::<64>::EMPTY);
        if key.len() <= 64 {
            copy(&mut padded.0, key);
        } else if let Some(start) = padded.0.first_chunk_mut() {
            hash_behind(&INITIAL_HASH, 0, &[key], start);
            wipe_stack::<STACK_WORDS>();
        }
        for (hash, pad) in self.0.iter_mut().zip([0x3636_3636, 0x3636_3636 ^ 0x5C5C_5C5C]) {
            for word in padded.0.as_chunks_mut().0 {
                *word = (u32::from_ne_bytes(*word) ^ pad).to_ne_bytes();
            }
            compress(hash, &padded.0);
        }
    }

    /// The tag of the parts, joined.
    pub fn sign(&self, parts: &[&[u8]]) -> [u8; 32] {
        let (mut inner, mut tag) = (Wiped::EMPTY, [0; 32]);
        hash_behind(&self.0[0], 64, parts, &mut inner.0);
        hash_behind(&self.0[1], 64, &[&inner.0], &mut tag);
        wipe_stack::<STACK_WORDS>();
        tag
    }
}

/// Ends a hash that has taken `len` bytes in whole blocks. The caller wipes the stack.
#[inline(never)]
fn hash_behind(hash: &[u32; 8], len: u32, parts: &[&[u8]], digest: &mut [u8; 32]) {
    let mut state = ManuallyDrop::new(Sha256 { len: len.into(), hash: *hash, block: [0; 64] });
    parts.iter().for_each(|part| state.update(part));
    state.pad(digest);
}

impl Drop for Hmac {
    fn drop(&mut self) {
        self.0 = [[0; 8]; 2];
        optimization_barrier(self);
    }
}
