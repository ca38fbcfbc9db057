//! Polynomials in GF(2)\[X\] / (X^n - 1), for an odd n. HQC and BIKE both work in such a ring.

#![allow(clippy::indexing_slicing, reason = "every index follows from the ring's public length")]

use crate::{
    Kernel,
    kernel::WORDS_PER_VECTOR,
    secret::{Buffer, zeroed},
};

/// The coefficient of X^i is bit i mod 64 of word i / 64. There are [`Ring::words`] words, and
/// bits from n upward are zero.
pub(crate) type Polynomial = Buffer<u64>;

#[derive(Clone, Copy)]
pub(crate) struct Ring {
    pub(crate) n: usize,
    pub(crate) kernel: Kernel,
}

impl Ring {
    pub(crate) fn words(self) -> usize {
        self.n.div_ceil(64).next_multiple_of(WORDS_PER_VECTOR)
    }

    pub(crate) fn byte_len(self) -> usize {
        self.n.div_ceil(8)
    }

    pub(crate) fn zero(self) -> Polynomial {
        zeroed(self.words())
    }

    /// Reads at most [`Ring::byte_len`] little-endian bytes, and drops the spare bits.
    pub(crate) fn read(self, bytes: &[u8]) -> Polynomial {
        let mut polynomial = self.zero();
        let (whole, rest) = bytes.as_chunks();
        for (word, bytes) in polynomial.iter_mut().zip(whole) {
            *word = u64::from_le_bytes(*bytes);
        }
        for (i, &byte) in rest.iter().enumerate() {
            polynomial[whole.len()] |= u64::from(byte) << (8 * i);
        }
        self.clear_spare_bits(&mut polynomial);
        polynomial
    }

    /// Whether the last of [`Ring::byte_len`] public bytes has no bit beyond the ring's.
    pub(crate) fn is_canonical(self, bytes: &[u8]) -> bool {
        bytes[self.n / 8] >> (self.n % 8) == 0
    }

    pub(crate) fn clear_spare_bits(self, words: &mut [u64]) {
        words[self.n / 64] &= (1 << (self.n % 64)) - 1;
        words[self.n / 64 + 1..].fill(0);
    }

    /// Adds X^p for each secret position p. Those from n upward are ignored.
    pub(crate) fn add_sparse(self, sum: &mut [u64], positions: &[u32]) {
        self.kernel.arithmetic.flip_bits(sum, positions);
        self.clear_spare_bits(sum);
    }

    pub(crate) fn sparse(self, positions: &[u32]) -> Polynomial {
        let mut polynomial = self.zero();
        self.add_sparse(&mut polynomial, positions);
        polynomial
    }

    /// Sparse factors are multiplied as dense ones, since their positions are secret.
    pub(crate) fn multiply(self, a: &[u64], b: &[u64]) -> Polynomial {
        self.multiplier().multiply(a, b)
    }

    pub(crate) fn multiplier(self) -> Multiplier {
        let scratch = self.kernel.arithmetic.product_space(self.factor_len());
        Multiplier { ring: self, space: zeroed(2 * self.words() + scratch) }
    }

    /// The remainder of a product of two polynomials of the ring.
    pub(crate) fn reduce(self, product: &[u64]) -> Polynomial {
        let (top, shift) = (self.n / 64, self.n % 64);
        let mut reduced = self.zero();
        let terms = product.iter().zip(product[top..].iter().zip(&product[top + 1..]));
        for (word, (low, (high, higher))) in reduced[..=top].iter_mut().zip(terms) {
            *word = low ^ (high >> shift) ^ (higher << (64 - shift));
        }
        self.clear_spare_bits(&mut reduced);
        reduced
    }

    /// Two copies end to end, padded to `len` words, so that every rotation is a window.
    pub(crate) fn doubled(self, a: &[u64], len: usize) -> Buffer<u64> {
        let (top, shift) = (self.n / 64, self.n % 64);
        let mut doubled = zeroed(len);
        doubled[..=top].copy_from_slice(&a[..=top]);
        doubled[top] |= a[0] << shift;
        for (word, pair) in doubled[top + 1..].iter_mut().zip(a[..=top].windows(2)) {
            *word = (pair[0] >> (64 - shift)) | (pair[1] << shift);
        }
        doubled[2 * top + 1] = a[top] >> (64 - shift);
        doubled
    }

    fn factor_len(self) -> usize {
        2 * self.n.div_ceil(128)
    }
}

/// Scratch space for a series of products, so that it is allocated and wiped only once.
pub(crate) struct Multiplier {
    ring: Ring,
    space: Buffer<u64>,
}

impl Multiplier {
    pub(crate) fn multiply(&mut self, a: &[u64], b: &[u64]) -> Polynomial {
        let (ring, len) = (self.ring, self.ring.factor_len());
        let (product, scratch) = self.space.split_at_mut(2 * ring.words());
        ring.kernel.arithmetic.multiply(&mut product[..2 * len], &a[..len], &b[..len], scratch);
        ring.reduce(product)
    }
}

/// Turns random words into as many distinct positions below `range`, with no rejection. This is
/// Sendrier's sampler, which is Algorithm 1 of HQC (section 2.6.2) and Algorithm 3 of BIKE.
pub(crate) fn to_distinct_positions(kernel: Kernel, words: &mut [u32], range: usize) {
    for (i, word) in (0..).zip(words.iter_mut()) {
        *word = i + ((u64::from(*word) * u64::from(range as u32 - i)) >> 32) as u32;
    }
    kernel.arithmetic.replace_repeats(words);
}

/// Fills `bytes` with the lowest coefficients.
pub(crate) fn write(words: &[u64], bytes: &mut [u8]) {
    let (whole, rest) = bytes.as_chunks_mut();
    for (bytes, word) in whole.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
    for (i, byte) in rest.iter_mut().enumerate() {
        *byte = (words[whole.len()] >> (8 * i)) as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded::{self, RING_LENGTHS, bit, rings};

    #[test]
    fn on_every_kernel_a_product_is_the_sum_of_rotations() {
        let mut stream = seeded::stream();
        for ring in rings(&RING_LENGTHS) {
            let (n, dense) = (ring.n, seeded::dense(&mut stream, ring));
            let positions = [0, 63, 64, n / 2, n - 1];
            let product = ring.multiply(&dense, &ring.sparse(&positions.map(|p| p as u32)));
            for i in 0..64 * ring.words() {
                let sum = positions.iter().fold(0, |sum, p| sum ^ bit(&dense, (i + n - p) % n));
                assert_eq!(bit(&product, i), if i < n { sum } else { 0 }, "{n}: {i}");
            }
        }
    }

    #[test]
    fn on_every_kernel_a_position_that_is_taken_gives_way_to_its_index() {
        for kernel in Kernel::available() {
            let mut words = [u32::MAX; 4];
            to_distinct_positions(kernel, &mut words, 100);
            assert_eq!(words, [0, 1, 2, 99]);
        }
    }

    #[test]
    fn on_every_kernel_positions_beyond_the_ring_are_ignored() {
        for ring in rings(&RING_LENGTHS) {
            let n = ring.n as u32;
            assert_eq!(*ring.sparse(&[n, n + 64, 2 * n, 1 << 31, u32::MAX]), *ring.zero());
        }
    }
}
