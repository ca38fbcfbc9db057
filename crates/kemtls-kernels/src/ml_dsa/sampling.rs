//! The matrix and the challenge (FIPS 204, section 7.3).

use kemtls_simd::Function;

use super::{Parameters, Poly, arithmetic::Q, encoding::Unpacking};
use crate::{
    Cpu,
    lattice::{
        lanes::{Sampler, Streams},
        ring::Arithmetic,
        vector::vectorized,
    },
};

/// ExpandA (algorithm 32), into rows that each have one more entry at their end.
pub(super) struct Matrix<'a> {
    pub(super) l: usize,
    pub(super) rows: &'a mut [Poly],
}

impl<'a> Matrix<'a> {
    pub(super) fn streams(
        parameters: &Parameters,
        rho: &'a [u8],
        rows: &'a mut [Poly],
    ) -> Streams<'a, Self> {
        Streams::new(Self { l: parameters.l, rows }, rho, parameters.k * parameters.l)
    }
}

impl Sampler for Matrix<'_> {
    const FUNCTION: Function = Function::SHAKE128;
    const NONCE_LEN: usize = 2;

    fn nonce(&self, entry: usize) -> u16 {
        u16::from_le_bytes([(entry % self.l) as u8, (entry / self.l) as u8])
    }

    /// RejNTTPoly (algorithm 30).
    fn take(&mut self, cpu: Cpu, entry: usize, block: &[u8], filled: &mut usize) -> bool {
        static THREE_BYTES: Unpacking = Unpacking::new(24);
        let entry = &mut self.rows[entry + entry / self.l];
        *filled = vectorized(
            cpu,
            #[inline(always)]
            || {
                // A block has three and a half vectors of candidates.
                let (block, mut filled) = (&block[..Self::FUNCTION.rate()], *filled);
                for (index, present) in [0xffff, 0xffff, 0xffff, 0xff].into_iter().enumerate() {
                    let bytes = THREE_BYTES.unpack(cpu, block, index);
                    let candidates = bytes.and(bytes.splat((1 << 23) - 1));
                    let accepted = candidates.splat(Q).exceeds(candidates) & present;
                    filled = candidates.append(accepted, entry, filled);
                }
                filled
            },
        );
        *filled == 256
    }
}

/// SampleInBall (algorithm 29).
pub(super) struct Challenge<'a> {
    tau: usize,
    /// The signs not yet used, once the stream has begun.
    signs: Option<u64>,
    /// Each coefficient plus one.
    shifted: &'a mut [u8; 256],
}

impl<'a> Challenge<'a> {
    pub(super) fn streams(
        tau: usize,
        seed: &'a [u8],
        shifted: &'a mut [u8; 256],
    ) -> Streams<'a, Self> {
        shifted.fill(1);
        Streams::new(Self { tau, signs: None, shifted }, seed, 1)
    }
}

impl Sampler for Challenge<'_> {
    const FUNCTION: Function = Function::SHAKE256;
    const NONCE_LEN: usize = 0;

    fn nonce(&self, _: usize) -> u16 {
        0
    }

    fn take(&mut self, _: Cpu, _: usize, block: &[u8], placed: &mut usize) -> bool {
        let mut bytes = block.iter().copied();
        let signs = self.signs.get_or_insert_with(|| {
            bytes.by_ref().take(8).enumerate().map(|(i, byte)| u64::from(byte) << (8 * i)).sum()
        });
        for j in bytes.map(usize::from) {
            let i = 256 - self.tau + *placed;
            if j <= i {
                self.shifted[i] = self.shifted[j];
                self.shifted[j] = 2 - 2 * (*signs & 1) as u8;
                (*signs, *placed) = (*signs >> 1, *placed + 1);
                if *placed == self.tau {
                    return true;
                }
            }
        }
        false
    }
}
