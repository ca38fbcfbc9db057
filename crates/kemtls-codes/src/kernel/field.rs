//! The loops of Reed-Solomon coding, on 32 elements of GF(256) at a time.

use kemtls_simd::wipe;

use super::{Bits, Elements};
use crate::secret::{less_mask, select, zero_mask};

/// [`Elements`] in a vector.
pub(super) trait Field: Bits {
    fn load(elements: &Elements) -> Self;

    fn store(self) -> Elements;

    fn repeat(element: u8) -> Self;

    /// Element by element.
    fn times(self, other: Self) -> Self;

    /// The sum of all elements.
    fn total(self) -> u8;

    /// Moves each element up one place, which multiplies a polynomial by Z.
    fn raised(self) -> Self;
}

#[inline(always)]
pub(super) fn divide<F: Field>(a: &Elements, b: &Elements) -> Elements {
    // The inverse is the power 254 = 2 + 4 + ... + 128.
    let (mut quotient, mut square) = (F::load(a), F::load(b));
    for _ in 0..7 {
        square = square.times(square);
        quotient = quotient.times(square);
    }
    quotient.store()
}

#[inline(always)]
pub(super) fn combine<F: Field>(rows: &[Elements], factors: &[u8]) -> Elements {
    let mut sum = F::splat(0);
    for (row, &factor) in rows.iter().zip(factors) {
        sum = sum ^ F::load(row).times(F::repeat(factor));
    }
    sum.store()
}

/// Berlekamp-Massey without inversions, always one step for each syndrome.
#[inline(always)]
pub(super) fn locator<F: Field>(syndromes: &[u8]) -> Elements {
    // Backwards, so that the 32 latest at each step are a window.
    let mut reversed = [0; 64 + 32];
    reversed[..64].iter_mut().rev().zip(syndromes).for_each(|(to, from)| *to = *from);
    let mut one = [0; 32];
    one[0] = 1;

    let (mut locator, mut previous) = (F::load(&one), F::load(&one));
    let (mut length, mut scale) = (0, 1);
    for step in 0..syndromes.len() as u32 {
        let recent = F::load(&reversed[63 - step as usize..].as_chunks().0[0]);
        let discrepancy = locator.times(recent).total();
        previous = previous.raised();
        let next = locator.times(F::repeat(scale as u8)) ^ previous.times(F::repeat(discrepancy));

        let grows = !zero_mask(discrepancy.into()) & less_mask(2 * length, step + 1);
        previous = previous ^ (F::splat(grows) & (previous ^ locator));
        length = select(grows, (step + 1).wrapping_sub(length), length);
        scale = select(grows, discrepancy.into(), scale);
        locator = next;
    }
    wipe(&mut reversed);
    locator.store()
}
