//! The kernels in plain Rust, for every processor but ARMv6-M.

use core::{hint::black_box, iter, ops::Range};

use keccak::Keccak;
use zeroize::Zeroize;

use super::{Unpacked, bits_in};
use crate::{
    field::{FORWARD, Factor, GAMMAS, INVERSE, Q, TWIST, compress, decompress, reduce},
    poly::Poly,
};

pub(crate) struct KeccakState([u64; 25]);

impl KeccakState {
    pub(crate) const ZERO: Self = Self([0; 25]);

    pub(crate) fn xor(&mut self, first: usize, lanes: &[[u8; 8]]) {
        let ours = self.0.iter_mut().skip(first);
        ours.zip(lanes).for_each(|(lane, bytes)| *lane ^= u64::from_le_bytes(*bytes));
    }

    pub(crate) fn read(&self, first: usize, out: &mut [[u8; 8]]) {
        self.0.iter().skip(first).zip(out).for_each(|(lane, bytes)| *bytes = lane.to_le_bytes());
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

pub(crate) fn wipe(poly: &mut Poly) {
    poly.coefficients().zeroize();
}

/// FIPS 203, algorithm 9.
pub(crate) fn ntt(poly: &mut Poly) {
    let mut twiddles = FORWARD.iter().skip(1);
    for len in [64, 32, 16, 8, 4, 2, 1] {
        for ([low, high], twiddle) in blocks(poly, len).zip(&mut twiddles) {
            low.iter_mut().zip(high).for_each(|(a, b)| butterfly(a, b, *twiddle));
        }
    }
}

/// All of the inverse transform but its twist.
pub(crate) fn cyclic_inverse_ntt(poly: &mut Poly) {
    for len in [1, 2, 4, 8, 16, 32, 64] {
        let twiddles = INVERSE.get(len..).unwrap_or_default();
        for [low, high] in blocks(poly, len) {
            low.iter_mut().zip(high).zip(twiddles).for_each(|((a, b), w)| butterfly(a, b, *w));
        }
    }
}

/// The two halves of each block of a layer. `chunks_exact_mut` would link a panic.
fn blocks(poly: &mut Poly, len: usize) -> impl Iterator<Item = [&mut [[u16; 2]]; 2]> {
    let mut rest = &mut poly.0[..];
    iter::from_fn(move || Some([rest.split_off_mut(..len)?, rest.split_off_mut(..len)?]))
}

/// Leaves coefficients from q to 2q.
pub(crate) fn twist(poly: &mut Poly) {
    for (pair, factor) in poly.0.iter_mut().zip(&TWIST) {
        *pair = pair.map(|x| factor.times(x) + Q as u16);
    }
}

/// Adds centred binomial noise (FIPS 203, algorithm 8) from pair `first` on, two pairs for every
/// η bytes. Gives the next pair.
pub(crate) fn add_noise(poly: &mut Poly, first: usize, bytes: &[u8], eta: usize) -> usize {
    fn add<const ETA: usize>(coefficients: &mut [u16], bytes: &[u8]) {
        let (field, lowest_bits) = ((1 << ETA) - 1, ((1 << (8 * ETA)) - 1) / ((1 << ETA) - 1));
        let quads = coefficients.as_chunks_mut::<4>().0;
        for (quad, group) in quads.iter_mut().zip(bytes.as_chunks::<ETA>().0) {
            let bits = group.iter().rfold(0, |bits, byte| bits << 8 | u32::from(*byte));
            let mut counts: u32 = (0..ETA).map(|shift| (bits >> shift) & lowest_bits).sum();
            for x in quad {
                *x = *x + (counts & field) as u16 - (counts >> ETA & field) as u16;
                counts >>= 2 * ETA;
            }
        }
    }

    let rest = poly.0.get_mut(first..).unwrap_or_default().as_flattened_mut();
    if eta == 2 {
        add::<2>(rest, bytes);
        first + bytes.len()
    } else {
        add::<3>(rest, bytes);
        first + 2 * bytes.len() / 3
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

/// Writes those 12-bit numbers of `block` that are below `bound`, and gives the count in `out`.
/// It branches on that, so for secret numbers `bound` must pass all.
pub(crate) fn unpack(block: &[u8], bound: u32, out: &mut Unpacked, keep_first: bool) -> usize {
    let mut count = usize::from(keep_first);
    for triple in block.as_chunks::<3>().0 {
        let [low, middle, high] = triple.map(u16::from);
        for candidate in [low | (middle & 0xF) << 8, middle >> 4 | high << 4] {
            if let Some(slot) = out.0.get_mut(count) {
                *slot = candidate;
                count += usize::from(u32::from(candidate) < bound);
            }
        }
    }
    count
}

/// Adds `a × b / RADIX` to some pairs of `sum` (FIPS 203, algorithm 12), each of which grows by
/// less than q. `a` has 12 bits, and holds those pairs alone.
pub(crate) fn add_products(sum: &mut Poly, a: &Unpacked, b: &Poly, pairs: Range<usize>) {
    let terms = sum.0.iter_mut().zip(&b.0).zip(&GAMMAS).take(pairs.end).skip(pairs.start);
    for (((sum, b), gamma), a) in terms.zip(a.0.as_chunks::<2>().0) {
        let twisted = u32::from(gamma.times(b[1]));
        let ([a0, a1], [b0, b1]) = (a.map(u32::from), b.map(u32::from));
        sum[0] += reduce(a0 * b0 + a1 * twisted);
        sum[1] += reduce(a0 * b1 + a1 * b0);
    }
}

/// Fills `out` with the coefficients, compressed to as many bits as it has room for.
pub(crate) fn encode_compressed(poly: &Poly, out: &mut [u8]) {
    let Some(bits) = bits_in(out) else { return };
    let (mut pending, mut count) = (0, 0);
    let mut out = out.iter_mut();
    for x in poly.0.as_flattened() {
        pending |= compress(*x, bits) << count;
        count += bits;
        while count >= 8 {
            let Some(byte) = out.next() else { return };
            *byte = pending as u8;
            pending >>= 8;
            count -= 8;
        }
    }
}

/// Adds the polynomial that `bytes` holds compressed, whose coefficients are below q.
pub(crate) fn add_decompressed(poly: &mut Poly, bytes: &[u8]) {
    // If LLVM saw that a message has one bit a coefficient, it would branch on that bit.
    let Some(bits) = black_box(bits_in(bytes)) else { return };
    let (mut pending, mut count) = (0, 0);
    let mut bytes = bytes.iter();
    for x in poly.coefficients() {
        while count < bits {
            let Some(byte) = bytes.next() else { return };
            pending |= u32::from(*byte) << count;
            count += 8;
        }
        *x += decompress(pending & ((1 << bits) - 1), bits);
        pending >>= bits;
        count -= bits;
    }
}
