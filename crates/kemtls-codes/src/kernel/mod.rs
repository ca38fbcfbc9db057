//! The arithmetic that is worth writing for each CPU.
//!
//! A new kernel is one module that implements [`Arithmetic`], and one entry in
//! [`Kernel::available`], through which the tests and the constant-time check find it.

#![allow(clippy::indexing_slicing, reason = "every index follows from public lengths")]

#[cfg(target_arch = "x86_64")]
mod avx2;
mod counters;
mod hadamard;
mod karatsuba;
mod portable;
#[cfg(test)]
mod tests;

use core::fmt;

pub(crate) use self::{
    counters::{COUNTER_BITS, window_len},
    karatsuba::scratch_len,
};

/// Polynomials are padded to 512 bits, so that no kernel needs code for a partial vector.
pub(crate) const WORDS_PER_VECTOR: usize = 8;

/// Elements of GF(256), modulo x^8 + x^4 + x^3 + x + 1.
pub(crate) type Elements = [u8; 32];

/// Arithmetic that this CPU can run. All kernels give the same results.
#[derive(Clone, Copy)]
pub struct Kernel(pub(crate) &'static dyn Arithmetic);

impl Kernel {
    /// Every kernel that this CPU can run, the fastest first and the portable one last.
    pub fn available() -> impl Iterator<Item = Self> {
        let tuned: [Option<&'static dyn Arithmetic>; _] = [
            #[cfg(target_arch = "x86_64")]
            avx2::detect(),
        ];
        tuned.into_iter().flatten().map(Self).chain([Self::PORTABLE])
    }

    /// Its name, such as `portable` or `avx2`.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    const PORTABLE: Self = Self(&portable::Portable);

    pub(crate) fn fastest() -> Self {
        Self::available().next().unwrap_or(Self::PORTABLE)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Lengths are public. Contents are secret: no branch or address may depend on them.
pub(crate) trait Arithmetic: Sync + core::panic::RefUnwindSafe {
    fn name(&self) -> &'static str;

    /// The full product in GF(2)\[X\] of two factors of one even length. `product` is twice as
    /// long, and `scratch` has [`scratch_len`] words.
    fn multiply(&self, product: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]);

    /// Flips the bit at each position that lies within `words`, which are whole vectors.
    fn flip_bits(&self, words: &mut [u64], positions: &[u32]);

    /// Multiplies element by element.
    fn multiply_elements(&self, a: &Elements, b: &Elements) -> Elements;

    /// Decodes each byte from its `copies` noisy RM(1,7) words.
    fn decode_reed_muller(&self, words: &[u64], copies: usize, bytes: &mut [u8]);

    /// For each bit i, counts the positions p at which bit i + p of `window` is set. `counters`
    /// is [`COUNTER_BITS`] planes of one length, lowest first; the positions lie within a plane,
    /// and `window` has [`window_len`] words.
    fn count(&self, counters: &mut [u64], window: &[u64], positions: &[u32]);
}

/// Adds over the length of the shorter.
#[inline(always)]
pub(crate) fn add(sum: &mut [u64], term: &[u64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum ^= term);
}
