//! Counts unsatisfied parity checks in bit planes, after Chou's QcBits. It is inlined into each
//! kernel, and so takes on its vectors.

use crate::secret::{zero_mask, zeroed};

/// Enough for BIKE's heaviest column and highest threshold.
pub(crate) const COUNTER_BITS: usize = 8;

/// How far the shifter can read, for planes of `words`.
pub(crate) fn window_len(words: usize) -> usize {
    3 * words
}

/// The kernel supplies the shifter's two steps:
///
/// - `choose(out, candidates, masks)` fills `out` from the one candidate whose mask is set. Its
///   length is a multiple of four, and the candidates are no shorter.
/// - `shift_bits(out, from, bits)` fills `out` from a secret bit of `from`'s first word onward.
#[inline(always)]
pub(super) fn count(
    counters: &mut [u64],
    window: &[u64],
    positions: &[u32],
    choose: impl Fn(&mut [u64], [&[u64]; 4], [u64; 4]),
    shift_bits: impl Fn(&mut [u64], &[u64], u32),
) {
    let words = counters.len() / COUNTER_BITS;
    let mut space = zeroed::<u64>((4 + 1 + COUNTER_BITS) * words + 8);
    // Start on a cache line, so that no store straddles two.
    let skipped = space.as_ptr().align_offset(64) % 8;
    let (scratch, rest) = space[skipped..].split_at_mut(4 * words);
    let (carry, waiting) = rest.split_at_mut(words);
    counters.fill(0);

    // A term waits at each weight until a second comes. One full adder then takes both, so a
    // position costs one adder on average, and not one for each plane.
    for (done, &position) in positions.iter().enumerate() {
        shift_bits(carry, shift_words(window, position / 64, scratch, &choose), position % 64);
        let planes = counters.chunks_exact_mut(words).zip(waiting.chunks_exact_mut(words));
        for (weight, (plane, waiting)) in planes.enumerate() {
            if (done >> weight) & 1 == 0 {
                waiting.copy_from_slice(carry);
                break;
            }
            full_add(plane, waiting, carry);
        }
    }

    carry.fill(0);
    let planes = counters.chunks_exact_mut(words).zip(waiting.chunks_exact_mut(words));
    for (weight, (plane, waiting)) in planes.enumerate() {
        if (positions.len() >> weight) & 1 == 0 {
            waiting.fill(0);
        }
        full_add(plane, waiting, carry);
    }
}

#[inline(always)]
fn full_add(plane: &mut [u64], term: &[u64], carry: &mut [u64]) {
    for ((sum, term), carry) in plane.iter_mut().zip(term).zip(carry) {
        let partial = *sum ^ term;
        (*sum, *carry) = (partial ^ *carry, (*sum & term) | (partial & *carry));
    }
}

/// The words of `window` from a secret `distance` onward: a plane's length, and one more. This is a
/// barrel shifter. Each stage reads all four candidates, and two bits of the distance keep one.
#[inline(always)]
fn shift_words<'a>(
    window: &[u64],
    distance: u32,
    scratch: &'a mut [u64],
    choose: impl Fn(&mut [u64], [&[u64]; 4], [u64; 4]),
) -> &'a [u64] {
    let words = scratch.len() / 4;
    let (mut current, mut next) = scratch.split_at_mut(2 * words);
    let top = (words - 1).ilog2() / 2;
    for level in (0..=top).rev() {
        let (step, digit) = (1 << (2 * level), u64::from((distance >> (2 * level)) % 4));
        let from = if level == top { window } else { &*current };
        // No distance reaches a candidate that starts beyond the plane, so any will do for it.
        let at = |offset: usize| if offset < words { &from[offset..] } else { from };
        let is = |value: u64| zero_mask(digit ^ value);
        let candidates = [from, at(step), at(2 * step), at(3 * step)];
        choose(&mut next[..words + step.max(4)], candidates, [is(0), is(1), is(2), is(3)]);
        core::mem::swap(&mut current, &mut next);
    }
    current
}
