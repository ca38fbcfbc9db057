//! Keeps all four multipliers of a 512-bit vector busy with one product.
//!
//! Two levels of Karatsuba turn the quarters a0 to a3 into nine products. The quarters' own four
//! share one vector product. So do those of the sums a0 + a1, a0 + a2, a1 + a3 and a2 + a3. The
//! ninth, of the sum of all quarters, is split in the same way again.

use core::arch::x86_64::*;

use super::{
    Lanes,
    avx2::{self, Xmm},
    avx512::{self, Zmm},
    vectors_mut,
};
use crate::kernel::product;

/// From this many blocks on, the last quarter is not empty.
const QUARTER_FROM: usize = 10;

/// The scratch blocks that [`multiply`] takes.
pub(super) fn space(len: usize) -> usize {
    if len < QUARTER_FROM {
        return product::space(len);
    }
    let quarter = len.div_ceil(4);
    let vectors = 4 * (2 * quarter + product::space(quarter));
    4 * 5 * quarter + vectors.max(space(quarter))
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,vpclmulqdq")]
pub(super) fn multiply(product: &mut [Xmm], a: &[Xmm], b: &[Xmm], scratch: &mut [Xmm]) {
    if a.len() < QUARTER_FROM {
        return avx2::multiply(product, a, b, scratch);
    }
    let quarter = a.len().div_ceil(4);
    let (results, scratch) = scratch.split_at_mut(4 * 4 * quarter);
    let (of_quarters, of_pairs) = vectors_mut::<_, Zmm>(results).split_at_mut(2 * quarter);
    let (totals, scratch) = scratch.split_at_mut(4 * quarter);
    let (totals, of_totals) = totals.split_at_mut(2 * quarter);
    let (a_total, b_total) = totals.split_at_mut(quarter);

    let (factors, rest) = vectors_mut::<_, Zmm>(scratch).split_at_mut(2 * quarter);
    let (a_factor, b_factor) = factors.split_at_mut(quarter);
    for (factor, blocks) in [(&mut *a_factor, a), (&mut *b_factor, b)] {
        for (i, digit) in factor.iter_mut().enumerate() {
            *digit = Zmm::gather(&blocks[i..], quarter);
        }
    }
    avx512::multiply(of_quarters, a_factor, b_factor, rest);
    for (factor, total) in [(&mut *a_factor, &mut *a_total), (&mut *b_factor, &mut *b_total)] {
        for (digit, total) in factor.iter_mut().zip(total) {
            *digit = pairs(*digit);
            *total = block::<0>(*digit) ^ block::<3>(*digit);
        }
    }
    avx512::multiply(of_pairs, a_factor, b_factor, rest);
    multiply(of_totals, a_total, b_total, scratch);

    // Each of the seven coefficients is two quarters long, and so overlaps the next.
    for i in 0..quarter {
        let j = quarter + i;
        let (even_low, odd_low) = coefficients(of_quarters[i], of_pairs[i], of_totals[i]);
        let (even_high, odd_high) = coefficients(of_quarters[j], of_pairs[j], of_totals[j]);
        let even = even_low ^ Zmm(_mm512_alignr_epi64::<6>(odd_high.0, _mm512_setzero_si512()));
        let odd = odd_low ^ even_high;
        let mut store = |eighth: usize, block: Xmm| {
            if let Some(place) = product.get_mut(eighth * quarter + i) {
                *place = block;
            }
        };
        store(0, block::<0>(even));
        store(1, block::<0>(odd));
        store(2, block::<1>(even));
        store(3, block::<1>(odd));
        store(4, block::<2>(even));
        store(5, block::<2>(odd));
        store(6, block::<3>(even));
        store(7, block::<3>(odd));
    }
}

/// One digit of the coefficients 0, 2, 4 and 6, and of 1, 3 and 5, from that of the nine products.
#[target_feature(enable = "avx512f")]
#[inline]
fn coefficients(of_quarters: Zmm, of_pairs: Zmm, of_totals: Xmm) -> (Zmm, Zmm) {
    // a_i·b_j + a_j·b_i, for the four pairs.
    let crossed = (of_pairs ^ pairs(of_quarters)).0;
    let even = _mm512_mask_xor_epi64(of_quarters.0, 0b0011_1100, of_quarters.0, crossed);
    // Coefficient 3 is the sum of all nine.
    let all = of_quarters ^ of_pairs;
    let all = all ^ all.exchange64(4);
    let all = all ^ all.exchange64(2) ^ Zmm(_mm512_broadcast_i32x4(of_totals.0));
    let outer = _mm512_maskz_shuffle_i64x2::<0b00_11_00_00>(0b0011_0011, crossed, crossed);
    (Zmm(even), Zmm(_mm512_mask_mov_epi64(outer, 0b0000_1100, all.0)))
}

/// The sums of blocks 0 and 1, 0 and 2, 1 and 3, and 2 and 3.
#[target_feature(enable = "avx512f")]
#[inline]
fn pairs(Zmm(blocks): Zmm) -> Zmm {
    Zmm(_mm512_shuffle_i64x2::<0b10_01_00_00>(blocks, blocks))
        ^ Zmm(_mm512_shuffle_i64x2::<0b11_11_10_01>(blocks, blocks))
}

#[target_feature(enable = "avx512f")]
#[inline]
fn block<const I: i32>(vector: Zmm) -> Xmm {
    Xmm(_mm512_extracti32x4_epi32::<I>(vector.0))
}
