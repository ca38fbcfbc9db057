//! AVX2 and AVX-512. Each `Wide` is private to a module that uses it only inside functions which
//! enable its features. That is what makes its safe methods sound.

use std::arch::x86_64::*;

use kemtls_simd::LANES;

use super::{
    Block,
    generic::{self, Vector},
    portable,
};
use crate::{lattice::ML_KEM_Q, secret::declassify};

/// The generic loops for one width, with a tile that fits its registers.
macro_rules! instantiate {
    ($features:literal, $vector:ty, $splat:ident, tile $rows:literal x $vectors:literal, $($method:ident = $intrinsic:ident),*) => {
        #[derive(Clone, Copy)]
        struct Wide($vector);

        impl Vector for Wide {
            const WIDTH: usize = size_of::<$vector>() / 2;

            #[inline(always)]
            fn splat(value: u16) -> Self {
                // SAFETY: see the top of the file.
                Self(unsafe { $splat(value as i16) })
            }

            #[inline(always)]
            fn load(entries: &[u16]) -> Self {
                // SAFETY: the slice is as long as a vector, for which all bits are valid.
                Self(unsafe { entries[..Self::WIDTH].as_ptr().cast::<$vector>().read_unaligned() })
            }

            #[inline(always)]
            fn store(self, entries: &mut [u16]) {
                let entries = entries[..Self::WIDTH].as_mut_ptr();
                // SAFETY: the slice is as long as a vector.
                unsafe { entries.cast::<$vector>().write_unaligned(self.0) }
            }

            $(#[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: see the top of the file.
                Self(unsafe { $intrinsic(self.0, other.0) })
            })*
        }

        #[target_feature(enable = $features)]
        pub(in crate::kernel) fn fold<const ML_KEM: bool>(
            shares: [&[Block]; LANES],
            first: u32,
            sums: &mut [Block],
            rows: usize,
        ) {
            generic::fold::<Wide, ML_KEM>(shares, first, sums, rows);
        }

        #[target_feature(enable = $features)]
        pub(in crate::kernel) fn multiply_add(matrix: &[u16], factor: &[[u16; 64]], sum: &mut [[u16; 64]]) {
            generic::multiply_add::<Wide, $rows, $vectors>(matrix, factor, sum);
        }
    };
}

/// For each 12-bit field, the two bytes that hold it.
const SPREAD: [u8; 64] = {
    let (mut indices, mut i) = ([0; 64], 0);
    while i < 64 {
        indices[i] = (i / 2 * 3 / 2 + i % 2) as u8;
        i += 1;
    }
    indices
};

pub(super) mod avx2 {
    use super::*;

    instantiate! {
        "avx2,bmi1", __m256i, _mm256_set1_epi16, tile 2 x 4,
        add = _mm256_add_epi16, sub = _mm256_sub_epi16,
        multiply = _mm256_mullo_epi16, multiply_high = _mm256_mulhi_epu16
    }

    /// For each set of eight fields, the shuffle that moves them to the front.
    static COMPRESS: [[u8; 16]; 256] = {
        let (mut table, mut set) = ([[0; 16]; 256], 0);
        while set < 256 {
            let (mut left, mut at) = (set, 0);
            while left != 0 {
                let field = usize::trailing_zeros(left) as u8;
                (table[set][at], table[set][at + 1]) = (2 * field, 2 * field + 1);
                (left, at) = (left & (left - 1), at + 2);
            }
            set += 1;
        }
        table
    };

    #[target_feature(enable = "avx2,popcnt")]
    pub(in crate::kernel) fn keep_below_q(bytes: &[u8], kept: &mut [u16]) -> usize {
        // SAFETY: the slice is as long as a vector.
        let load = |bytes: &[u8]| unsafe { _mm_loadu_si128(bytes[..16].as_ptr().cast()) };
        // The second half of a group is read four bytes early, so as not to read past its end.
        let spread = [load(&SPREAD), _mm_add_epi8(load(&SPREAD), _mm_set1_epi8(4))];
        let ((groups, rest), mut count) = (bytes.as_chunks::<24>(), 0);
        assert!(kept.len() >= 16 * groups.len());
        for group in groups {
            for (at, spread) in [0, 8].into_iter().zip(spread) {
                let pairs = _mm_shuffle_epi8(load(&group[at..]), spread);
                // Even fields move up by four bits, to where the odd ones are.
                let fields = _mm_srli_epi16::<4>(_mm_mullo_epi16(pairs, _mm_set1_epi32(0x1_0010)));
                let below = _mm_cmpgt_epi16(_mm_set1_epi16(ML_KEM_Q as i16), fields);
                let mut set = _mm_movemask_epi8(_mm_packs_epi16(below, _mm_setzero_si128())) as u8;
                declassify(&mut set);
                let front = _mm_shuffle_epi8(fields, load(&COMPRESS[usize::from(set)]));
                // SAFETY: `count` is at most the number of earlier fields, and `kept` holds all.
                unsafe { _mm_storeu_si128(kept.as_mut_ptr().add(count).cast(), front) };
                count += set.count_ones() as usize;
            }
        }
        count + portable::keep_below_q(rest, &mut kept[count..])
    }
}

pub(super) mod avx512 {
    use super::*;

    instantiate! {
        "avx512f,avx512bw,bmi1", __m512i, _mm512_set1_epi16, tile 4 x 2,
        add = _mm512_add_epi16, sub = _mm512_sub_epi16,
        multiply = _mm512_mullo_epi16, multiply_high = _mm512_mulhi_epu16
    }

    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi2,popcnt")]
    pub(in crate::kernel) fn keep_below_q(bytes: &[u8], kept: &mut [u16]) -> usize {
        // SAFETY: the array is as long as a vector.
        let spread = unsafe { _mm512_loadu_si512(SPREAD.as_ptr().cast()) };
        let mut count = 0;
        let mut keep = |group: &[u8]| {
            // SAFETY: the mask covers the bytes of `group`, and no others are read.
            let all =
                unsafe { _mm512_maskz_loadu_epi8((1 << group.len()) - 1, group.as_ptr().cast()) };
            let pairs = _mm512_permutexvar_epi8(spread, all);
            let fields = _mm512_srlv_epi16(pairs, _mm512_set1_epi32(4 << 16));
            let fields = _mm512_and_si512(fields, _mm512_set1_epi16(0xfff));
            let present = ((1u64 << (group.len() / 3 * 2)) - 1) as u32;
            let mut set =
                _mm512_mask_cmplt_epu16_mask(present, fields, _mm512_set1_epi16(ML_KEM_Q as i16));
            declassify(&mut set);
            // Compressing straight to memory is very slow on Zen 4.
            Wide(_mm512_mask_compress_epi16(fields, set, fields)).store(&mut kept[count..]);
            count += set.count_ones() as usize;
        };
        let (groups, rest) = bytes.as_chunks::<48>();
        for group in groups {
            keep(group);
        }
        keep(rest);
        count
    }
}
