//! Polynomials. Coefficients are unsigned and left unreduced: a polynomial starts from a multiple
//! of q that no butterfly can take below zero, and stays under 19q, which fits 16 bits.

use zeroize::Zeroize;

use crate::{
    encoding::split_triple,
    field::{self, Factor, GAMMAS, Q, TWIST},
    kernel,
};

/// Each of a transform's seven layers moves a coefficient by less than q. From this floor, all
/// that are multiplied stay above the 2¹² that the assembly needs.
const FLOOR: u16 = 8 * Q as u16;

/// The most that [`Poly::add_sampled_product`] is given at once: a block of SHAKE128.
pub(crate) const MAX_SAMPLE_BLOCK: usize = 168;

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
    #[inline(never)]
    pub(crate) fn inverse_ntt(&mut self) {
        kernel::cyclic_inverse_ntt(self);
        for (pair, twist) in self.0.iter_mut().zip(&TWIST) {
            *pair = pair.map(|x| twist.times(x) + Q as u16);
        }
    }

    /// Multiplies by a constant, to coefficients below q.
    #[inline(never)]
    pub(crate) fn scale(&mut self, factor: Factor) {
        self.coefficients().iter_mut().for_each(|x| *x = factor.times(*x));
    }

    /// Adds centred binomial noise from 64η bytes (FIPS 203, algorithm 8).
    #[inline(never)]
    pub(crate) fn add_noise(&mut self, bytes: &[u8]) {
        let add = |x: &mut u16, sums: u32, eta: u32| {
            let mask = (1 << eta) - 1;
            *x = x.wrapping_add((sums & mask).wrapping_sub((sums >> eta) & mask) as u16);
        };
        if bytes.len() == 128 {
            for ([a, b], byte) in self.0.iter_mut().zip(bytes) {
                let sums = u32::from((byte & 0x55) + ((byte >> 1) & 0x55));
                add(a, sums, 2);
                add(b, sums >> 4, 2);
            }
        } else {
            let quads = self.coefficients().as_chunks_mut::<4>().0;
            for (quad, &[low, middle, high]) in quads.iter_mut().zip(bytes.as_chunks().0) {
                let bits = u32::from_le_bytes([low, middle, high, 0]);
                let sums = (0..3).map(|shift| (bits >> shift) & 0x24_9249).sum::<u32>();
                quad.iter_mut().zip(0..4).for_each(|(x, i)| add(x, sums >> (6 * i), 3));
            }
        }
    }

    /// Adds `encoded × other / RADIX` in the NTT domain, where `encoded` is part of a key.
    #[inline(never)]
    pub(crate) fn add_encoded_product(&mut self, encoded: &[u8], other: &Self) {
        let terms = encoded.as_chunks().0.iter().zip(&other.0).zip(&GAMMAS);
        for (sum, ((triple, pair), gamma)) in self.0.iter_mut().zip(terms) {
            add_product(sum, split_triple(triple), *pair, *gamma);
        }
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
        // Room for every candidate, behind the spare.
        let mut accepted = [0; 1 + MAX_SAMPLE_BLOCK / 3 * 2];
        let mut count = 0;
        let mut accept = |candidate: u16| {
            if let Some(slot) = accepted.get_mut(count) {
                *slot = candidate;
                count += 1;
            }
        };
        sampler.spare.into_iter().for_each(&mut accept);
        for triple in block.as_chunks().0 {
            // The matrix is public, so this may branch.
            split_triple(triple).into_iter().filter(|x| *x < Q as u16).for_each(&mut accept);
        }

        let (pairs, spare) = accepted.get(..count).unwrap_or_default().as_chunks();
        let rest = sampler.pairs..;
        if let (Some(sums), Some(others), Some(gammas)) =
            (self.0.get_mut(rest.clone()), other.0.get(rest.clone()), GAMMAS.get(rest))
        {
            for (sum, ((a, b), gamma)) in sums.iter_mut().zip(pairs.iter().zip(others).zip(gammas))
            {
                add_product(sum, *a, *b, *gamma);
            }
        }
        *sampler = Sampler { pairs: sampler.pairs + pairs.len(), spare: spare.first().copied() };
        sampler.pairs < 128
    }
}

impl Drop for Poly {
    #[inline(never)]
    fn drop(&mut self) {
        self.coefficients().zeroize();
    }
}

/// How far the sampling of a matrix entry has come.
#[derive(Default)]
pub(crate) struct Sampler {
    pairs: usize,
    /// The first half of the next pair.
    spare: Option<u16>,
}

/// FIPS 203, algorithm 12. `a` has 12 bits, and each sum grows by less than q.
#[inline(always)]
fn add_product(sum: &mut [u16; 2], a: [u16; 2], b: [u16; 2], gamma: Factor) {
    let twisted = u32::from(gamma.times(b[1]));
    let ([a0, a1], [b0, b1]) = (a.map(u32::from), b.map(u32::from));
    sum[0] += field::reduce(a0 * b0 + a1 * twisted);
    sum[1] += field::reduce(a0 * b1 + a1 * b0);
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
