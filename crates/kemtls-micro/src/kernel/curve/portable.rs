//! The field in plain Rust, for cores that multiply 32 bits by 32 into 64.
//!
//! Nothing here compares: carries are the high halves of 64-bit sums, and masks are opaque. Every
//! operation ends in one multiplication by a small factor and one reduction, which keeps the code
//! small.

// `each_word` makes every index a constant, and a bad one would stop the build.
#![allow(clippy::indexing_slicing)]

use super::{
    BITS, ENTRY_LEN, Element, Elements, LIMB, Matrix, Operation, Pair, Program, Scanned, Step,
};
use crate::kernel::words::{mask_of, multiply_add, opaque};

/// An element, from an expression of each word's index. Unlike a loop, it is unrolled in a build
/// for size too, so that the words stay in registers.
macro_rules! each_word {
    (|$index:ident| $word:expr) => {
        each_word!($index, $word, 0 1 2 3 4 5 6 7)
    };
    ($index:ident, $word:expr, $($at:literal)+) => {
        [$({
            let $index: usize = $at;
            $word
        }),+]
    };
}

const TOP_BIT: u32 = 1 << 31;

pub(crate) fn run(elements: &mut Elements, program: Program, mask: u32) {
    let mask = opaque(mask);
    for Step(operation, [result, a, b]) in program.0 {
        let element = |offset: &u16| elements.get(usize::from(offset / 32));
        let (Some(a), Some(b)) = (element(a), element(b)) else { return };
        // The result is `factor × high + low`, with `offset` and `top` added to its reduction.
        let (mut factor, mut offset, mut top) = (1, 0, 0);
        let (mut high, mut low) = (each_word!(|at| a[at]), each_word!(|at| b[at]));
        match operation {
            Operation::Sum => {}
            Operation::Difference => {
                // The complement is 2²⁵⁶ - 1 - b, or 37 - b. Adding p - 37 keeps the result positive.
                // It fits: the reduction is below 2²⁵⁵ + 56, as the sum is below 2²⁵⁷ - 1.
                (low, offset, top) = (each_word!(|at| !low[at]), -56, TOP_BIT);
            }
            Operation::Select => {
                (low, factor) = (each_word!(|at| low[at] ^ (low[at] ^ high[at]) & mask), 0);
            }
            Operation::ScaledSum => factor = 60_833,
            // A square has the same operand twice. 2²⁵⁶ is 38 modulo p.
            Operation::Square | Operation::Product => {
                let wide;
                (high, wide) = product(a, b);
                (low, factor) = (each_word!(|at| wide[at]), 38);
            }
            Operation::End => return,
        }
        let (mut sum, carry) = add_row(low, &high, opaque(factor));

        // Each 2²⁵⁵ is 19 modulo p, and there are at most 2¹⁷ of them.
        let mut wide = i64::from(19 * opaque(carry << 1 | sum[7] >> 31) as i32 + offset) << 32;
        sum[7] = sum[7] & !TOP_BIT | top;
        let Some(result) = elements.get_mut(usize::from(result / 32)) else { return };
        *result = each_word!(|at| {
            wide = i64::from(sum[at]) + (wide >> 32);
            wide as u32
        });
    }
}

/// The high half, and the low one.
#[inline(always)]
fn product(a: &Element, b: &Element) -> (Element, Element) {
    let (mut high, mut low) = ([0; 8], [0; 8]);
    for (low, factor) in low.iter_mut().zip(b) {
        let (row, carry) = add_row(high, a, *factor);
        (*low, high) = (row[0], each_word!(|at| row.get(at + 1).copied().unwrap_or(carry)));
    }
    (high, low)
}

/// `sum + a × factor`, and the word that is carried out.
#[inline(always)]
fn add_row(sum: Element, a: &Element, factor: u32) -> (Element, u32) {
    let mut carry = 0;
    (each_word!(|at| multiply_add(a[at], factor, sum[at], &mut carry)), carry)
}

/// Reads every entry, and keeps the one at `index`.
pub(crate) fn scan(entries: &Scanned, index: usize, out: &mut [Element; 3]) {
    *out = [[0; 8]; 3];
    for (at, entry) in entries[4..].as_chunks::<ENTRY_LEN>().0.iter().enumerate() {
        let mask = mask_of(opaque((at ^ index) as u32).wrapping_sub(1) >> 31);
        for (word, bytes) in out.as_flattened_mut().iter_mut().zip(entry.as_chunks().0) {
            *word |= u32::from_le_bytes(*bytes) & mask;
        }
    }
}

/// Multiplies the pair by the matrix, and divides it by 2¹⁵ modulo p. To make that exact, it adds
/// a multiple of p, which is none if the lowest limb is zero already.
#[inline(never)]
pub(crate) fn transform(pair: &mut Pair, matrix: &Matrix) {
    /// 1 / 19 modulo 2¹⁵.
    const NINETEENTH: i32 = 18_971;

    let [[u, v], [q, r]] = *matrix;
    let times = |[x, y]: [i32; 2]| [u * x + v * y, q * x + r * y];
    let [x, y] = times(pair[0]);
    let (m, n) = (x.wrapping_mul(NINETEENTH) & LIMB, y.wrapping_mul(NINETEENTH) & LIMB);
    let mut carries = [(x - 19 * m) >> BITS, (y - 19 * n) >> BITS];
    let [first, rest @ ..] = &mut *pair;
    let mut lower = first;
    for limbs in rest {
        let [x, y] = times(*limbs);
        let [x, y] = [x + carries[0], y + carries[1]];
        (*lower, carries) = ([x & LIMB, y & LIMB], [x >> BITS, y >> BITS]);
        lower = limbs;
    }
    let [x, y] = [pair[16][0] + m, pair[16][1] + n];
    pair[16] = [x & LIMB, y & LIMB];
    pair[17] = [carries[0] + (x >> BITS), carries[1] + (y >> BITS)];
}
