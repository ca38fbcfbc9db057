//! The arithmetic that has a tuned version, or kernel, for each kind of CPU.
//!
//! A new kernel is one module that implements [`Arithmetic`], and one line in [`Kernel::on`],
//! through which the tests and the constant-time check find it. The modules beside the kernels are
//! generic over a vector type, and are inlined into each.

#![allow(clippy::indexing_slicing, reason = "every index follows from public lengths")]

mod counters;
mod field;
mod hadamard;
mod portable;
mod product;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use core::{
    fmt,
    ops::{BitAnd, BitOr, BitXor},
};

pub(crate) use self::counters::{COUNTER_BITS, counting_space, window_len};

/// Polynomials are padded to 512 bits, so that no kernel needs code for a partial vector.
pub(crate) const WORDS_PER_VECTOR: usize = 8;

/// The most positions that are drawn at once: BIKE's heaviest error, in whole vectors.
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only vector kernels need it"))]
const MOST_POSITIONS: usize = 272;

/// Elements of GF(256), modulo x^8 + x^4 + x^3 + x + 1.
pub(crate) type Elements = [u8; 32];

/// Arithmetic that this CPU can run. All kernels give the same results.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub(crate) arithmetic: &'static dyn Arithmetic,
    pub(crate) keccak: kemtls_simd::Kernel,
}

impl Kernel {
    /// Every kernel that this CPU can run, the fastest first and the portable one last.
    pub fn available() -> impl Iterator<Item = Self> {
        kemtls_simd::Kernel::available().map(Self::on)
    }

    /// Its name: `portable`, `avx2` or `avx512`.
    pub fn name(&self) -> &'static str {
        self.keccak.name()
    }

    pub(crate) fn fastest() -> Self {
        Self::on(kemtls_simd::Kernel::fastest())
    }

    fn on(cpu: kemtls_simd::Kernel) -> Self {
        let tuned = None;
        #[cfg(target_arch = "x86_64")]
        let tuned = tuned.or(x86::arithmetic(cpu));
        Self { arithmetic: tuned.unwrap_or(&portable::Portable), keccak: cpu }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Lengths are public. Contents are secret: no branch or address may depend on them. Slices of
/// words start on a cache line, as a [`Buffer`](crate::secret::Buffer) does.
pub(crate) trait Arithmetic: Sync + core::panic::RefUnwindSafe {
    /// The words of scratch space that a product of factors of `len` words takes.
    fn product_space(&self, len: usize) -> usize;

    /// The full product in GF(2)\[X\] of two factors of one even length. `product` is twice as
    /// long.
    fn multiply(&self, product: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]);

    /// Flips the bit at each position that lies within `words`: at most 128 whole vectors.
    fn flip_bits(&self, words: &mut [u64], positions: &[u32]);

    /// From the last position to the first, replaces by its own index each one that equals a
    /// later one. There are at most [`MOST_POSITIONS`], and each is at least its index and below
    /// 2^31.
    fn replace_repeats(&self, positions: &mut [u32]);

    /// Exchanges bit i of word j with bit j of word i.
    fn transpose(&self, words: &mut [u64; 64]);

    /// Element by element, `a` / `b`, or zero where `b` is zero.
    fn divide(&self, a: &Elements, b: &Elements) -> Elements;

    /// The sum of each row times its factor.
    fn combine(&self, rows: &[Elements], factors: &[u8]) -> Elements;

    /// A multiple of the error locator for at most 62 syndromes, constant term first.
    fn locator(&self, syndromes: &[u8]) -> Elements;

    /// Decodes each byte from its `copies` noisy RM(1,7) words, of which there are at most five.
    fn decode_reed_muller(&self, words: &[u64], copies: usize, bytes: &mut [u8]);

    /// For each bit i, counts the positions p at which bit i + p of `window` is set. `counters`
    /// is [`COUNTER_BITS`] planes of at most 96 vectors, lowest first; the positions lie within a
    /// plane; `window` has [`window_len`] words, and `scratch` has [`counting_space`].
    fn count(&self, counters: &mut [u64], window: &[u64], positions: &[u32], scratch: &mut [u64]);

    /// Sets the bits whose counter reaches `threshold`, and clears the others.
    fn at_least(&self, reached: &mut [u64], counters: &[u64], threshold: u32);
}

/// A vector, as the generic modules see it.
trait Bits: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> {
    /// Every word the same.
    fn splat(word: u64) -> Self;
}

/// Adds over the length of the shorter.
#[inline(always)]
pub(crate) fn add<T: Copy + BitXor<Output = T>>(sum: &mut [T], term: &[T]) {
    for (sum, &term) in sum.iter_mut().zip(term) {
        *sum = *sum ^ term;
    }
}

/// The lower half of each group of `2 * distance` bits, which a step of a transposition moves.
const fn lower_halves(distance: usize) -> u64 {
    u64::MAX / ((1 << distance) + 1)
}
