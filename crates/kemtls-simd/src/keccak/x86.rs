//! Words of two, four and eight lanes on x86-64, and the transpositions out of them.
//!
//! The word types are private to this file, which uses each only inside a function that enables its
//! features. That is what makes their safe methods sound.

use core::{arch::x86_64::*, hint::black_box, ops::Range};

use super::rounds::{self, Word};
use crate::{LANES, States};

/// Truth tables for `vpternlogq`.
const XOR3: i32 = 0x96;
const CHI: i32 = 0xd2;

/// A word type. The closure-like arguments are the bodies of its methods.
macro_rules! word {
    ($name:ident($vector:ty), $splat:ident, $xor:ident,
     |$a:ident, $b:ident, $c:ident, $bits:ident| $rotate:expr, $chi:expr, $xor3:expr) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        struct $name($vector);

        impl Word for $name {
            #[inline(always)]
            fn splat(value: u64) -> Self {
                // SAFETY: see the top of the file.
                Self(unsafe { $splat(value as i64) })
            }

            #[inline(always)]
            fn xor(self, other: Self) -> Self {
                // SAFETY: see the top of the file.
                Self(unsafe { $xor(self.0, other.0) })
            }

            #[inline(always)]
            fn rotate(self, bits: u32) -> Self {
                let ($a, $bits) =
                    (self.0, (Self::splat(bits.into()).0, Self::splat((64 - bits).into()).0));
                // SAFETY: see the top of the file.
                Self(unsafe { $rotate })
            }

            #[inline(always)]
            fn chi(self, b: Self, c: Self) -> Self {
                let ($a, $b, $c) = (self.0, b.0, c.0);
                // SAFETY: see the top of the file.
                Self(unsafe { $chi })
            }

            #[inline(always)]
            fn xor3(self, b: Self, c: Self) -> Self {
                let ($a, $b, $c) = (self.0, b.0, c.0);
                // SAFETY: see the top of the file.
                Self(unsafe { $xor3 })
            }
        }
    };
}

macro_rules! avx2_word {
    ($name:ident($vector:ty), $splat:ident, $xor:ident, $or:ident, $and_not:ident, $left:ident, $right:ident) => {
        word!(
            $name($vector),
            $splat,
            $xor,
            |a, b, c, bits| $or($left(a, bits.0), $right(a, bits.1)),
            $xor(a, $and_not(b, c)),
            $xor(a, $xor(b, c))
        );
    };
}

macro_rules! avx512_word {
    ($name:ident($vector:ty), $splat:ident, $xor:ident, $rotate:ident, $logic:ident) => {
        word!(
            $name($vector),
            $splat,
            $xor,
            |a, b, c, bits| $rotate(a, bits.0),
            $logic::<CHI>(a, b, c),
            $logic::<XOR3>(a, b, c)
        );
    };
}

avx2_word! { Avx2x2(__m128i), _mm_set1_epi64x, _mm_xor_si128, _mm_or_si128, _mm_andnot_si128, _mm_sllv_epi64, _mm_srlv_epi64 }
avx2_word! { Avx2x4(__m256i), _mm256_set1_epi64x, _mm256_xor_si256, _mm256_or_si256, _mm256_andnot_si256, _mm256_sllv_epi64, _mm256_srlv_epi64 }
avx512_word! { Avx512x2(__m128i), _mm_set1_epi64x, _mm_xor_si128, _mm_rolv_epi64, _mm_ternarylogic_epi64 }
avx512_word! { Avx512x4(__m256i), _mm256_set1_epi64x, _mm256_xor_si256, _mm256_rolv_epi64, _mm256_ternarylogic_epi64 }
avx512_word! { Avx512x8(__m512i), _mm512_set1_epi64, _mm512_xor_si512, _mm512_rolv_epi64, _mm512_ternarylogic_epi64 }

/// Without such a local the compiler spills vectors to unaligned slots, which straddle cache lines.
#[repr(align(64))]
struct AlignsTheFrame(#[expect(dead_code, reason = "only its address matters")] u8);

/// A function that permutes a word's worth of states from `first` on, and gives their number.
macro_rules! permutation {
    ($name:ident, $word:ty, $features:literal) => {
        #[target_feature(enable = $features)]
        #[inline(never)]
        pub(super) fn $name<const N: usize>(states: &mut [[u64; N]; 25], first: usize) -> usize {
            const WIDTH: usize = size_of::<$word>() / 8;
            black_box(&mut AlignsTheFrame(0));
            let mut words = [<$word>::splat(0); 25];
            for (word, lanes) in words.iter_mut().zip(&*states) {
                let lanes = lanes[first..][..WIDTH].as_ptr();
                // SAFETY: the slice is as long as a word, for which all bits are valid.
                *word = unsafe { lanes.cast::<$word>().read_unaligned() };
            }
            rounds::permute(&mut words);
            for (word, lanes) in words.iter().zip(states) {
                let lanes = lanes[first..][..WIDTH].as_mut_ptr();
                // SAFETY: the slice is as long as a word.
                unsafe { lanes.cast::<$word>().write_unaligned(*word) };
            }
            WIDTH
        }
    };
}

permutation!(avx2_x2, Avx2x2, "avx2");
permutation!(avx2_x4, Avx2x4, "avx2");
permutation!(avx512_x2, Avx512x2, "avx512f,avx512vl");
permutation!(avx512_x4, Avx512x4, "avx512f,avx512vl");
permutation!(avx512_x8, Avx512x8, "avx512f");

#[target_feature(enable = "bmi1,bmi2")]
pub(super) fn bmi(state: &mut [u64; 25]) {
    rounds::permute(state);
}

/// Copies the start of each state to `range` of its output, in whole vectors. Gives the bytes done.
#[target_feature(enable = "avx2")]
pub(super) fn read_avx2(
    states: &States,
    outputs: &mut [&mut [u8]; LANES],
    range: Range<usize>,
) -> usize {
    let squares = &states.0.as_chunks::<4>().0[..range.len() / 32];
    for (half, outputs) in outputs.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        for (square, at) in squares.iter().zip(range.clone().step_by(32)) {
            // SAFETY: the slice is as long as a vector.
            let row = |i: usize| unsafe {
                _mm256_loadu_si256(square[i][4 * half..][..4].as_ptr().cast())
            };
            let (a, b, c, d) = (row(0), row(1), row(2), row(3));
            let (even_low, even_high) = (_mm256_unpacklo_epi64(a, b), _mm256_unpacklo_epi64(c, d));
            let (odd_low, odd_high) = (_mm256_unpackhi_epi64(a, b), _mm256_unpackhi_epi64(c, d));
            let columns = [
                _mm256_permute2x128_si256::<0x20>(even_low, even_high),
                _mm256_permute2x128_si256::<0x20>(odd_low, odd_high),
                _mm256_permute2x128_si256::<0x31>(even_low, even_high),
                _mm256_permute2x128_si256::<0x31>(odd_low, odd_high),
            ];
            for (output, column) in outputs.iter_mut().zip(columns) {
                // SAFETY: the slice is as long as a vector.
                unsafe { _mm256_storeu_si256(output[at..at + 32].as_mut_ptr().cast(), column) };
            }
        }
    }
    squares.len() * 32
}

/// As [`read_avx2`].
#[target_feature(enable = "avx512f")]
pub(super) fn read_avx512(
    states: &States,
    outputs: &mut [&mut [u8]; LANES],
    range: Range<usize>,
) -> usize {
    let strips = &states.0.as_chunks::<4>().0[..range.len() / 32];
    let low = _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11);
    let high = _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15);
    for (strip, at) in strips.iter().zip(range.step_by(32)) {
        // SAFETY: the array is as long as a vector.
        let row = |i: usize| unsafe { _mm512_loadu_si512(strip[i].as_ptr().cast()) };
        let (a, b, c, d) = (row(0), row(1), row(2), row(3));
        let even = (_mm512_unpacklo_epi64(a, b), _mm512_unpacklo_epi64(c, d));
        let odd = (_mm512_unpackhi_epi64(a, b), _mm512_unpackhi_epi64(c, d));
        for (lane, (x, y), indices) in
            [(0, even, low), (1, odd, low), (4, even, high), (5, odd, high)]
        {
            // Four words of `lane`, then four of `lane + 2`.
            let both = _mm512_permutex2var_epi64(x, indices, y);
            let halves = [_mm512_castsi512_si256(both), _mm512_extracti64x4_epi64::<1>(both)];
            for (lane, half) in [(lane, halves[0]), (lane + 2, halves[1])] {
                let output = &mut outputs[lane][at..at + 32];
                // SAFETY: the slice is as long as a vector.
                unsafe { _mm256_storeu_si256(output.as_mut_ptr().cast(), half) };
            }
        }
    }
    strips.len() * 32
}
