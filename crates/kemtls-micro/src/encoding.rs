//! Polynomials as bytes (FIPS 203, section 4.2.1).

use core::hint::black_box;

use zeroize::Zeroize;

use crate::{
    field::{Q, compress, decompress},
    poly::Poly,
};

/// The length of a polynomial in a key.
pub(crate) const POLY_LEN: usize = 384;

/// The two 12-bit numbers in three bytes.
#[inline(always)]
pub(crate) fn split_triple(triple: &[u8; 3]) -> [u16; 2] {
    let [low, middle, high] = triple.map(u16::from);
    [low | (middle & 0xF) << 8, middle >> 4 | high << 4]
}

/// Whether each 12-bit number is below q.
pub(crate) fn is_reduced(encoded: &[u8]) -> bool {
    encoded.as_chunks().0.iter().all(|triple| split_triple(triple).iter().all(|x| *x < Q as u16))
}

/// Writes coefficients that are below q, in 12 bits each.
#[inline(never)]
pub(crate) fn encode(poly: &Poly, out: &mut [u8]) {
    for (triple, &[a, b]) in out.as_chunks_mut().0.iter_mut().zip(&poly.0) {
        *triple = [a as u8, (a >> 8 | b << 4) as u8, (b >> 4) as u8];
    }
}

/// Fills `out` with the coefficients, compressed to as many bits as it has room for.
#[inline(never)]
pub(crate) fn encode_compressed(poly: &Poly, out: &mut [u8]) {
    let bits = bits_in(out);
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

/// Zero if [`encode_compressed`] would give `expected`.
#[inline(never)]
pub(crate) fn compare_compressed(poly: &Poly, expected: &[u8]) -> u8 {
    let mut buffer = [0; 11 * 32];
    let Some(ours) = buffer.get_mut(..expected.len()) else { return 1 };
    encode_compressed(poly, ours);
    let difference = difference(ours, expected);
    ours.zeroize();
    difference
}

/// Zero if the two, which have one length, are equal.
pub(crate) fn difference(a: &[u8], b: &[u8]) -> u8 {
    a.iter().zip(b).fold(0, |difference, (a, b)| difference | (a ^ b))
}

/// Adds the polynomial that `bytes` holds compressed, whose coefficients are below q.
#[inline(never)]
pub(crate) fn add_decompressed(poly: &mut Poly, bytes: &[u8]) {
    // If LLVM saw that a message has one bit a coefficient, it would branch on that bit.
    let bits = black_box(bits_in(bytes));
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

fn bits_in(compressed: &[u8]) -> u32 {
    (compressed.len() / 32) as u32
}
