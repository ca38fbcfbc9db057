//! The symmetric functions, in which ML-KEM and Kyber's variants differ (FIPS 203, section 4.1).

use zeroize::Zeroize;

use crate::{
    poly::MAX_SAMPLE_BLOCK,
    sponge::{SHA3_256, SHA3_512, SHAKE128, SHAKE256, Sponge},
};

/// Hashes two parts, of which the first is a multiple of 8 bytes long.
pub(crate) type Hash<const LEN: usize> = fn([&[u8]; 2], &mut [u8; LEN]);

/// Takes a block of whole 3-byte groups, and tells whether it wants another.
pub(crate) type Take<'a> = &'a mut dyn FnMut(&[u8]) -> bool;

/// H and G.
#[derive(Clone, Copy)]
pub(crate) struct Hashes {
    pub(crate) h: Hash<32>,
    pub(crate) g: Hash<64>,
}

/// The functions that expand a seed.
#[derive(Clone, Copy)]
pub(crate) struct Streams {
    /// Gives the bytes of one matrix entry, for as long as they are wanted.
    pub(crate) xof: fn(seed: &[u8], position: [u8; 2], take: Take<'_>),
    pub(crate) prf: fn(seed: &[u8], nonce: u8, out: &mut [u8]),
    /// ML-KEM's J, and Kyber's KDF.
    pub(crate) kdf: Hash<32>,
}

pub(crate) const SHA3: Hashes = Hashes {
    h: |parts, out| SHA3_256.hash(&parts, out),
    g: |parts, out| SHA3_512.hash(&parts, out),
};

pub(crate) const SHAKE: Streams = Streams {
    xof: shake128_blocks,
    prf: |seed, nonce, out| SHAKE256.hash(&[seed, &[nonce]], out),
    kdf: |parts, out| SHAKE256.hash(&parts, out),
};

/// `cargo xtask firmware` finds this function by name, to hold the public seed fixed.
#[inline(never)]
fn shake128_blocks(seed: &[u8], position: [u8; 2], take: Take<'_>) {
    #[inline(never)]
    fn give(sponge: &Sponge, take: Take<'_>) -> bool {
        let mut block = [0; MAX_SAMPLE_BLOCK];
        sponge.read(&mut block);
        take(&block)
    }

    let mut sponge = Sponge::EMPTY;
    sponge.absorb(&SHAKE128, &[seed, &position]);
    while give(&sponge, take) {
        sponge.permute();
    }
}

/// A secret on the stack, which is wiped where it lies. It must never be moved.
#[repr(align(4))]
pub(crate) struct Wiped<const LEN: usize>(pub(crate) [u8; LEN]);

impl<const LEN: usize> Wiped<LEN> {
    pub(crate) const EMPTY: Self = Self([0; LEN]);
}

impl Wiped<64> {
    pub(crate) fn halves(&self) -> (&[u8], &[u8]) {
        self.0.split_at(32)
    }
}

impl<const LEN: usize> Drop for Wiped<LEN> {
    fn drop(&mut self) {
        self.0.as_mut_slice().zeroize();
    }
}
