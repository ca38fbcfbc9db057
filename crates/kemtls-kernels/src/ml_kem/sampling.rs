//! The matrix and the noise (FIPS 203, section 4.2.2).

use kemtls_simd::Function;

use super::{
    MAX_K, Poly,
    arithmetic::Q,
    encoding::{WHOLE, decode},
};
use crate::{
    Cpu,
    lattice::{
        lanes::{Sampler, Streams},
        packing::Packing,
        ring::Arithmetic,
        vector::{Table, table, vectorized},
    },
};

/// SampleNTT (algorithm 7) for each entry of the transpose of Â, row by row.
pub(super) struct Matrix<'a> {
    k: usize,
    entries: &'a mut [Poly],
}

impl<'a> Matrix<'a> {
    pub(super) fn streams(k: usize, rho: &'a [u8], entries: &'a mut [Poly]) -> Streams<'a, Self> {
        Streams::new(Self { k, entries }, rho, k * k)
    }
}

impl Sampler for Matrix<'_> {
    const FUNCTION: Function = Function::SHAKE128;
    const NONCE_LEN: usize = 2;

    fn nonce(&self, entry: usize) -> u16 {
        u16::from_le_bytes([(entry / self.k) as u8, (entry % self.k) as u8])
    }

    fn take(&mut self, cpu: Cpu, entry: usize, block: &[u8], filled: &mut usize) -> bool {
        let entry = &mut self.entries[entry];
        *filled = vectorized(
            cpu,
            #[inline(always)]
            || {
                // A block has three and a half vectors of candidates.
                let (block, mut filled) = (&block[..Self::FUNCTION.rate()], *filled);
                for (index, present) in [!0, !0, !0, 0xffff].into_iter().enumerate() {
                    let candidates = WHOLE.unpack(cpu, block, index);
                    let accepted = candidates.splat(Q).exceeds(candidates) & present;
                    filled = candidates.append(accepted, entry, filled);
                }
                filled
            },
        );
        *filled == 256
    }
}

/// A centred binomial distribution.
pub(super) struct Binomial {
    packing: Packing,
    /// The coefficient for each value of 2η bits.
    values: [Table; 2],
}

pub(super) static ETA_2: Binomial = Binomial::new(2);
pub(super) static ETA_3: Binomial = Binomial::new(3);

impl Binomial {
    const fn new(eta: usize) -> Self {
        const fn value(bits: usize, eta: usize) -> i32 {
            (bits % (1 << eta)).count_ones() as i32 - (bits >> eta).count_ones() as i32
        }
        let values = [table!(16, |i| value(i, eta)), table!(16, |i| value(32 + i, eta))];
        Self { packing: Packing::new(2 * eta), values }
    }

    /// SamplePolyCBD (algorithm 8).
    #[inline(always)]
    pub(super) fn sample(&self, cpu: Cpu, bytes: &[u8; 192]) -> Poly {
        let mut f = decode(cpu, &self.packing, bytes);
        for bits in &mut f {
            *bits = bits.constant(&self.values[0]).look_up(*bits, bits.constant(&self.values[1]));
        }
        f
    }
}

/// The PRF's output for each nonce (equation 4.3).
#[repr(align(64))]
pub(super) struct Noise(pub(super) [[u8; 192]; 2 * MAX_K + 1]);

impl Noise {
    pub(super) const EMPTY: Self = Self([[0; 192]; 2 * MAX_K + 1]);

    /// Fills `count` outputs with enough for `widest`.
    pub(super) fn streams<'a>(
        &'a mut self,
        seed: &'a [u8],
        count: usize,
        widest: &Binomial,
    ) -> Streams<'a, Prf<'a>> {
        Streams::new(Prf { len: widest.packing.len(), noise: self }, seed, count)
    }
}

pub(super) struct Prf<'a> {
    len: usize,
    noise: &'a mut Noise,
}

impl Sampler for Prf<'_> {
    const FUNCTION: Function = Function::SHAKE256;
    const NONCE_LEN: usize = 1;

    fn nonce(&self, stream: usize) -> u16 {
        stream as u16
    }

    fn take(&mut self, _: Cpu, stream: usize, block: &[u8], filled: &mut usize) -> bool {
        let count = block.len().min(self.len - *filled);
        self.noise.0[stream][*filled..][..count].copy_from_slice(&block[..count]);
        *filled += count;
        *filled == self.len
    }
}
