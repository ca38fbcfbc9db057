//! Polynomials to and from bytes, with and without compression (FIPS 203, section 4.2.1).

use super::{Poly, arithmetic::Q};
use crate::{
    Cpu,
    lattice::{packing::Packing, ring::Arithmetic, vector::Vector},
};

/// The length of a polynomial at 12 bits a coefficient.
pub(super) const POLY_LEN: usize = 384;

pub(super) static WHOLE: Packing = Packing::new(12);
pub(super) static MESSAGE: Compression = Compression::new(1);

/// ByteDecode (algorithm 6), without reducing modulo q.
#[inline(always)]
pub(super) fn decode(cpu: Cpu, packing: &Packing, bytes: &[u8]) -> Poly {
    let mut f = [Vector::zero(cpu); 8];
    for (index, vector) in f.iter_mut().enumerate() {
        *vector = packing.unpack(cpu, bytes, index);
    }
    f
}

/// ByteEncode_12 (algorithm 5).
#[inline(always)]
pub(super) fn encode(f: &Poly, bytes: &mut [u8]) {
    for (index, vector) in f.iter().enumerate() {
        WHOLE.pack(*vector, bytes, index);
    }
}

/// The constants for compressing to d bits.
pub(super) struct Compression {
    packing: Packing,
    /// 2^(d + 12) / q, rounded.
    reciprocal: i32,
}

impl Compression {
    pub(super) const fn new(bits: usize) -> Self {
        Self { packing: Packing::new(bits), reciprocal: ((1 << (bits + 12)) + Q / 2) / Q }
    }

    /// The length of a compressed polynomial.
    pub(super) const fn len(&self) -> usize {
        self.packing.len()
    }

    /// ByteEncode_d of Compress_d (equation 4.7), for coefficients in 0..q. The tests try them all.
    #[inline(always)]
    pub(super) fn compress(&self, f: &Poly, bytes: &mut [u8]) {
        let bits = self.packing.bits as i32;
        for (index, x) in f.iter().enumerate() {
            // Before it is rounded down this is within 0.41 of the quotient, so it is the answer
            // or one less. The remainder, which tells which, is small enough for 16 bits.
            let estimate = x.shift_left(x.splat(4)).mul_high_unsigned(x.splat(self.reciprocal));
            let remainder = x.shift_left(x.splat(bits)).sub(estimate.mul_low(x.splat(Q)));
            let rounded = estimate.add(x.splat(Q / 2).sub(remainder).shift_right(x.splat(15)));
            self.packing.pack(rounded.and(x.splat((1 << bits) - 1)), bytes, index);
        }
    }

    /// Decompress_d (equation 4.8) of ByteDecode_d.
    #[inline(always)]
    pub(super) fn decompress(&self, cpu: Cpu, bytes: &[u8]) -> Poly {
        let mut f = decode(cpu, &self.packing, bytes);
        for y in &mut f {
            *y = y.shift_left(y.splat(15 - self.packing.bits as i32)).mul_rounding(y.splat(Q));
        }
        f
    }
}
