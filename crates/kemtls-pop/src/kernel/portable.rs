//! Plain Rust, in a shape that compilers turn into 128-bit vectors.

use std::array::from_fn;

use kemtls_simd::LANES;

use super::{
    Block,
    generic::{self, Vector},
};
use crate::{
    lattice::{ML_KEM_Q, multiply_high},
    secret::declassify,
};

pub(super) fn fold<const ML_KEM: bool>(
    shares: [&[Block]; LANES],
    first: u32,
    sums: &mut [Block],
    rows: usize,
) {
    generic::fold::<[u16; 8], ML_KEM>(shares, first, sums, rows);
}

pub(super) fn multiply_add(matrix: &[u16], factor: &[[u16; 64]], sum: &mut [[u16; 64]]) {
    for (row, sum) in matrix.chunks_exact(factor.len()).zip(sum) {
        for (&entry, factor) in row.iter().zip(factor) {
            for (sum, &other) in sum.iter_mut().zip(factor) {
                *sum = sum.wrapping_add(entry.wrapping_mul(other));
            }
        }
    }
}

pub(super) fn keep_below_q(bytes: &[u8], kept: &mut [u16]) -> usize {
    let mut count = 0;
    for &[low, middle, high] in bytes.as_chunks().0 {
        let both = u32::from_le_bytes([low, middle, high, 0]);
        for field in [both as u16 & 0xfff, (both >> 12) as u16] {
            let mut is_kept = usize::from(field < ML_KEM_Q);
            declassify(&mut is_kept);
            kept[count] = field;
            count += is_kept;
        }
    }
    count
}

impl Vector for [u16; 8] {
    const WIDTH: usize = 8;

    #[inline(always)]
    fn splat(value: u16) -> Self {
        [value; 8]
    }

    #[inline(always)]
    fn load(entries: &[u16]) -> Self {
        let entries = &entries[..8];
        from_fn(|i| entries[i])
    }

    #[inline(always)]
    fn store(self, entries: &mut [u16]) {
        entries[..8].copy_from_slice(&self);
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        from_fn(|i| self[i].wrapping_add(other[i]))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        from_fn(|i| self[i].wrapping_sub(other[i]))
    }

    #[inline(always)]
    fn multiply(self, other: Self) -> Self {
        from_fn(|i| self[i].wrapping_mul(other[i]))
    }

    #[inline(always)]
    fn multiply_high(self, other: Self) -> Self {
        from_fn(|i| multiply_high(self[i], other[i]))
    }
}
