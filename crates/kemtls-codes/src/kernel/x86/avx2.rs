//! The kernel for x86-64 with AVX2 and PCLMULQDQ.

use core::{arch::x86_64::*, hint::black_box};

use super::{Lanes, blocks::Blocks};
use crate::kernel::{
    Elements,
    counters::Row,
    field::Field,
    product::{self, digit},
};

arithmetic!(Avx2, "avx2,bmi1,bmi2,pclmulqdq", Ymm, Ymm, self::multiply, product::space);
multiplication!(multiply, Xmm, "avx2,pclmulqdq");

vector!(Xmm(__m128i), _mm_set1_epi64x, _mm_and_si128, _mm_or_si128, _mm_xor_si128);
vector!(Ymm(__m256i), _mm256_set1_epi64x, _mm256_and_si256, _mm256_or_si256, _mm256_xor_si256);

impl Blocks for Xmm {
    methods! {
        fn carryless<const WORDS: i32>(self, other: Self) -> Self =
            Self(_mm_clmulepi64_si128::<WORDS>(self.0, other.0));
        fn word_sums(self, other: Self) -> Self =
            Self(_mm_unpacklo_epi64(self.0, other.0)) ^ Self(_mm_unpackhi_epi64(self.0, other.0));
        fn straddle(self, next: Self) -> Self = Self(_mm_alignr_epi8::<8>(next.0, self.0));
    }
}

/// How to bring the words from a secret one onward into place, and then shift them.
pub(super) struct Half {
    from_next: __m256i,
    order: __m256i,
    bits: __m256i,
}

impl Half {
    methods! {
        fn new(first_word: u32, bits: u32) -> Self = Self {
            from_next: _mm256_cmpgt_epi32(
                Ymm::splat32(first_word).0,
                _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3),
            ),
            order: _mm256_add_epi32(
                Ymm::splat32(2 * first_word).0,
                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
            ),
            bits: _mm256_set1_epi64x(bits.into()),
        };
        fn words(&self, row: Ymm, next: Ymm) -> __m256i =
            _mm256_permutevar8x32_epi32(row.unless(Ymm(self.from_next), next).0, self.order);
    }
}

impl Row for Ymm {
    type Shift = [Half; 2];

    #[inline(always)]
    fn shift(bits: u32) -> [Half; 2] {
        // Hidden, so that each lane keeps a count of its own: valgrind cannot follow a shared one.
        black_box([Half::new(bits / 64, bits % 64), Half::new(bits / 64 + 1, 64 - bits % 64)])
    }

    methods! {
        fn funnel(self, next: Self, [low, high]: &[Half; 2]) -> Self =
            Self(_mm256_srlv_epi64(low.words(self, next), low.bits))
                | Self(_mm256_sllv_epi64(high.words(self, next), high.bits));
        // The first Zen blends floats twice as fast as bytes.
        fn unless(self, mask: Self, other: Self) -> Self = {
            let (a, b) = (_mm256_castsi256_ps(self.0), _mm256_castsi256_ps(other.0));
            Self(_mm256_castps_si256(_mm256_blendv_ps(a, b, _mm256_castsi256_ps(mask.0))))
        };
    }
}

impl Lanes for Ymm {
    methods! {
        fn gather(blocks: &[Xmm], stride: usize) -> Self =
            Self(_mm256_setr_m128i(digit(blocks, 0).0, digit(blocks, stride).0));
        fn splat8(value: u8) -> Self = Self(_mm256_set1_epi8(value as i8));
        fn splat16(value: u16) -> Self = Self(_mm256_set1_epi16(value as i16));
        fn splat32(value: u32) -> Self = Self(_mm256_set1_epi32(value as i32));
        fn where_equal8(self, other: Self, value: Self) -> Self =
            Self(_mm256_cmpeq_epi8(self.0, other.0)) & value;
        fn shuffle8(self, indices: Self) -> Self = Self(_mm256_shuffle_epi8(self.0, indices.0));
        fn add16(self, other: Self) -> Self = Self(_mm256_add_epi16(self.0, other.0));
        fn subtract16(self, other: Self) -> Self = Self(_mm256_sub_epi16(self.0, other.0));
        fn multiply16(self, other: Self) -> Self = Self(_mm256_mullo_epi16(self.0, other.0));
        fn magnitude16(self) -> Self = Self(_mm256_abs_epi16(self.0));
        fn max16(self, other: Self) -> Self = Self(_mm256_max_epu16(self.0, other.0));
        fn min32(self, other: Self) -> Self = Self(_mm256_min_epu32(self.0, other.0));
        fn left64(self, bits: usize) -> Self =
            Self(_mm256_sll_epi64(self.0, _mm_cvtsi64_si128(bits as i64)));
        fn right64(self, bits: usize) -> Self =
            Self(_mm256_srl_epi64(self.0, _mm_cvtsi64_si128(bits as i64)));
        fn exchange64(self, distance: usize) -> Self = Self(match distance {
            1 => _mm256_shuffle_epi32::<0b01_00_11_10>(self.0),
            _ => _mm256_permute4x64_epi64::<0b01_00_11_10>(self.0),
        });
    }
}

impl Field for Ymm {
    methods! {
        fn load(elements: &Elements) -> Self = Self(_mm256_loadu_si256(elements.as_ptr().cast()));
        fn store(self) -> Elements = core::mem::transmute::<__m256i, Elements>(self.0);
        fn repeat(element: u8) -> Self = Self(_mm256_set1_epi8(element as i8));
        fn times(self, other: Self) -> Self = {
            let (zero, mut bits, mut sum) = (_mm256_setzero_si256(), other.0, Self::default());
            for _ in 0..8 {
                let overflow = Self(_mm256_cmpgt_epi8(zero, sum.0)) & Self::splat8(0x1B);
                let term = Self(_mm256_cmpgt_epi8(zero, bits)) & self;
                sum = Self(_mm256_add_epi8(sum.0, sum.0)) ^ term ^ overflow;
                bits = _mm256_add_epi8(bits, bits);
            }
            sum
        };
        fn total(self) -> u8 = {
            let half = _mm256_extracti128_si256::<1>(self.0);
            let half = _mm_xor_si128(_mm256_castsi256_si128(self.0), half);
            let mut word = _mm_cvtsi128_si64(_mm_xor_si128(half, _mm_srli_si128::<8>(half)));
            for bits in [32, 16, 8] {
                word ^= word >> bits;
            }
            word as u8
        };
        fn raised(self) -> Self = {
            let below = _mm256_permute2x128_si256::<0x08>(self.0, self.0);
            Self(_mm256_alignr_epi8::<15>(self.0, below))
        };
    }
}
