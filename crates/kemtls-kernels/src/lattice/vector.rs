//! 512 bits of 16-bit or 32-bit coefficients. All of the lattice kernels' intrinsics are here.
//!
//! A [`Vector`] can only be made from a [`Cpu`] or from another vector, so each one proves that the
//! CPU has the instructions. The methods become single instructions inside [`vectorized`].

#![allow(unsafe_code, reason = "intrinsics that need CPU features")]

use core::arch::x86_64::*;

use super::ring::Arithmetic;
use crate::Cpu;

/// Compiles `work` for AVX-512. It, and all that it calls, must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<T>(_: Cpu, work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2,bmi2,popcnt")]
    fn enabled<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // SAFETY: the `Cpu` proves that the CPU has the features.
    unsafe { enabled(work) }
}

/// The bytes of a constant vector.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Table(pub(crate) [u8; 64]);

/// A [`Table`] of elements of `$bits` bits, from an expression in their index. It works in `const`.
macro_rules! table {
    ($bits:expr, |$index:ident| $element:expr) => {{
        let (mut bytes, mut at, width) = ([0; 64], 0, $bits as usize / 8);
        while at < 64 {
            let $index = at / width;
            bytes[at] = ($element as i64).to_le_bytes()[at % width];
            at += 1;
        }
        $crate::lattice::vector::Table(bytes)
    }};
}
pub(crate) use table;

/// Signed elements of `BITS` bits, which is 16 or 32.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Vector<const BITS: u32>(__m512i);

/// Methods of one intrinsic for each width.
macro_rules! operations {
    ($($(#[$doc:meta])* $vis:vis fn $name:ident($($other:ident),*) = $narrow:ident, $wide:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        $vis fn $name(self, $($other: Self),*) -> Self {
            // SAFETY: `self` proves that the CPU has the features.
            Self(unsafe {
                if BITS == 16 { $narrow(self.0, $($other.0),*) } else { $wide(self.0, $($other.0),*) }
            })
        }
    )*};
}

/// A mask of the first `count` elements, or of all 64.
#[inline(always)]
fn first(count: usize) -> u64 {
    if count < 64 { (1 << count) - 1 } else { u64::MAX }
}

impl<const BITS: u32> Vector<BITS> {
    const LEN: usize = 512 / BITS as usize;

    #[inline(always)]
    pub(crate) fn zero(_: Cpu) -> Self {
        // SAFETY: all bits are valid. Unlike the intrinsic, this is inlined outside `vectorized` too.
        Self(unsafe { core::mem::zeroed() })
    }

    /// The first 64 bytes, or as many as there are and then zeros.
    #[inline(always)]
    pub(crate) fn load(_: Cpu, bytes: &[u8]) -> Self {
        // SAFETY: the `Cpu` proves the features, and the mask selects only bytes of the slice.
        Self(unsafe { _mm512_maskz_loadu_epi8(first(bytes.len()), bytes.as_ptr().cast()) })
    }

    /// Writes as many bytes as fit.
    #[inline(always)]
    pub(crate) fn store(self, bytes: &mut [u8]) {
        // SAFETY: `self` proves the features, and the mask selects only bytes of the slice.
        unsafe { _mm512_mask_storeu_epi8(bytes.as_mut_ptr().cast(), first(bytes.len()), self.0) }
    }

    /// Writes the 64-bit parts that `mask` selects.
    #[inline(always)]
    pub(crate) fn store_parts(self, mask: u8, parts: &mut [u64; 8]) {
        // SAFETY: `self` proves the features, and the array is as long as a vector.
        unsafe { _mm512_mask_storeu_epi64(parts.as_mut_ptr().cast(), mask, self.0) }
    }

    /// Puts the elements that `mask` selects after the first `filled` elements of `out`, as far as
    /// they fit, and gives the new count. It may overwrite later elements too.
    #[inline(always)]
    pub(crate) fn append(self, mask: u32, out: &mut [Self], filled: usize) -> usize {
        let room = (out.len() * Self::LEN).saturating_sub(filled);
        let to = out.as_mut_ptr().cast::<u8>().wrapping_add(filled * BITS as usize / 8);
        // SAFETY: `self` proves the features, and at most `room` elements are written, all in
        // `out`. Compressing straight into memory would be very slow on Zen 4.
        unsafe {
            let kept = match BITS {
                16 => _mm512_maskz_compress_epi16(mask, self.0),
                _ => _mm512_maskz_compress_epi32(mask as u16, self.0),
            };
            if room >= Self::LEN {
                _mm512_storeu_si512(to.cast(), kept);
            } else {
                _mm512_mask_storeu_epi8(to.cast(), first(room * BITS as usize / 8), kept);
            }
        }
        filled + room.min(mask.count_ones() as usize)
    }

    /// The same bits, as elements of another width.
    #[inline(always)]
    pub(crate) fn cast<const OTHER: u32>(self) -> Vector<OTHER> {
        Vector(self.0)
    }

    operations! {
        pub(crate) fn and(other) = _mm512_and_si512, _mm512_and_si512;
        pub(crate) fn or(other) = _mm512_or_si512, _mm512_or_si512;
        pub(crate) fn xor(other) = _mm512_xor_si512, _mm512_xor_si512;
        pub(crate) fn shift_left(counts) = _mm512_sllv_epi16, _mm512_sllv_epi32;
        /// Zeros enter from the left.
        pub(crate) fn shift_right(counts) = _mm512_srlv_epi16, _mm512_srlv_epi32;
        /// Shifts each 64-bit part.
        pub(crate) fn shift_parts_left(counts) = _mm512_sllv_epi64, _mm512_sllv_epi64;
        /// Shifts each 64-bit part.
        pub(crate) fn shift_parts_right(counts) = _mm512_srlv_epi64, _mm512_srlv_epi64;
        /// For each byte of `self`, the byte of `source` at that index.
        pub(crate) fn pick_bytes(source) = _mm512_permutexvar_epi8, _mm512_permutexvar_epi8;
        /// For each byte of `self`, eight bits from that offset in the same 64-bit part of `source`.
        pub(crate) fn pick_bits(source) = _mm512_multishift_epi64_epi8, _mm512_multishift_epi64_epi8;
        /// For each element of `indices`, that element of `self` followed by `upper`. The indices
        /// may be secret, since they address registers.
        pub(crate) fn look_up(indices, upper) = _mm512_permutex2var_epi16, _mm512_permutex2var_epi32;
        /// Products of twice the width: summed in pairs at 16 bits, and of the even elements at 32.
        pub(crate) fn mul_wide(other) = _mm512_madd_epi16, _mm512_mul_epi32;
        fn add_wide(other) = _mm512_add_epi32, _mm512_add_epi64;
        fn min_unsigned(other) = _mm512_min_epu16, _mm512_min_epu32;
    }

    /// A bit for each element that is greater than that of `other`.
    #[inline(always)]
    pub(crate) fn exceeds(self, other: Self) -> u32 {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe {
            match BITS {
                16 => _mm512_cmpgt_epi16_mask(self.0, other.0),
                _ => _mm512_cmpgt_epi32_mask(self.0, other.0).into(),
            }
        }
    }

    /// Takes the elements that `mask` selects from `other`.
    #[inline(always)]
    pub(crate) fn blend(self, mask: u32, other: Self) -> Self {
        // SAFETY: `self` proves that the CPU has the features.
        Self(unsafe {
            match BITS {
                16 => _mm512_mask_blend_epi16(mask, self.0, other.0),
                _ => _mm512_mask_blend_epi32(mask as u16, self.0, other.0),
            }
        })
    }

    #[inline(always)]
    fn permute_slots(self, other: Self, indices: &[Table; 2]) -> [Self; 2] {
        let (a, b) = (self.cast::<32>(), other.cast());
        [a.look_up(a.constant(&indices[0]), b).cast(), a.look_up(a.constant(&indices[1]), b).cast()]
    }
}

impl Vector<16> {
    /// The upper halves of the unsigned products.
    #[inline(always)]
    pub(crate) fn mul_high_unsigned(self, other: Self) -> Self {
        // SAFETY: `self` proves that the CPU has the features.
        Self(unsafe { _mm512_mulhi_epu16(self.0, other.0) })
    }

    /// The products divided by 2^15, with halves rounded up.
    #[inline(always)]
    pub(crate) fn mul_rounding(self, other: Self) -> Self {
        // SAFETY: `self` proves that the CPU has the features.
        Self(unsafe { _mm512_mulhrs_epi16(self.0, other.0) })
    }
}

impl<const BITS: u32> Arithmetic for Vector<BITS> {
    /// The sums for the even elements, and those for the odd ones.
    type Sum = [Self; 2];

    operations! {
        fn add(other) = _mm512_add_epi16, _mm512_add_epi32;
        fn sub(other) = _mm512_sub_epi16, _mm512_sub_epi32;
        fn mul_low(other) = _mm512_mullo_epi16, _mm512_mullo_epi32;
    }

    #[inline(always)]
    fn constant(self, table: &Table) -> Self {
        // SAFETY: `self` proves the features, and a table has a vector's size and alignment.
        Self(unsafe { _mm512_load_si512(table.0.as_ptr().cast()) })
    }

    #[inline(always)]
    fn splat(self, value: i32) -> Self {
        // SAFETY: `self` proves that the CPU has the features.
        Self(unsafe {
            if BITS == 16 { _mm512_set1_epi16(value as i16) } else { _mm512_set1_epi32(value) }
        })
    }

    #[inline(always)]
    fn mul_high(self, other: Self) -> Self {
        if BITS == 16 {
            // SAFETY: `self` proves that the CPU has the features.
            return Self(unsafe { _mm512_mulhi_epi16(self.0, other.0) });
        }
        Self::halves([self.mul_wide(other), self.swap_pairs().mul_wide(other.swap_pairs())])[1]
    }

    #[inline(always)]
    fn add_if_negative(self, modulus: Self) -> Self {
        self.min_unsigned(self.add(modulus))
    }

    #[inline(always)]
    fn swap_pairs(self) -> Self {
        // SAFETY: `self` proves that the CPU has the features.
        Self(unsafe {
            if BITS == 16 { _mm512_rol_epi32::<16>(self.0) } else { _mm512_rol_epi64::<32>(self.0) }
        })
    }

    #[inline(always)]
    fn zip(self, other: Self) -> [Self; 2] {
        const INDICES: [Table; 2] =
            [table!(32, |i| i / 2 + i % 2 * 16), table!(32, |i| 8 + i / 2 + i % 2 * 16)];
        self.permute_slots(other, &INDICES)
    }

    #[inline(always)]
    fn unzip(self, other: Self) -> [Self; 2] {
        const INDICES: [Table; 2] = [table!(32, |i| 2 * i), table!(32, |i| 2 * i + 1)];
        self.permute_slots(other, &INDICES)
    }

    #[inline(always)]
    fn empty_sum(self) -> [Self; 2] {
        [self.splat(0); 2]
    }

    #[inline(always)]
    fn mul_add(self, right: [Self; 2], [even, odd]: [Self; 2]) -> [Self; 2] {
        let for_odd = if BITS == 16 { self } else { self.swap_pairs() };
        [even.add_wide(self.mul_wide(right[0])), odd.add_wide(for_odd.mul_wide(right[1]))]
    }

    #[inline(always)]
    fn halves([even, odd]: [Self; 2]) -> [Self; 2] {
        let low = const { table!(BITS, |i| i - i % 2 + i % 2 * Self::LEN) };
        let high = const { table!(BITS, |i| i - i % 2 + i % 2 * Self::LEN + 1) };
        [even.look_up(even.constant(&low), odd), even.look_up(even.constant(&high), odd)]
    }
}
