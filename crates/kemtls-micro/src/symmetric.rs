//! The symmetric functions, in which ML-KEM and Kyber's variants differ (FIPS 203, section 4.1).

use zeroize::Zeroize;

use crate::{
    kernel::BLOCK_LEN,
    sponge::{SHA3_256, SHA3_512, SHAKE128, SHAKE256, Sponge},
};

/// Hashes two parts, of which the first is a multiple of 8 bytes long.
pub(crate) type Hash<const LEN: usize> = fn([&[u8]; 2], &mut [u8; LEN]);

/// Takes the next part of a stream, and tells whether it wants another.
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
    /// The bytes of one matrix entry, in whole groups of 3 and at most [`BLOCK_LEN`] at a time.
    pub(crate) xof: fn(seed: &[u8; 32], position: [u8; 2], take: Take<'_>),
    /// The 64η bytes of one noise polynomial, in whole groups of η.
    pub(crate) prf: fn(seed: &[u8; 32], nonce_and_eta: [u8; 2], take: Take<'_>),
    /// ML-KEM's J, and Kyber's KDF.
    pub(crate) kdf: Hash<32>,
}

pub(crate) const SHA3: Hashes = Hashes {
    h: |parts, out| SHA3_256.hash(&parts, out),
    g: |parts, out| SHA3_512.hash(&parts, out),
};

pub(crate) const SHAKE: Streams = Streams {
    xof: shake128_blocks,
    prf: shake256_quarters,
    kdf: |parts, out| SHAKE256.hash(&parts, out),
};

/// `cargo xtask firmware` finds this function by name, to hold the public seed fixed.
#[inline(never)]
fn shake128_blocks(seed: &[u8; 32], position: [u8; 2], take: Take<'_>) {
    /// The block is not on the stack while the permutation is.
    #[inline(never)]
    fn give(sponge: &mut Sponge, take: Take<'_>) -> bool {
        let mut block = [0; BLOCK_LEN];
        sponge.squeeze(&mut block);
        take(&block)
    }

    let mut sponge = Sponge::new(&SHAKE128);
    sponge.absorb(&[seed, &position]);
    loop {
        sponge.make_room();
        if !give(&mut sponge, take) {
            break;
        }
    }
}

fn shake256_quarters(seed: &[u8; 32], [nonce, eta]: [u8; 2], take: Take<'_>) {
    let (mut sponge, mut buffer) = (Sponge::new(&SHAKE256), Wiped::<48>::EMPTY);
    sponge.absorb(&[seed, &[nonce]]);
    let quarter = buffer.0.get_mut(..16 * usize::from(eta)).unwrap_or_default();
    loop {
        sponge.squeeze(quarter);
        if !take(quarter) {
            break;
        }
    }
}

/// A secret on the stack, which is wiped where it lies. It must never be moved.
#[repr(align(4))]
pub(crate) struct Wiped<const LEN: usize>(pub(crate) [u8; LEN]);

impl<const LEN: usize> Wiped<LEN> {
    pub(crate) const EMPTY: Self = Self([0; LEN]);
}

impl Wiped<64> {
    pub(crate) fn halves(&self) -> (&[u8; 32], &[u8; 32]) {
        (self.0.first_chunk().unwrap_or(&[0; 32]), self.0.last_chunk().unwrap_or(&[0; 32]))
    }
}

impl<const LEN: usize> Drop for Wiped<LEN> {
    fn drop(&mut self) {
        self.0.as_mut_slice().zeroize();
    }
}
