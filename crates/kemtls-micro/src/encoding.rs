//! Polynomials as bytes (FIPS 203, section 4.2.1).

use zeroize::Zeroize;

use crate::{
    field::Q,
    kernel::{BLOCK_LEN, Unpacked, encode_compressed, unpack},
    poly::Poly,
};

/// The length of a polynomial in a key.
pub(crate) const POLY_LEN: usize = 384;

/// Whether each 12-bit number is below q.
#[inline(never)]
pub(crate) fn is_reduced(encoded: &[u8]) -> bool {
    let mut out = Unpacked::EMPTY;
    encoded.chunks(BLOCK_LEN).all(|block| 3 * unpack(block, Q, &mut out, false) == 2 * block.len())
}

/// Writes coefficients that are below q, in 12 bits each.
#[inline(never)]
pub(crate) fn encode(poly: &Poly, out: &mut [u8]) {
    for (triple, &[a, b]) in out.as_chunks_mut().0.iter_mut().zip(&poly.0) {
        *triple = [a as u8, (a >> 8 | b << 4) as u8, (b >> 4) as u8];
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
