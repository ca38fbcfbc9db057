//! Division modulo p in constant time, by Bernstein and Yang's division steps, which take a third
//! of the time of Fermat's power.
//!
//! It starts with f = p, g = the denominator, d = 0 and e = the numerator. Each step does the same
//! to (d, e) modulo p as to (f, g), and so d / f and e / g remain the quotient. When g has reached
//! zero, f is ±1. With δ starting at ½, 590 steps are enough for 256 bits, as is proved in
//! github.com/sipa/safegcd-bounds; we take 600.

use crate::kernel::{
    curve::{BITS, Element, LIMB, Matrix, Pair, transform},
    words::{add_small, mask_of, opaque},
};

/// Each has as many steps as a limb has bits.
const BATCHES: usize = 40;
// No test could find an input that needs the last steps.
const _: () = assert!(BATCHES * BITS as usize >= 590);

/// The quotient, below p. It is zero if the denominator is.
#[inline(never)]
pub fn divide(numerator: &Element, denominator: &Element) -> Element {
    let (mut fg, mut de) = ([[LIMB, 0]; 18], [[0; 2]; 18]);
    (fg[0][0], fg[17][0]) = (LIMB - 18, 0);
    unpack_second(&canonical(*denominator), &mut fg);
    unpack_second(numerator, &mut de);
    let mut twice_delta = 1;
    for _ in 0..BATCHES {
        let matrix = batch(&mut twice_delta, fg[0]);
        transform(&mut fg, &matrix);
        transform(&mut de, &matrix);
    }

    // e starts below 3p, and a batch adds at most p, so ±d + 64p is positive.
    let sign = opaque((fg[17][0] >> 31 | 1) as u32) as i32;
    let [low @ .., [top, _]] = &de;
    let (mut quotient, mut carry) = ([0; 8], -19 * 64);
    let (mut words, mut pending, mut count) = (quotient.iter_mut(), 0, 0);
    for [d, _] in low {
        carry += sign * d;
        let limb = (carry & LIMB) as u32;
        (pending, count, carry) = (pending | limb << count, count + BITS, carry >> BITS);
        if count >= 32 {
            count -= 32;
            words.next().into_iter().for_each(|word| *word = pending);
            pending = limb >> (BITS - count);
        }
    }
    quotient[7] = pending;
    add_small(&mut quotient, 19 * (carry + sign * top + 64));
    canonical(quotient)
}

/// The representative below p.
#[inline(never)]
pub fn canonical(mut x: Element) -> Element {
    let take_top_bit = |x: &mut Element| {
        let bit = opaque(x[7] >> 31) as i32;
        x[7] &= u32::MAX >> 1;
        bit
    };
    // What is left is below 2p. It is at least p if 19 more reach 2²⁵⁵.
    let bit = take_top_bit(&mut x);
    add_small(&mut x, 19 * bit + 19);
    let bit = take_top_bit(&mut x);
    add_small(&mut x, 19 * bit - 19);
    x
}

fn unpack_second(x: &Element, pair: &mut Pair) {
    let word = |index: usize| x.get(index).copied().unwrap_or(0);
    for ([_, limb], at) in pair.iter_mut().zip((0..).step_by(BITS as usize)) {
        let bits = word(at / 32) >> (at % 32) | word(at / 32 + 1) << 1 << (31 - at % 32);
        *limb = bits as i32 & LIMB;
    }
}

/// Takes 15 steps on the lowest limbs, and gives 2¹⁵ times their matrix.
#[inline(never)]
fn batch(twice_delta: &mut i32, [mut f, mut g]: [i32; 2]) -> Matrix {
    // A row is one word. After n steps, each of its entries is above -2ⁿ and at most 2ⁿ.
    let (mut of_f, mut of_g, mut delta) = (1i32, 1i32 << 16, *twice_delta);
    for _ in 0..BITS {
        // If g is odd, it gains f; but if δ is positive too, it loses f, and f takes its place.
        let is_odd = mask_of(g as u32) as i32;
        let swaps = opaque((-delta >> 31) as u32) as i32 & is_odd;
        let negated = |x: i32| (x ^ swaps).wrapping_sub(swaps);
        g += negated(f) & is_odd;
        of_g = of_g.wrapping_add(negated(of_f) & is_odd);
        f += g & swaps;
        of_f = of_f.wrapping_add(of_g & swaps) << 1;
        (g, delta) = (g >> 1, negated(delta) + 2);
    }
    *twice_delta = delta;
    let entries = |row: i32| {
        let biased = row.wrapping_add(LIMB << 16 | LIMB) as u32;
        [(biased & 0xFFFF) as i32 - LIMB, (biased >> 16) as i32 - LIMB]
    };
    [entries(of_f), entries(of_g)]
}
