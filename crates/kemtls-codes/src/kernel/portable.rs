//! The kernel for any CPU whose integer multiplication takes constant time.

use core::{
    array,
    hint::black_box,
    ops::{BitAnd, BitOr, BitXor},
};

use super::{
    Arithmetic, Bits, Elements,
    counters::{self, Row},
    field::{self, Field},
    hadamard, lower_halves, product,
};
use crate::secret::{bit_mask, contains_mask, select, zero_mask};

pub(super) struct Portable;

impl Arithmetic for Portable {
    fn product_space(&self, len: usize) -> usize {
        product::space(len)
    }

    fn multiply(&self, product: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]) {
        multiply(product, a, b, scratch);
    }

    fn flip_bits(&self, words: &mut [u64], positions: &[u32]) {
        for &position in positions {
            let (word, bit) = (u64::from(position / 64), 1 << (position % 64));
            let vector: [u64; 8] = array::from_fn(|i| bit & zero_mask((word % 8) ^ i as u64));
            for (i, words) in words.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                let here = zero_mask((word / 8) ^ i as u64);
                words.iter_mut().zip(vector).for_each(|(word, bit)| *word ^= bit & here);
            }
        }
    }

    fn replace_repeats(&self, positions: &mut [u32]) {
        for i in (0..positions.len()).rev() {
            let repeated = contains_mask(positions[i], &positions[i + 1..]);
            positions[i] = select(repeated, i as u32, positions[i]);
        }
    }

    fn transpose(&self, words: &mut [u64; 64]) {
        for distance in [32, 16, 8, 4, 2, 1] {
            for group in words.chunks_exact_mut(2 * distance) {
                let (low, high) = group.split_at_mut(distance);
                for (low, high) in low.iter_mut().zip(high) {
                    let moved = ((*low >> distance) ^ *high) & lower_halves(distance);
                    (*low, *high) = (*low ^ (moved << distance), *high ^ moved);
                }
            }
        }
    }

    fn divide(&self, a: &Elements, b: &Elements) -> Elements {
        field::divide::<Words>(a, b)
    }

    fn combine(&self, rows: &[Elements], factors: &[u8]) -> Elements {
        field::combine::<Words>(rows, factors)
    }

    fn locator(&self, syndromes: &[u8]) -> Elements {
        field::locator::<Words>(syndromes)
    }

    fn decode_reed_muller(&self, words: &[u64], copies: usize, bytes: &mut [u8]) {
        hadamard::decode(words, copies, bytes);
    }

    fn count(&self, counters: &mut [u64], window: &[u64], positions: &[u32], scratch: &mut [u64]) {
        counters::count(
            Words::of_mut(counters),
            Words::of(window),
            positions,
            Words::of_mut(scratch),
        );
    }

    fn at_least(&self, reached: &mut [u64], counters: &[u64], threshold: u32) {
        counters::at_least(Words::of_mut(reached), Words::of(counters), threshold);
    }
}

fn multiply(product: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]) {
    match (a, b) {
        (&[a], &[b]) => {
            let both = carryless(a, b);
            product.copy_from_slice(&[both as u64, (both >> 64) as u64]);
        }
        (&[a0, a1], &[b0, b1]) => {
            let (low, high) = (carryless(a0, b0), carryless(a1, b1));
            let middle = carryless(a0 ^ a1, b0 ^ b1) ^ low ^ high;
            let (low, high) = (low ^ (middle << 64), high ^ (middle >> 64));
            product.copy_from_slice(&[low, low >> 64, high, high >> 64].map(|word| word as u64));
        }
        _ => product::split(product, a, b, scratch, multiply),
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

/// What stands in for a vector.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Words([u64; 4]);

#[allow(unsafe_code, reason = "casts to a transparent type")]
impl Words {
    fn of(words: &[u64]) -> &[Self] {
        // SAFETY: `Self` is transparent over an array of words, with their alignment.
        unsafe { core::slice::from_raw_parts(words.as_ptr().cast(), words.len() / 4) }
    }

    fn of_mut(words: &mut [u64]) -> &mut [Self] {
        // SAFETY: as above.
        unsafe { core::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), words.len() / 4) }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Words {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(array::from_fn(|i| self.0[i].$method(other.0[i])))
            }
        }
    )*};
}

operators!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Bits for Words {
    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self([word; 4])
    }
}

impl Row for Words {
    /// Whether to skip two words, whether to skip one, and a power of two.
    type Shift = [u64; 3];

    fn shift(bits: u32) -> [u64; 3] {
        let bits = u64::from(bits);
        [bit_mask(bits >> 7), bit_mask(bits >> 6), black_box(1 << (63 - bits % 64))]
    }

    /// Shifts by multiplying. A plain shift compiles to a vector shift by a secret count, which
    /// valgrind cannot tell from a leak.
    #[inline(always)]
    fn funnel(self, next: Self, &[by_two, by_one, factor]: &[u64; 3]) -> Self {
        let both = [self.0, next.0];
        let skip = |words: &[u64], i: usize, by: usize, mask: u64| {
            words[i] ^ (mask & (words[i] ^ words[i + by]))
        };
        let six: [u64; 6] = array::from_fn(|i| skip(both.as_flattened(), i, 2, by_two));
        let five: [u128; 5] =
            array::from_fn(|i| u128::from(skip(&six, i, 1, by_one)) * u128::from(factor));
        Self(array::from_fn(|i| (five[i] >> 63) as u64 | (five[i + 1] << 1) as u64))
    }

    #[inline(always)]
    fn unless(self, mask: Self, other: Self) -> Self {
        self ^ (mask & (self ^ other))
    }
}

const LOWEST_BITS: u64 = 0x0101_0101_0101_0101;

impl Field for Words {
    fn load(elements: &Elements) -> Self {
        Self(array::from_fn(|i| u64::from_le_bytes(elements.as_chunks().0[i])))
    }

    fn store(self) -> Elements {
        array::from_fn(|i| self.0[i / 8].to_le_bytes()[i % 8])
    }

    fn repeat(element: u8) -> Self {
        Self::splat(LOWEST_BITS * u64::from(element))
    }

    fn times(self, other: Self) -> Self {
        Self(array::from_fn(|i| {
            (0..8).rev().fold(0, |sum: u64, bit| {
                let doubled = ((sum << 1) & !LOWEST_BITS) ^ (((sum >> 7) & LOWEST_BITS) * 0x1B);
                doubled ^ (self.0[i] & (((other.0[i] >> bit) & LOWEST_BITS) * 0xFF))
            })
        }))
    }

    fn total(self) -> u8 {
        self.store().iter().fold(0, |sum, element| sum ^ element)
    }

    fn raised(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([a << 8, (b << 8) | (a >> 56), (c << 8) | (b >> 56), (d << 8) | (c >> 56)])
    }
}
