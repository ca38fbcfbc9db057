//! The kernel for x86-64 with AVX-512, VPCLMULQDQ and GFNI.
//!
//! No secret mask may govern a load or a store, which could then skip a cache line. So choices are
//! made by ternary logic. The trace of `cargo xtask constant-time` shows any that slips in.

use core::arch::x86_64::*;

use super::{
    Lanes,
    avx2::{Xmm, Ymm},
    blocks::Blocks,
    quarters,
};
use crate::kernel::{Bits, Elements, counters::Row, field::Field, product::digit};

arithmetic!(
    Avx512,
    "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2,bmi1,bmi2,gfni,vpclmulqdq",
    Zmm,
    Gfni,
    quarters::multiply,
    quarters::space
);
multiplication!(multiply, Zmm, "avx512f,avx512bw,vpclmulqdq");

vector!(Zmm(__m512i), _mm512_set1_epi64, _mm512_and_si512, _mm512_or_si512, _mm512_xor_si512);
vector!(Gfni(__m256i), _mm256_set1_epi64x, _mm256_and_si256, _mm256_or_si256, _mm256_xor_si256);

impl Blocks for Zmm {
    methods! {
        fn carryless<const WORDS: i32>(self, other: Self) -> Self =
            Self(_mm512_clmulepi64_epi128::<WORDS>(self.0, other.0));
        fn word_sums(self, other: Self) -> Self = Self(_mm512_unpacklo_epi64(self.0, other.0))
            ^ Self(_mm512_unpackhi_epi64(self.0, other.0));
        fn straddle(self, next: Self) -> Self = Self(_mm512_alignr_epi8::<8>(next.0, self.0));
    }
}

// Truth tables in a, b and c. The first is `if c { b } else { a }`.
const CHOOSE: i32 = 0xD8;
const PARITY: i32 = 0x96;
const MAJORITY: i32 = 0xE8;

impl Row for Zmm {
    /// The places of the low words and of the high words, and the bits to shift them by.
    type Shift = [__m512i; 3];

    methods! {
        fn shift(bits: u32) -> [__m512i; 3] = {
            let first = Self::splat((bits / 64).into()).0;
            [
                _mm512_add_epi64(first, _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7)),
                _mm512_add_epi64(first, _mm512_setr_epi64(1, 2, 3, 4, 5, 6, 7, 8)),
                Self::splat((bits % 64).into()).0,
            ]
        };
        fn funnel(self, next: Self, &[low, high, bits]: &[__m512i; 3]) -> Self =
            Self(_mm512_shrdv_epi64(
                _mm512_permutex2var_epi64(self.0, low, next.0),
                _mm512_permutex2var_epi64(self.0, high, next.0),
                bits,
            ));
        fn unless(self, mask: Self, other: Self) -> Self =
            Self(_mm512_ternarylogic_epi64::<CHOOSE>(self.0, other.0, mask.0));
        fn full_add(self, b: Self, c: Self) -> (Self, Self) = (
            Self(_mm512_ternarylogic_epi64::<PARITY>(self.0, b.0, c.0)),
            Self(_mm512_ternarylogic_epi64::<MAJORITY>(self.0, b.0, c.0)),
        );
    }
}

impl Lanes for Zmm {
    methods! {
        fn gather(blocks: &[Xmm], stride: usize) -> Self = {
            let vector = _mm512_zextsi128_si512(digit(blocks, 0).0);
            let vector = _mm512_inserti32x4::<1>(vector, digit(blocks, stride).0);
            let vector = _mm512_inserti32x4::<2>(vector, digit(blocks, 2 * stride).0);
            Self(_mm512_inserti32x4::<3>(vector, digit(blocks, 3 * stride).0))
        };
        fn splat8(value: u8) -> Self = Self(_mm512_set1_epi8(value as i8));
        fn splat16(value: u16) -> Self = Self(_mm512_set1_epi16(value as i16));
        fn splat32(value: u32) -> Self = Self(_mm512_set1_epi32(value as i32));
        fn where_equal8(self, other: Self, value: Self) -> Self =
            Self(where_equal(self.0, other.0, value.0));
        fn shuffle8(self, indices: Self) -> Self = Self(_mm512_shuffle_epi8(self.0, indices.0));
        fn add16(self, other: Self) -> Self = Self(_mm512_add_epi16(self.0, other.0));
        fn subtract16(self, other: Self) -> Self = Self(_mm512_sub_epi16(self.0, other.0));
        fn multiply16(self, other: Self) -> Self = Self(_mm512_mullo_epi16(self.0, other.0));
        fn magnitude16(self) -> Self = Self(_mm512_abs_epi16(self.0));
        fn max16(self, other: Self) -> Self = Self(_mm512_max_epu16(self.0, other.0));
        fn min32(self, other: Self) -> Self = Self(_mm512_min_epu32(self.0, other.0));
        fn left64(self, bits: usize) -> Self =
            Self(_mm512_sll_epi64(self.0, _mm_cvtsi64_si128(bits as i64)));
        fn right64(self, bits: usize) -> Self =
            Self(_mm512_srl_epi64(self.0, _mm_cvtsi64_si128(bits as i64)));
        fn exchange64(self, distance: usize) -> Self = Self(match distance {
            1 => _mm512_shuffle_epi32::<0b01_00_11_10>(self.0),
            2 => _mm512_shuffle_i64x2::<0b10_11_00_01>(self.0, self.0),
            _ => _mm512_shuffle_i64x2::<0b01_00_11_10>(self.0, self.0),
        });
    }
}

/// In assembly, because the compiler would merge the mask into a load of `value`.
#[target_feature(enable = "avx512f,avx512bw")]
#[inline]
fn where_equal(a: __m512i, b: __m512i, mut value: __m512i) -> __m512i {
    // SAFETY: the instructions touch only the registers named, and the features are enabled.
    unsafe {
        core::arch::asm!(
            "vpcmpeqb {mask}, {a}, {b}",
            "vmovdqu8 {kept} {{{mask}}} {{z}}, {value}",
            a = in(zmm_reg) a,
            b = in(zmm_reg) b,
            value = in(zmm_reg) value,
            kept = lateout(zmm_reg) value,
            mask = out(kreg) _,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    value
}

impl Field for Gfni {
    methods! {
        fn load(elements: &Elements) -> Self = Self(_mm256_loadu_si256(elements.as_ptr().cast()));
        fn store(self) -> Elements = core::mem::transmute::<__m256i, Elements>(self.0);
        fn repeat(element: u8) -> Self = Self(_mm256_set1_epi8(element as i8));
        fn times(self, other: Self) -> Self = Self(_mm256_gf2p8mul_epi8(self.0, other.0));
    }

    #[inline(always)]
    fn total(self) -> u8 {
        Ymm(self.0).total()
    }

    #[inline(always)]
    fn raised(self) -> Self {
        Self(Ymm(self.0).raised().0)
    }
}
