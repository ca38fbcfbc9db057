use keccak::Keccak;
use zeroize::Zeroize;

use crate::{
    field::{FORWARD, Factor, INVERSE},
    poly::Poly,
};

pub(crate) struct KeccakState([u64; 25]);

impl KeccakState {
    pub(crate) const ZERO: Self = Self([0; 25]);

    pub(crate) fn xor_lane(&mut self, index: usize, value: u64) {
        if let Some(lane) = self.0.get_mut(index) {
            *lane ^= value;
        }
    }

    pub(crate) fn read(&self, out: &mut [[u8; 8]]) {
        out.iter_mut().zip(&self.0).for_each(|(bytes, lane)| *bytes = lane.to_le_bytes());
    }

    pub(crate) fn permute(&mut self) {
        Keccak::new().with_f1600(|permute| permute(&mut self.0));
    }
}

impl Drop for KeccakState {
    fn drop(&mut self) {
        self.0.as_mut_slice().zeroize();
    }
}

/// FIPS 203, algorithm 9.
pub(crate) fn ntt(poly: &mut Poly) {
    let mut twiddles = FORWARD.iter().skip(1);
    for len in [64, 32, 16, 8, 4, 2, 1] {
        for (block, twiddle) in poly.0.chunks_exact_mut(2 * len).zip(&mut twiddles) {
            let (low, high) = block.split_at_mut(len);
            low.iter_mut().zip(high).for_each(|(a, b)| butterfly(a, b, *twiddle));
        }
    }
}

/// All of the inverse transform but its twist.
pub(crate) fn cyclic_inverse_ntt(poly: &mut Poly) {
    for len in [1, 2, 4, 8, 16, 32, 64] {
        let twiddles = INVERSE.get(len..).unwrap_or_default();
        for block in poly.0.chunks_exact_mut(2 * len) {
            let (low, high) = block.split_at_mut(len);
            low.iter_mut().zip(high).zip(twiddles).for_each(|((a, b), w)| butterfly(a, b, *w));
        }
    }
}

#[inline(always)]
fn butterfly(a: &mut [u16; 2], b: &mut [u16; 2], twiddle: Factor) {
    for (a, b) in a.iter_mut().zip(b) {
        debug_assert!(*b >= 1 << 12, "the assembly's multiplication would be wrong");
        let product = twiddle.times(*b);
        (*a, *b) = (*a + product, *a - product);
    }
}
