//! The arithmetic, written once for vectors of any width.

use kemtls_simd::LANES;

use super::{BLOCK, Block};
use crate::lattice::{ML_KEM_Q, Ring};

/// 16-bit numbers that wrap.
pub(super) trait Vector: Copy {
    const WIDTH: usize;

    fn splat(value: u16) -> Self;

    /// From the start of `entries`.
    fn load(entries: &[u16]) -> Self;

    /// To the start of `entries`.
    fn store(self, entries: &mut [u16]);

    fn add(self, other: Self) -> Self;

    fn sub(self, other: Self) -> Self;

    fn multiply(self, other: Self) -> Self;

    fn multiply_high(self, other: Self) -> Self;
}

#[inline(always)]
pub(super) fn fold<V: Vector, const ML_KEM: bool>(
    shares: [&[Block]; LANES],
    first: u32,
    sums: &mut [Block],
    rows: usize,
) {
    // The three lowest bits tell these parties apart. Of the others, the clear ones name the sums
    // that hold all eight, and the last row's bit is always clear.
    let whole = !first & !7 & ((1 << rows) - 1);
    for (index, column) in sums.chunks_exact_mut(rows).enumerate() {
        for at in (0..BLOCK).step_by(V::WIDTH) {
            let mut z = [V::splat(0); LANES];
            for (z, share) in z.iter_mut().zip(shares) {
                *z = V::load(&share[index].0[at..]);
            }
            let even = z[0].add(z[2]).add(z[4].add(z[6]));
            let pairs = [z[0].add(z[1]), z[2].add(z[3]), z[4].add(z[5]), z[6].add(z[7])];
            let low = pairs[0].add(pairs[1]);
            let all = low.add(pairs[2].add(pairs[3]));
            accumulate::<V, ML_KEM>(&mut column[0].0[at..], even);
            accumulate::<V, ML_KEM>(&mut column[1].0[at..], pairs[0].add(pairs[2]));
            accumulate::<V, ML_KEM>(&mut column[2].0[at..], low);
            let mut left = whole;
            while left != 0 {
                accumulate::<V, ML_KEM>(&mut column[left.trailing_zeros() as usize].0[at..], all);
                left &= left - 1;
            }
        }
    }
}

#[inline(always)]
fn accumulate<V: Vector, const ML_KEM: bool>(entries: &mut [u16], term: V) {
    let mut sum = V::load(entries).add(term);
    if ML_KEM {
        let quotient = sum.multiply_high(V::splat(Ring::ML_KEM.reciprocal));
        sum = sum.sub(quotient.multiply(V::splat(ML_KEM_Q)));
    }
    sum.store(entries);
}

/// Works on a tile of `ROWS` by `VECTORS`, which stays in registers.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn multiply_add<V: Vector, const ROWS: usize, const VECTORS: usize>(
    matrix: &[u16],
    factor: &[[u16; 64]],
    sum: &mut [[u16; 64]],
) {
    let n = factor.len();
    for (strip, sum) in matrix.chunks_exact(ROWS * n).zip(sum.as_chunks_mut::<ROWS>().0) {
        let rows: [&[u16]; ROWS] = std::array::from_fn(|row| &strip[row * n..][..n]);
        for at in (0..64).step_by(VECTORS * V::WIDTH) {
            let mut tile = [[V::splat(0); VECTORS]; ROWS];
            for (j, factor) in factor.iter().enumerate() {
                for (tile, row) in tile.iter_mut().zip(rows) {
                    let entry = V::splat(row[j]);
                    for (v, tile) in tile.iter_mut().enumerate() {
                        *tile = tile.add(entry.multiply(V::load(&factor[at + v * V::WIDTH..])));
                    }
                }
            }
            for (tile, sum) in tile.into_iter().zip(sum.iter_mut()) {
                for (v, tile) in tile.into_iter().enumerate() {
                    accumulate::<V, false>(&mut sum[at + v * V::WIDTH..], tile);
                }
            }
        }
    }
}
