//! Counts the unsatisfied parity checks for BIKE's decoder, in bit planes, after Chou's QcBits.
//!
//! Each position asks for the syndrome shifted by a secret distance. A barrel shifter makes that in
//! two passes over memory, and every stage of it reads all its candidates. Within a pass, a stage's
//! earlier results wait in registers for the next stage.

use core::mem::swap;

use super::{Bits, WORDS_PER_VECTOR};
use crate::secret::{bit_mask, zero_mask};

/// Enough for BIKE's heaviest column and highest threshold.
pub(crate) const COUNTER_BITS: usize = 8;

/// How far the shifter can read, for planes of `words`.
pub(crate) fn window_len(words: usize) -> usize {
    2 * words + 48 * WORDS_PER_VECTOR
}

/// A waiting term for each plane, a carry, and the first pass's result.
pub(crate) fn counting_space(words: usize) -> usize {
    (COUNTER_BITS + 2) * words + 16 * WORDS_PER_VECTOR
}

/// A vector of 256 or 512 bits.
pub(super) trait Row: Bits {
    /// A secret distance of less than a row, in the form that [`Row::funnel`] wants.
    type Shift;

    fn shift(bits: u32) -> Self::Shift;

    /// The bits of `self` from the distance on, continued by those of `next`.
    fn funnel(self, next: Self, shift: &Self::Shift) -> Self;

    /// `other` if `mask` is all ones, and `self` if it is all zeros.
    fn unless(self, mask: Self, other: Self) -> Self;

    /// The sum and the carry.
    #[inline(always)]
    fn full_add(self, b: Self, c: Self) -> (Self, Self) {
        let partial = self ^ b;
        (partial ^ c, (self & b) | (partial & c))
    }
}

#[inline(always)]
pub(super) fn count<R: Row>(
    counters: &mut [R],
    window: &[R],
    positions: &[u32],
    scratch: &mut [R],
) {
    let (rows, row_bits) = (counters.len() / COUNTER_BITS, 8 * size_of::<R>() as u32);
    let (terms, coarse) = scratch.split_at_mut((COUNTER_BITS + 1) * rows);
    let (mut carry, terms) = terms.split_at_mut(rows);
    let mut terms = terms.chunks_exact_mut(rows);
    let mut waiting: [_; COUNTER_BITS] = core::array::from_fn(|_| terms.next().unwrap_or_default());
    counters.fill(R::splat(0));

    // A term waits at each weight until a second comes. One full adder then takes both, so a
    // position costs one adder on average, and not one for each plane.
    for (done, &position) in positions.iter().enumerate() {
        let distance = position / row_bits;
        match rows.div_ceil(32) {
            1 => shift_by_eights::<R, 1>(coarse, rows + 8, window, distance),
            2 => shift_by_eights::<R, 2>(coarse, rows + 8, window, distance),
            3 => shift_by_eights::<R, 3>(coarse, rows + 8, window, distance),
            4 => shift_by_eights::<R, 4>(coarse, rows + 8, window, distance),
            _ => shift_by_eights::<R, 6>(coarse, rows + 8, window, distance),
        }
        let mut shifter = Shifter::new(coarse, distance, position % row_bits);
        let inputs = waiting[0].iter_mut().zip(coarse[4..].iter().zip(&coarse[8..]));
        if done % 2 == 0 {
            for (waiting, (&near, &far)) in inputs {
                *waiting = shifter.next(near, far);
            }
            continue;
        }
        for (sum, (waiting, (&near, &far))) in counters.iter_mut().zip(inputs) {
            (*sum, *waiting) = sum.full_add(*waiting, shifter.next(near, far));
        }
        swap(&mut waiting[0], &mut carry);
        let planes = counters.chunks_exact_mut(rows).zip(&mut waiting);
        for (weight, (plane, waiting)) in planes.enumerate().skip(1) {
            if (done >> weight) & 1 == 0 {
                swap(waiting, &mut carry);
                break;
            }
            add_planes(plane, waiting, carry);
        }
    }

    carry.fill(R::splat(0));
    for (weight, (plane, waiting)) in counters.chunks_exact_mut(rows).zip(waiting).enumerate() {
        if (positions.len() >> weight) & 1 == 0 {
            waiting.fill(R::splat(0));
        }
        add_planes(plane, waiting, carry);
    }
}

/// A counter reaches the threshold when subtracting that borrows nothing.
#[inline(always)]
pub(super) fn at_least<R: Row>(reached: &mut [R], counters: &[R], threshold: u32) {
    reached.fill(R::splat(u64::MAX));
    for (bit, plane) in counters.chunks_exact(reached.len()).enumerate() {
        let clear = R::splat(bit_mask((!threshold >> bit).into()));
        for (reached, &counter) in reached.iter_mut().zip(plane) {
            *reached = (counter & *reached) | (clear & (counter | *reached));
        }
    }
}

#[inline(always)]
fn add_planes<R: Row>(plane: &mut [R], term: &[R], carry: &mut [R]) {
    for ((sum, &term), carry) in plane.iter_mut().zip(term).zip(carry) {
        (*sum, *carry) = sum.full_add(term, *carry);
    }
}

/// The first pass: `len` rows of `window`, from `distance` rounded down to a multiple of eight. It
/// goes down every eighth row, with stages of 32 times a digit below `RADIX`, then 16, then 8.
#[inline(always)]
fn shift_by_eights<R: Row, const RADIX: usize>(
    out: &mut [R],
    len: usize,
    window: &[R],
    distance: u32,
) {
    let mut masks = [R::splat(0); RADIX];
    for (digit, mask) in masks.iter_mut().enumerate().skip(1) {
        *mask = R::splat(zero_mask(u64::from(distance / 32) ^ digit as u64));
    }
    let (by_two, by_one) = (stage_mask(distance, 4), stage_mask(distance, 3));
    let (out, window) = (out.as_chunks_mut::<8>().0, window.as_chunks::<8>().0);
    let reach = 4 * (RADIX - 1) + 1;
    let (out, window) = (&mut out[..len.div_ceil(8)], &window[..len.div_ceil(8) + 2 + reach]);
    for column in 0..8 {
        let mut stages = Stages::new(
            pick(window, column, &masks),
            pick(&window[1..], column, &masks),
            pick(&window[2..], column, &masks),
            by_two,
            by_one,
        );
        for (i, out) in out.iter_mut().enumerate().take((len - column).div_ceil(8)) {
            out[column] = stages.next(pick(&window[i + 3..], column, &masks));
        }
    }
}

#[inline(always)]
fn pick<R: Row, const RADIX: usize>(from: &[[R; 8]], column: usize, masks: &[R; RADIX]) -> R {
    let from = &from[..4 * (RADIX - 1) + 1];
    let mut row = from[0][column];
    for digit in 1..RADIX {
        row = row.unless(masks[digit], from[4 * digit][column]);
    }
    row
}

#[inline(always)]
fn stage_mask<R: Row>(distance: u32, bit: u32) -> R {
    R::splat(bit_mask((distance >> bit).into()))
}

/// Two stages that skip two rows and one row of a stream, or do not.
struct Stages<R> {
    by_two: R,
    by_one: R,
    inputs: [R; 2],
    between: R,
}

impl<R: Row> Stages<R> {
    #[inline(always)]
    fn new(first: R, second: R, third: R, by_two: R, by_one: R) -> Self {
        Self { by_two, by_one, inputs: [second, third], between: first.unless(by_two, third) }
    }

    #[inline(always)]
    fn next(&mut self, input: R) -> R {
        let between = self.inputs[0].unless(self.by_two, input);
        let output = self.between.unless(self.by_one, between);
        (self.inputs, self.between) = ([self.inputs[1], input], between);
        output
    }
}

/// The second pass: stages of four, two and one rows, and then the shift within a row.
struct Shifter<R: Row> {
    by_four: R,
    stages: Stages<R>,
    shift: R::Shift,
    last: R,
}

impl<R: Row> Shifter<R> {
    #[inline(always)]
    fn new(rows: &[R], distance: u32, bits: u32) -> Self {
        let (rows, by_four) = (&rows[..8], stage_mask(distance, 2));
        let mut stages = Stages::new(
            rows[0].unless(by_four, rows[4]),
            rows[1].unless(by_four, rows[5]),
            rows[2].unless(by_four, rows[6]),
            stage_mask(distance, 1),
            stage_mask(distance, 0),
        );
        let last = stages.next(rows[3].unless(by_four, rows[7]));
        Self { by_four, stages, shift: R::shift(bits), last }
    }

    /// Row i of the result, from rows i + 4 and i + 8.
    #[inline(always)]
    fn next(&mut self, near: R, far: R) -> R {
        let row = self.stages.next(near.unless(self.by_four, far));
        core::mem::replace(&mut self.last, row).funnel(row, &self.shift)
    }
}
