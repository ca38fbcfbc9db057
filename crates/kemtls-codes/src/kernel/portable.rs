//! The kernel for any CPU whose integer multiplication takes constant time.

use core::hint::black_box;

use super::{Arithmetic, Elements, counters, hadamard, karatsuba};
use crate::secret::zero_mask;

pub(super) struct Portable;

impl Arithmetic for Portable {
    fn name(&self) -> &'static str {
        "portable"
    }

    fn multiply(&self, product: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]) {
        if let (&[a0, a1], &[b0, b1]) = (a, b) {
            let (low, high) = (carryless(a0, b0), carryless(a1, b1));
            let middle = carryless(a0 ^ a1, b0 ^ b1) ^ low ^ high;
            let (low, high) = (low ^ (middle << 64), high ^ (middle >> 64));
            product.copy_from_slice(&[low, low >> 64, high, high >> 64].map(|word| word as u64));
        } else {
            karatsuba::split(product, a, b, scratch, |p, a, b, s| self.multiply(p, a, b, s));
        }
    }

    fn flip_bits(&self, words: &mut [u64], positions: &[u32]) {
        for &position in positions {
            let (word, bit) = (u64::from(position / 64), 1 << (position % 64));
            let vector: [u64; 8] = core::array::from_fn(|i| bit & zero_mask((word % 8) ^ i as u64));
            for (i, words) in words.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                let here = zero_mask((word / 8) ^ i as u64);
                words.iter_mut().zip(vector).for_each(|(word, bit)| *word ^= bit & here);
            }
        }
    }

    fn multiply_elements(&self, a: &Elements, b: &Elements) -> Elements {
        const LOWEST: u64 = 0x0101_0101_0101_0101;
        let mut product = [0; 32];
        let factors = a.as_chunks().0.iter().zip(b.as_chunks().0);
        for (product, (a, b)) in product.as_chunks_mut().0.iter_mut().zip(factors) {
            let (a, b) = (u64::from_le_bytes(*a), u64::from_le_bytes(*b));
            let sum = (0..8).rev().fold(0, |sum: u64, bit| {
                let doubled = ((sum << 1) & !LOWEST) ^ (((sum >> 7) & LOWEST) * 0x1B);
                doubled ^ (a & (((b >> bit) & LOWEST) * 0xFF))
            });
            *product = sum.to_le_bytes();
        }
        product
    }

    fn decode_reed_muller(&self, words: &[u64], copies: usize, bytes: &mut [u8]) {
        hadamard::decode(words, copies, bytes);
    }

    fn count(&self, counters: &mut [u64], window: &[u64], positions: &[u32]) {
        counters::count(counters, window, positions, choose, shift_bits);
    }
}

fn choose(out: &mut [u64], [a, b, c, d]: [&[u64]; 4], masks: [u64; 4]) {
    for (out, ((a, b), (c, d))) in out.iter_mut().zip(a.iter().zip(b).zip(c.iter().zip(d))) {
        *out = (a & masks[0]) | (b & masks[1]) | (c & masks[2]) | (d & masks[3]);
    }
}

/// Shifts by multiplying. A plain shift compiles to a vector shift by a secret count, which
/// valgrind cannot tell from a leak.
fn shift_bits(out: &mut [u64], from: &[u64], bits: u32) {
    let factor = u128::from(black_box(1u64 << (63 - bits)));
    let mut low = u128::from(from[0]) * factor;
    for (out, &word) in out.iter_mut().zip(&from[1..]) {
        let high = u128::from(word) * factor;
        *out = (low >> 63) as u64 | (high << 1) as u64;
        low = high;
    }
}

/// A product without carries, made of integer products. Each takes every fifth bit of its factors,
/// so a column sums at most 13 ones and its carries stop short of the next.
fn carryless(a: u64, b: u64) -> u128 {
    const FIFTHS: u128 = 0x2108_4210_8421_0842_1084_2108_4210_8421;
    let part = |x: u64, i: usize| u128::from(x & ((FIFTHS as u64) << i));
    let mut product = 0;
    for k in 0..5 {
        let sum = (0..5).fold(0, |sum, i| sum ^ (part(a, i) * part(b, (k + 5 - i) % 5)));
        product |= sum & (FIFTHS << k);
    }
    product
}
