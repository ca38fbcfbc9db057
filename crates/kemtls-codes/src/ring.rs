//! GF(2)\[X\] / (X^n - 1), for an odd n.

#![allow(clippy::indexing_slicing, reason = "every index follows from the ring's public length")]

use crate::{
    Kernel,
    kernel::{WORDS_PER_VECTOR, add, scratch_len},
    secret::{Buffer, copy_of, zeroed},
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
        self.kernel.0.flip_bits(sum, positions);
        self.clear_spare_bits(sum);
    }

    pub(crate) fn sparse(self, positions: &[u32]) -> Polynomial {
        let mut polynomial = self.zero();
        self.add_sparse(&mut polynomial, positions);
        polynomial
    }

    /// Sparse factors are multiplied as dense ones, since their positions are secret.
    pub(crate) fn multiply(self, a: &[u64], b: &[u64]) -> Polynomial {
        let len = 2 * self.n.div_ceil(128);
        let mut space = zeroed(2 * len + scratch_len(len));
        let (product, scratch) = space.split_at_mut(2 * len);
        self.kernel.0.multiply(product, &a[..len], &b[..len], scratch);

        let (top, shift) = (self.n / 64, self.n % 64);
        let mut reduced = self.zero();
        let high = product[top..].iter().zip(&product[top + 1..]);
        for (word, (low, high)) in reduced[..=top].iter_mut().zip(high) {
            *word = (low >> shift) | (high << (64 - shift));
        }
        add(&mut reduced, &product[..=top]);
        self.clear_spare_bits(&mut reduced);
        reduced
    }

    /// Two copies end to end, padded to `len` words, so that every rotation is a window.
    pub(crate) fn doubled(self, a: &[u64], len: usize) -> Buffer<u64> {
        let (top, shift) = (self.n / 64, self.n % 64);
        let mut doubled = zeroed(len);
        doubled[..=top].copy_from_slice(&a[..=top]);
        for (i, word) in a[..=top].iter().enumerate() {
            doubled[top + i] |= word << shift;
            doubled[top + i + 1] = word >> (64 - shift);
        }
        doubled
    }

    /// The inverse of a unit, where n is prime: a^(2^(n-1) - 2), by Itoh and Tsujii's chain, whose
    /// steps depend on n alone.
    pub(crate) fn invert(self, a: &[u64]) -> Polynomial {
        let target = self.n - 2;
        // Throughout, power = a^(2^k - 1).
        let (mut power, mut k) = (copy_of(a), 1);
        for bit in (0..target.ilog2()).rev() {
            power = self.multiply(&self.square_repeatedly(&power, k), &power);
            k *= 2;
            if (target >> bit) & 1 == 1 {
                power = self.multiply(&self.square_repeatedly(&power, 1), a);
                k += 1;
            }
        }
        self.square_repeatedly(&power, 1)
    }

    /// a^(2^k). Squaring moves coefficient i to 2i mod n, so this is a public permutation.
    fn square_repeatedly(self, a: &[u64], k: usize) -> Polynomial {
        let n = self.n;
        let halve = |x: usize| (x + n * (x & 1)) / 2;
        let stride = (0..k).fold(1, |x, _| halve(x));
        let source = self.doubled(a, 2 * self.words());

        // Coefficient j comes from j·stride. For each place p, the table holds the byte that
        // starts there: the bits at p, p + stride, and so on. One look-up then moves eight bits.
        let mut table = zeroed(8 * n.div_ceil(64));
        let starts: [usize; 8] = core::array::from_fn(|bit| bit * stride % n);
        for (word, row) in table.as_chunks_mut().0.iter_mut().enumerate() {
            for (window, start) in row.iter_mut().zip(starts) {
                let at = start / 64 + word;
                let pair = (u128::from(source[at + 1]) << 64) | u128::from(source[at]);
                *window = (pair >> (start % 64)) as u64;
            }
            transpose(row);
        }

        let (mut result, mut place, step) = (self.zero(), 0, 8 * stride % n);
        for word in result.iter_mut() {
            for byte in 0..8 {
                let entry = table[place / 64 * 8 + place % 8] >> (place & 56);
                *word |= (entry & 0xFF) << (8 * byte);
                place = (place + step).min((place + step).wrapping_sub(n));
            }
        }
        self.clear_spare_bits(&mut result);
        result
    }
}

/// Within each byte's place, exchanges bit i of word j with bit j of word i.
#[inline(always)]
fn transpose(words: &mut [u64; 8]) {
    for (distance, mask, lower) in
        [(1, 0x55, [0, 2, 4, 6]), (2, 0x33, [0, 1, 4, 5]), (4, 0x0F, [0, 1, 2, 3])]
    {
        for i in lower {
            let moved =
                ((words[i] >> distance) ^ words[i + distance]) & u64::from_le_bytes([mask; 8]);
            words[i + distance] ^= moved;
            words[i] ^= moved << distance;
        }
    }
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
    use crate::seeded::{self, RING_LENGTHS, bit};

    fn rings(lengths: &[usize]) -> impl Iterator<Item = Ring> {
        lengths.iter().flat_map(|&n| Kernel::available().map(move |kernel| Ring { n, kernel }))
    }

    #[test]
    fn a_product_is_the_sum_of_rotations() {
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
    fn a_unit_times_its_inverse_is_one() {
        let mut stream = seeded::stream();
        for ring in rings(&[12323, 24659, 40973]) {
            let unit = ring.sparse(&seeded::positions(&mut stream, 71, ring.n));
            assert_eq!(ring.multiply(&unit, &ring.invert(&unit)), ring.sparse(&[0]));
        }
    }

    #[test]
    fn positions_beyond_the_ring_are_ignored() {
        for ring in rings(&RING_LENGTHS) {
            let n = ring.n as u32;
            assert_eq!(ring.sparse(&[n, n + 64, 2 * n, 1 << 31, u32::MAX]), ring.zero());
        }
    }
}
