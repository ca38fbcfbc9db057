//! Arithmetic modulo q, by Plantard's method: it needs only the low half of a 32-bit product,
//! which is all that a Cortex-M0 has, and its results need no conditional subtraction.
//!
//! Let p = x / q mod 2³², so that pq = x + 2³²k with k ≡ -x / 2³² (mod q) and 0 ≤ k < q. The top
//! half of p, plus one, times q is 2¹⁶k and a remainder that is below 2¹⁶ if x < 2³² - 2¹⁶q.

// On ARMv6-M, the assembly takes the place of some of these.
#![cfg_attr(armv6m, allow(dead_code))]
// Tables are indexed at compile time only, where a bad index stops the build.
#![allow(clippy::indexing_slicing)]

pub(crate) const Q: u32 = 3329;
const Q_INVERSE: u32 = 0x6BA8_F301;
const ZETA: u32 = 17;

/// -2³² mod q: what [`reduce`] divides by.
pub(crate) const RADIX: u32 = Q - ((1 << 32) % Q as u64) as u32;

/// `x / RADIX`, below q. `x` must be below 2³² - 2¹⁶q.
#[inline(always)]
pub(crate) fn reduce(x: u32) -> u16 {
    finish(x.wrapping_mul(Q_INVERSE))
}

#[inline(always)]
fn finish(p: u32) -> u16 {
    ((((p >> 16) + 1) * Q) >> 16) as u16
}

/// A constant, prepared for multiplication.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Factor(u32);

impl Factor {
    /// The representative lies between 17q and 18q. Its product with any multiplicand from 2¹²
    /// on is then at least 2¹⁶q, so the assembly may leave out the "plus one".
    pub(crate) const fn new(value: u32) -> Self {
        Self((17 * Q + value % Q * RADIX % Q).wrapping_mul(Q_INVERSE))
    }

    /// The product, below q.
    #[inline(always)]
    pub(crate) fn times(self, x: u16) -> u16 {
        finish(self.0.wrapping_mul(x.into()))
    }
}

/// A table of 128 factors, each given as an expression of its index.
macro_rules! factors {
    (|$index:ident| $value:expr) => {{
        let mut table = [Factor(0); 128];
        let mut $index: u32 = 0;
        while $index < 128 {
            table[$index as usize] = Factor::new($value);
            $index += 1;
        }
        table
    }};
}

/// The twiddle factor of each block of the NTT, from index 1 on (FIPS 203, algorithm 9).
pub(crate) const FORWARD: [Factor; 128] = factors!(|i| zeta_to_the(bit_reverse(i)));

/// The inverse NTT is a cyclic transform with the forward one's butterflies, whose sums never
/// need reducing, and then a [`TWIST`]. Index `len + j` serves position `j` of a layer of `len`.
pub(crate) const INVERSE: [Factor; 128] = factors!(|i| {
    let len = 1 << (i | 1).ilog2();
    zeta_to_the(256 - i % len * 128 / len)
});

/// ζ⁻ⁱ / 128, and the `RADIX` that the products before the transform were divided by.
pub(crate) static TWIST: [Factor; 128] = factors!(|i| zeta_to_the(256 - i) * 3303 % Q * RADIX);

/// The root of each pair of coefficients (FIPS 203, algorithm 11).
pub(crate) static GAMMAS: [Factor; 128] = factors!(|i| zeta_to_the(2 * bit_reverse(i) + 1));

const fn bit_reverse(index: u32) -> u32 {
    index.reverse_bits() >> 25
}

const fn zeta_to_the(exponent: u32) -> u32 {
    let (mut power, mut done) = (1, 0);
    while done < exponent {
        power = power * ZETA % Q;
        done += 1;
    }
    power
}

/// FIPS 203's Compress of any representative: the top `bits` of the fraction x / q, rounded.
#[inline(always)]
pub(crate) fn compress(x: u16, bits: u32) -> u32 {
    // 2³² / q = 1290167 + 26635.7 / 2¹⁶.
    let x = u32::from(x);
    let fraction = x.wrapping_mul(1_290_167).wrapping_add((x * 26_636) >> 16);
    fraction.wrapping_add(1 << (31 - bits)) >> (32 - bits)
}

#[inline(always)]
pub(crate) fn decompress(y: u32, bits: u32) -> u16 {
    ((y * Q + (1 << (bits - 1))) >> bits) as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_multiplies_every_16_bit_number_exactly() {
        for value in (0..Q).step_by(13).chain([Q - 1]) {
            let factor = Factor::new(value);
            for x in 0..=u16::MAX {
                let product = u32::from(x) * value % Q;
                assert_eq!(u32::from(factor.times(x)), product);
                let as_in_assembly = ((factor.0.wrapping_mul(x.into()) >> 16) * Q) >> 16;
                assert!(x < 1 << 12 || as_in_assembly == product);
            }
        }
    }

    #[test]
    fn reduction_holds_up_to_the_largest_sum_of_two_products() {
        for x in (0..=2 * 4095 * 65535).rev().step_by(997) {
            assert!(u32::from(reduce(x)) < Q);
            assert_eq!(u32::from(reduce(x)) * RADIX % Q, x % Q);
        }
    }

    #[test]
    fn compression_is_the_standard_s_for_every_representative() {
        for bits in [1, 4, 5, 10, 11] {
            for x in 0..=u16::MAX {
                let rounded = (((u32::from(x) % Q) << (bits + 1)) + Q) / (2 * Q);
                assert_eq!(compress(x, bits), rounded % (1 << bits));
            }
        }
    }
}
