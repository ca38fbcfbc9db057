//! The field in plain Rust, for cores that multiply 32 bits by 32 into 64.
//!
//! Nothing here compares: carries are the high halves of 64-bit sums, and masks are opaque.

use core::array;

use super::{ENTRY_LEN, Element, Elements, Operation, Program, Scanned, Step};
use crate::kernel::words::{add_product, add_small, mask_of, opaque};

pub(crate) fn run(elements: &mut Elements, program: Program, mask: u32) {
    let mask = opaque(mask);
    for Step(operation, offsets) in program.0 {
        let [result, a, b] = offsets.map(|offset| usize::from(offset / 32));
        let (Some(a), Some(b)) = (elements.get(a), elements.get(b)) else { return };
        let value = match operation {
            Operation::Sum => scaled_sum(1, a, b),
            Operation::Difference => difference(a, b),
            Operation::Select => select(mask, a, b),
            Operation::ScaledSum => scaled_sum(60_833, a, b),
            Operation::Square => product(a, a),
            Operation::Product => product(a, b),
            Operation::End => return,
        };
        let Some(result) = elements.get_mut(result) else { return };
        *result = value;
    }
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

fn select(mask: u32, a: &Element, b: &Element) -> Element {
    let mut out = *b;
    out.iter_mut().zip(a).for_each(|(out, a)| *out ^= (*out ^ a) & mask);
    out
}

/// `factor × a + b`, for a factor below 2¹⁶.
fn scaled_sum(factor: u32, a: &Element, b: &Element) -> Element {
    let mut sum = *b;
    let carry = add_product(&mut sum, a, factor);
    // Each 2²⁵⁵ is 19 modulo p, and there are at most 2¹⁷ of them.
    let excess = opaque(carry << 1 | sum[7] >> 31);
    sum[7] &= u32::MAX >> 1;
    add_small(&mut sum, 19 * excess as i32);
    sum
}

/// The complement of `b` is 2²⁵⁶ - 1 - b, which is 37 - b modulo p.
fn difference(a: &Element, b: &Element) -> Element {
    let mut sum = b.map(|word| !word);
    let carry = add_product(&mut sum, a, 1);
    // The sum is k 2²⁵⁵ + x with k at most 3, so the difference is 2²⁵⁵ + x - (56 - 19 k). For k = 3
    // that adds one, which fits, since the sum of two elements is at most 2²⁵⁷ - 2.
    let excess = opaque(carry << 1 | sum[7] >> 31);
    sum[7] |= 1 << 31;
    add_small(&mut sum, 19 * excess as i32 - 56);
    sum
}

fn product(a: &Element, b: &Element) -> Element {
    let mut wide = [0; 16];
    for (at, factor) in b.iter().enumerate() {
        let rest = wide.get_mut(at..).and_then(<[u32]>::split_first_chunk_mut);
        if let Some((row, [top, ..])) = rest {
            *top = add_product(row, a, *factor);
        }
    }
    let half = |from: usize| array::from_fn(|at| wide.get(from + at).copied().unwrap_or(0));
    // 2²⁵⁶ is 38 modulo p.
    scaled_sum(38, &half(8), &half(0))
}
