//! Polynomials. Coefficients are unsigned and left unreduced: a polynomial starts from a multiple
//! of q that no butterfly can take below zero, and stays under 19q, which fits 16 bits.

use zeroize::Zeroize;

use crate::{
    field::{Factor, Q},
    kernel::{self, BLOCK_LEN, Unpacked},
};

/// Each of a transform's seven layers moves a coefficient by less than q. From this floor, all
/// that are multiplied stay above the 2¹² that the assembly needs.
const FLOOR: u16 = 8 * Q as u16;

/// 128 pairs of coefficients. The assembly takes a pair as one word.
#[repr(C, align(4))]
pub(crate) struct Poly(pub(crate) [[u16; 2]; 128]);

impl Poly {
    pub(crate) const EMPTY: Self = Self([[0; 2]; 128]);

    pub(crate) fn coefficients(&mut self) -> &mut [u16] {
        self.0.as_flattened_mut()
    }

    /// Sets it to zero, ready for up to 4q to be added, and a transform.
    #[inline(never)]
    pub(crate) fn clear(&mut self) {
        self.0 = [[FLOOR; 2]; 128];
    }

    pub(crate) fn ntt(&mut self) {
        kernel::ntt(self);
    }

    /// Transforms a sum of products back, to coefficients from q to 2q, which have room for noise.
    pub(crate) fn inverse_ntt(&mut self) {
        kernel::cyclic_inverse_ntt(self);
        kernel::twist(self);
    }

    /// Multiplies by a constant, to coefficients below q.
    #[inline(never)]
    pub(crate) fn scale(&mut self, factor: Factor) {
        self.coefficients().iter_mut().for_each(|x| *x = factor.times(*x));
    }

    /// Adds `encoded × other / RADIX` in the NTT domain, where `encoded` is part of a key.
    #[inline(never)]
    pub(crate) fn add_encoded_product(&mut self, encoded: &[u8], other: &Self) {
        let (mut unpacked, mut done) = (Unpacked::EMPTY, 0);
        for block in encoded.chunks(BLOCK_LEN) {
            let end = done + kernel::unpack(block, 1 << 12, &mut unpacked, false) / 2;
            kernel::add_products(self, &unpacked, other, done..end);
            done = end;
        }
        unpacked.0.as_mut_slice().zeroize();
    }

    /// The same for an entry of the matrix, which is sampled from `block` (FIPS 203, algorithm 7)
    /// and never stored. Tells whether another block is needed.
    #[inline(never)]
    pub(crate) fn add_sampled_product(
        &mut self,
        sampler: &mut Sampler,
        block: &[u8],
        other: &Self,
    ) -> bool {
        let mut accepted = Unpacked::EMPTY;
        accepted.0[0] = sampler.spare.unwrap_or_default();
        let count = kernel::unpack(block, Q, &mut accepted, sampler.spare.is_some());
        let end = (sampler.pairs + count / 2).min(128);
        kernel::add_products(self, &accepted, other, sampler.pairs..end);
        let spare = accepted.0.get(count & !1..count).and_then(|rest| rest.first().copied());
        *sampler = Sampler { pairs: end, spare };
        sampler.pairs < 128
    }
}

impl Drop for Poly {
    #[inline(never)]
    fn drop(&mut self) {
        kernel::wipe(self);
    }
}

/// How far the sampling of a matrix entry has come.
#[derive(Default)]
pub(crate) struct Sampler {
    pairs: usize,
    /// The first half of the next pair.
    spare: Option<u16>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::{POLY_LEN, encode};

    #[test]
    fn four_products_through_the_ntt_are_the_schoolbook_s() {
        let extremes: [fn(u32) -> u32; 3] = [|_| Q - 1, |i| i % 2 * (Q - 1), |i| i * i * i % Q];
        for coefficient in extremes {
            let mut a = Poly::EMPTY;
            a.clear();
            a.coefficients().iter_mut().zip(0..).for_each(|(x, i)| *x += coefficient(i) as u16);
            a.ntt();
            let (mut reduced, mut encoded) = (Poly(a.0), [0; POLY_LEN]);
            reduced.scale(Factor::new(1));
            encode(&reduced, &mut encoded);
            let mut sum = Poly::EMPTY;
            sum.clear();
            (0..4).for_each(|_| sum.add_encoded_product(&encoded, &a));
            sum.inverse_ntt();

            for (x, k) in sum.coefficients().iter().zip(0..) {
                let term = |i| {
                    let product = coefficient(i) * coefficient((256 + k - i) % 256) % Q;
                    if i <= k { product } else { Q - product }
                };
                assert_eq!(u32::from(*x) % Q, 4 * (0..256).map(term).sum::<u32>() % Q);
            }
        }
    }
}
