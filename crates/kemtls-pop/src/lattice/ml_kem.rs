//! ML-KEM's key equation t = Â∘NTT(s) + NTT(e) (FIPS 203, sections 4.3 and 5.1), on eight vectors
//! side by side. Every multiplier is public.

use kemtls_simd::{Function, Kernel, LANES, Sponge};

use super::{Lanes, ML_KEM_Q, Ring, multiply_high};
use crate::kernel;

const Q: u32 = ML_KEM_Q as u32;
const RING: Ring = Ring::ML_KEM;

/// A multiplier with its quotient by q to 16 bits, which makes a product three multiplications.
#[derive(Clone, Copy)]
struct Factor {
    value: u16,
    quotient: u16,
}

impl Factor {
    const fn new(value: u32) -> Self {
        Self { value: value as u16, quotient: ((value << 16) / Q) as u16 }
    }

    /// The product, below 2q, with any 16-bit number.
    #[inline(always)]
    fn times(self, x: u16) -> u16 {
        let multiple = multiply_high(x, self.quotient).wrapping_mul(ML_KEM_Q);
        x.wrapping_mul(self.value).wrapping_sub(multiple)
    }
}

/// 17 to the power of each index with its seven bits reversed.
const ZETAS: [Factor; 128] = {
    let (mut zetas, mut power, mut exponent) = ([Factor::new(0); 128], 1, 0u8);
    while exponent < 128 {
        zetas[exponent.reverse_bits() as usize >> 1] = Factor::new(power);
        power = power * 17 % Q;
        exponent += 1;
    }
    zetas
};

/// For each row, column and pair of coefficients (a0, a1): a0, a1 and γ·a1.
pub(crate) struct Matrix(Vec<[Factor; 3]>);

impl Matrix {
    pub(super) fn expand(kernel: Kernel, rank: usize, rho: &[u8]) -> Self {
        let mut factors = Vec::with_capacity(128 * rank * rank);
        for (i, j) in (0..rank as u8).flat_map(|i| (0..rank as u8).map(move |j| (i, j))) {
            let mut sponge = Sponge::new(kernel, Function::SHAKE128);
            sponge.absorb(rho);
            sponge.absorb(&[j, i]);
            let (mut stream, mut block) = (sponge.finish(), [0; 168]);
            let (mut entries, mut count) = ([0; 512], 0);
            while count < 256 {
                stream.fill(&mut block);
                count += kernel::keep_below_q(kernel, &block, &mut entries[count..]);
            }
            for (pair, &[a0, a1]) in entries[..256].as_chunks().0.iter().enumerate() {
                let zeta = u32::from(ZETAS[64 + pair / 2].value);
                let gamma = if pair % 2 == 0 { zeta } else { Q - zeta };
                factors.push([a0.into(), a1.into(), u32::from(a1) * gamma % Q].map(Factor::new));
            }
        }
        Self(factors)
    }

    pub(super) fn apply(&self, secret: &mut [Lanes], error: &mut [Lanes]) {
        secret.as_chunks_mut().0.iter_mut().chain(error.as_chunks_mut().0).for_each(ntt);
        for (sum, row) in error.chunks_exact_mut(256).zip(self.0.chunks_exact(secret.len() / 2)) {
            // At most four columns add less than 4q each, and 17q fits in 16 bits.
            for (secret, factors) in secret.chunks_exact(256).zip(row.chunks_exact(128)) {
                let pairs = sum.as_chunks_mut().0.iter_mut().zip(secret.as_chunks().0);
                pairs
                    .zip(factors)
                    .for_each(|((sum, secret), factors)| multiply_add(sum, secret, factors));
            }
        }
        reduce(error);
    }
}

#[inline(always)]
fn multiply_add(
    [t0, t1]: &mut [Lanes; 2],
    &[s0, s1]: &[Lanes; 2],
    &[a0, a1, twisted]: &[Factor; 3],
) {
    for lane in 0..LANES {
        t0[lane] += a0.times(s0[lane]) + twisted.times(s1[lane]);
        t1[lane] += a0.times(s1[lane]) + a1.times(s0[lane]);
    }
}

/// Each of the seven layers adds at most 2q, and 15q fits in 16 bits.
fn ntt(polynomial: &mut [Lanes; 256]) {
    for layer in 0..7 {
        for (group, zeta) in polynomial.chunks_exact_mut(256 >> layer).zip(&ZETAS[1 << layer..]) {
            let (low, high) = group.split_at_mut(128 >> layer);
            for (low, high) in low.as_flattened_mut().iter_mut().zip(high.as_flattened_mut()) {
                let product = zeta.times(*high);
                (*low, *high) = (*low + product, *low + 2 * ML_KEM_Q - product);
            }
        }
    }
    reduce(polynomial);
}

fn reduce(entries: &mut [Lanes]) {
    entries.as_flattened_mut().iter_mut().for_each(|entry| *entry = RING.reduce(*entry));
}

/// The sample for 2η random bits, in two's complement.
pub(super) fn binomial(eta: usize, draw: u16) -> u16 {
    let ones = |bits: u16| (bits & 1) + (bits >> 1 & 1) + (bits >> 2 & 1);
    ones(draw & ((1 << eta) - 1)).wrapping_sub(ones(draw >> eta))
}
