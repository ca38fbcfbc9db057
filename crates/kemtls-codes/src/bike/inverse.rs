//! Inverts h0, for BIKE's key generation. The ring's length n is prime, and 2 is primitive modulo
//! n.
//!
//! The inverse is a power, found by products and runs of squarings. A long run of squarings only
//! permutes the coefficients. Every step depends on n alone, so the time shows nothing of h0.

#![allow(clippy::indexing_slicing, reason = "every index follows from the ring's public length")]

use crate::{
    ring::{Polynomial, Ring},
    secret::{copy_of, zeroed},
};

/// Up to this many squarings in a row are quicker than one permutation.
const FEW_SQUARINGS: usize = 4;

/// The inverse of a unit: a^(2^(n-1) - 2), by Itoh and Tsujii's chain.
pub(super) fn invert(ring: Ring, a: &[u64]) -> Polynomial {
    let (half, mut multiplier) = (ring.n / 2, ring.multiplier());
    // Throughout, power = a^(2^k - 1), until k is half - 1.
    let (mut power, mut k) = (copy_of(a), 1);
    for bit in (0..(half - 1).ilog2()).rev() {
        power = multiplier.multiply(&square_repeatedly(ring, &power, k), &power);
        k *= 2;
        if ((half - 1) >> bit) & 1 == 1 {
            power = multiplier.multiply(&square(ring, &power), a);
            k += 1;
        }
    }
    // 2^half is -1 modulo n, so the last and longest run of squarings is a reflection.
    let low = multiplier.multiply(&square(ring, &power), a);
    square(ring, &multiplier.multiply(&reflect(ring, &power), &low))
}

/// Moves coefficient i to -i mod n.
fn reflect(ring: Ring, a: &[u64]) -> Polynomial {
    let (source, mut result) = (ring.doubled(a, 2 * ring.words()), ring.zero());
    for (i, word) in result[..=ring.n / 64].iter_mut().enumerate() {
        *word = run_at(&source, (2 * ring.n - 63 - 64 * i) % ring.n).reverse_bits();
    }
    ring.clear_spare_bits(&mut result);
    result
}

/// The 64 bits from a public place on.
#[inline(always)]
fn run_at(words: &[u64], at: usize) -> u64 {
    let pair = &words[at / 64..][..2];
    (pair[0] >> (at % 64)) | (pair[1] << 1 << (63 - at % 64))
}

/// a^(2^k), for k from 1.
fn square_repeatedly(ring: Ring, a: &[u64], k: usize) -> Polynomial {
    if k <= FEW_SQUARINGS {
        return (1..k).fold(square(ring, a), |power, _| square(ring, &power));
    }
    // Squaring moves coefficient i to 2i mod n, and n - 1 squarings move it back.
    permute(ring, a, power_of_two(k, ring.n), power_of_two(ring.n - 1 - k, ring.n))
}

fn square(ring: Ring, a: &[u64]) -> Polynomial {
    let spread = |half: u64| {
        [(16, 0x0000_FFFF), (8, 0x00FF_00FF), (4, 0x0F0F_0F0F), (2, 0x3333_3333), (1, 0x5555_5555)]
            .into_iter()
            .fold(half, |bits, (distance, mask): (u32, u64)| {
                (bits | (bits << distance)) & (mask | (mask << 32))
            })
    };
    let mut product = zeroed(2 * a.len());
    for (pair, word) in product.as_chunks_mut().0.iter_mut().zip(a) {
        *pair = [spread(word & 0xFFFF_FFFF), spread(word >> 32)];
    }
    ring.reduce(&product)
}

/// Moves coefficient i to i·`factor` mod n, where `inverse` undoes `factor`.
///
/// Coefficient row + column·`inverse` goes to row·`factor` + column. So if the columns of a table
/// are runs of the input, its rows are runs of the output, and the work is to transpose it. Runs
/// may overlap, since they agree.
fn permute(ring: Ring, a: &[u64], factor: usize, inverse: usize) -> Polynomial {
    let (n, source) = (ring.n, ring.doubled(a, 2 * ring.words()));
    let (mut result, mut tile) = (zeroed(ring.words() + 1), zeroed(64));
    let advance = |at: usize, by: usize| (at + by).min((at + by).wrapping_sub(n));
    let (rows, columns) = covering(n, factor);
    let (words, source) = (&mut *result, &*source);
    for row in (0..rows).step_by(64) {
        for column in (0..columns).step_by(64) {
            let mut from = multiply_add(column, inverse, row, n);
            for run in tile.iter_mut() {
                *run = run_at(source, from);
                from = advance(from, inverse);
            }
            ring.kernel.arithmetic.transpose(&mut tile.as_chunks_mut().0[0]);
            let mut to = multiply_add(row, factor, column, n);
            for run in tile.iter() {
                let pair = &mut words[to / 64..][..2];
                pair[0] |= run << (to % 64);
                pair[1] |= run >> 1 >> (63 - to % 64);
                to = advance(to, factor);
            }
        }
    }
    ring.clear_spare_bits(&mut result);
    copy_of(&result[..ring.words()])
}

/// The rows and columns of a table that reaches every coefficient with few tiles.
///
/// The rows start at the multiples of `factor`, and each must be as long as the widest gap between
/// them. Euclid's algorithm visits the numbers of rows for which the gaps have just two widths.
fn covering(n: usize, factor: usize) -> (usize, usize) {
    let tiles = |&(rows, columns): &(usize, usize)| rows.div_ceil(64) * columns.div_ceil(64);
    // Each is a gap's width, and the row that starts so far from zero on one side.
    let (mut wide, mut narrow) = ((factor, 1), (n - factor, 1));
    let mut best = (1, n);
    loop {
        if wide.0 < narrow.0 {
            core::mem::swap(&mut wide, &mut narrow);
        }
        best = core::cmp::min_by_key(best, (wide.1 + narrow.1, wide.0), tiles);
        if wide.0 <= 64 {
            return best;
        }
        wide = (wide.0 - narrow.0, wide.1 + narrow.1);
    }
}

fn power_of_two(exponent: usize, n: usize) -> usize {
    (0..=exponent.ilog2())
        .rev()
        .fold(1, |power, bit| multiply_add(power, power << ((exponent >> bit) & 1), 0, n))
}

/// (a·b + c) mod n, also where `usize` has 32 bits.
fn multiply_add(a: usize, b: usize, c: usize, n: usize) -> usize {
    ((a as u64 * b as u64 + c as u64) % n as u64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded::{self, bit, rings};

    #[test]
    fn a_unit_times_its_inverse_is_one() {
        let mut stream = seeded::stream();
        for ring in rings(&[12323, 24659, 40973]) {
            let unit = ring.sparse(&seeded::positions(&mut stream, 71, ring.n));
            assert_eq!(*ring.multiply(&unit, &invert(ring, &unit)), *ring.sparse(&[0]));
        }
    }

    #[test]
    fn repeated_squaring_doubles_each_exponent() {
        let mut stream = seeded::stream();
        for ring in rings(&[12323]) {
            let a = seeded::dense(&mut stream, ring);
            for k in (1..40).chain([6160, 6161, 12320, 12321]) {
                let (power, factor) = (square_repeatedly(ring, &a, k), power_of_two(k, ring.n));
                assert_eq!(factor, (0..k).fold(1, |power, _| 2 * power % ring.n));
                assert!((0..ring.n).all(|i| bit(&a, i) == bit(&power, i * factor % ring.n)), "{k}");
            }
        }
    }
}
