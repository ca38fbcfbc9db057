//! Multiplies a point that has a table, by signed combs on the Edwards form of the curve.
//!
//! A scalar is 8k, and the table is made from Q, eight times the point, whose order is the prime ℓ.
//! One of k and k + ℓ is odd, and an odd number below 2²⁵⁵ is a sum of ±2ⁱ for each i below 255. A
//! comb takes five of those terms, 17 places apart, and its table holds their sum times Q for each
//! choice of signs in which the last is plus. Three combs in 17 positions cover all the terms, so
//! a multiplication is 51 additions and 16 doublings.
//!
//! The formulas are those of RFC 8032, section 5.1.4, which hold for every pair of points.

use super::{bits_from, decode_scalar, division::divide};
use crate::kernel::{
    curve::{ENTRIES, ENTRY_LEN, Element, Elements, Program, program, run, scan},
    words::{add, mask_of, write},
};

pub(super) const COMBS: usize = 3;
pub(super) const TEETH: usize = 5;
pub(super) const SPACING: usize = 17;

/// Each comb's entries, with four more bytes on each side.
pub(super) type Combs = [u8; 4 + COMBS * ENTRIES * ENTRY_LEN + 4];

/// An affine point as it is added: (y + x) / 2, (y - x) / 2 and dxy.
pub(super) type Entry = [Element; 3];

/// ℓ.
const ORDER: [u32; 8] = [0x5CF5_D3ED, 0x5812_631A, 0xA2F7_9CD6, 0x14DE_F9DE, 0, 0, 0, 1 << 28];

// An entry.
const PLUS: usize = 0;
const MINUS: usize = 1;
const DXY: usize = 2;
// The sum so far. Its fourth coordinate is E H, which only an addition needs.
pub(super) const X: usize = 3;
pub(super) const Y: usize = 4;
pub(super) const Z: usize = 5;
const E: usize = 6;
const H: usize = 7;
const F: usize = 8;
const G: usize = 9;
const C: usize = 10;
const ZERO: usize = 11;

/// Adds the entry, or its negative if the mask is zero.
pub(super) const ADD: Program = program! {
    C = Product(E, H);
    C = Product(C, DXY);
    F = Difference(ZERO, C);
    C = Select(C, F);
    F = Select(MINUS, PLUS);
    G = Select(PLUS, MINUS);
    E = Difference(Y, X);
    F = Product(F, E);
    H = Sum(Y, X);
    G = Product(G, H);
    E = Difference(G, F);
    H = Sum(G, F);
    F = Difference(Z, C);
    G = Sum(Z, C);
    X = Product(E, F);
    Y = Product(G, H);
    Z = Product(F, G);
};

pub(super) const DOUBLE: Program = program! {
    E = Sum(X, Y);
    E = Square(E, E);
    X = Square(X, X);
    Y = Square(Y, Y);
    Z = Square(Z, Z);
    H = Sum(X, Y);
    E = Difference(H, E);
    G = Difference(X, Y);
    F = Sum(Z, Z);
    F = Sum(F, G);
    X = Product(E, F);
    Y = Product(G, H);
    Z = Product(F, G);
};

/// RFC 7748, section 4.1: u = (1 + y) / (1 - y), which is F / G.
const TO_MONTGOMERY: Program = program! {
    F = Sum(Z, Y);
    G = Difference(Z, Y);
};

/// Makes the sum so far the neutral point. `elements` is all zero.
pub(super) fn start(elements: &mut Elements) {
    (elements[Y][0], elements[Z][0], elements[H][0]) = (1, 1, 1);
}

pub(super) fn entry(elements: &mut Elements) -> &mut Entry {
    const { assert!(PLUS == 0 && MINUS == 1 && DXY == 2) };
    let [entry @ .., _, _, _, _, _, _, _, _, _] = elements;
    entry
}

#[inline(never)]
pub(super) fn multiply(scalar: &[u8; 32], combs: &Combs, out: &mut [u8; 32]) {
    let [numerator, denominator] = &add_up(scalar, combs);
    write(&divide(numerator, denominator), out);
}

/// The product's u, as a numerator and a denominator. Not inlined, so that its frame and the
/// division's are never on the stack together.
#[inline(never)]
fn add_up(scalar: &[u8; 32], combs: &Combs) -> [Element; 2] {
    let (signs, mut elements) = (signs(scalar), Elements::default());
    start(&mut elements);
    for position in (0..SPACING).rev() {
        for comb in 0..COMBS {
            let sign = |tooth| bits_from(&signs, (comb * TEETH + tooth) * SPACING + position) & 1;
            let bits = (0..TEETH).rfold(0, |bits, tooth| bits << 1 | sign(tooth));
            let is_plus = mask_of(bits >> (TEETH - 1));
            let entries = combs.get(comb * ENTRIES * ENTRY_LEN..).and_then(<[u8]>::first_chunk);
            if let Some(entries) = entries {
                scan(entries, (bits ^ !is_plus) as usize % ENTRIES, entry(&mut elements));
            }
            run(&mut elements, ADD, is_plus);
        }
        run(&mut elements, if position > 0 { DOUBLE } else { TO_MONTGOMERY }, 0);
    }
    [elements[F], elements[G]]
}

/// Bit i is set if 2ⁱ has a plus. For an odd m, those bits are (m + 2²⁵⁵ - 1) / 2.
fn signs(scalar: &[u8; 32]) -> [u32; 8] {
    let mut signs = decode_scalar(scalar);
    shift_right(&mut signs, 3);
    let is_even = mask_of(!signs[0]);
    // The sum is below 2²⁵⁴.
    add(&mut signs, &ORDER.map(|word| word & is_even));
    shift_right(&mut signs, 1);
    signs[7] |= 1 << 30;
    signs
}

fn shift_right(number: &mut [u32; 8], bits: u32) {
    let mut above = 0;
    for word in number.iter_mut().rev() {
        (*word, above) = (*word >> bits | above << (32 - bits), *word);
    }
}
