//! SHA-256's compression and Poly1305's multiplication in plain Rust, as small loops.

use super::{Accumulator, ROUND_CONSTANTS};
use crate::kernel::words::{add, multiply_add, read, wipe_stack};

/// FIPS 180-4, section 6.2.2.
pub(crate) fn compress(hash: &mut [u32; 8], block: &[u8; 64]) {
    rounds(hash, block);
    wipe_stack::<112>();
}

#[inline(never)]
fn rounds(hash: &mut [u32; 8], block: &[u8; 64]) {
    let mut schedule = [0; 64];
    for (word, bytes) in schedule.iter_mut().zip(block.as_chunks().0) {
        *word = u32::from_be_bytes(*bytes);
    }
    for at in 0..48 {
        let Some(w) = schedule.get_mut(at..).and_then(<[u32]>::first_chunk_mut::<17>) else {
            break;
        };
        let sigma_0 = w[1].rotate_right(7) ^ w[1].rotate_right(18) ^ w[1] >> 3;
        let sigma_1 = w[14].rotate_right(17) ^ w[14].rotate_right(19) ^ w[14] >> 10;
        w[16] = w[0].wrapping_add(sigma_0).wrapping_add(w[9]).wrapping_add(sigma_1);
    }
    let mut state = *hash;
    for (word, constant) in schedule.iter().zip(&ROUND_CONSTANTS) {
        let [a, b, c, d, e, f, g, h] = state;
        let t1 = (e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25))
            .wrapping_add(g ^ (e & (f ^ g)))
            .wrapping_add(h.wrapping_add(*word).wrapping_add(*constant));
        let t2 = (a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22))
            .wrapping_add(b ^ ((a ^ b) & (b ^ c)));
        state = [t1.wrapping_add(t2), a, b, c, d.wrapping_add(t1), e, f, g];
    }
    hash.iter_mut().zip(&state).for_each(|(hash, word)| *hash = hash.wrapping_add(*word));
}

/// Adds a whole block, and multiplies by r. The bounds are as in poly1305.s.
pub(crate) fn absorb(Accumulator { sum, r }: &mut Accumulator, block: &[u8; 16]) {
    let mut words = [0, 0, 0, 0, 1];
    read(&mut words, block);
    add(sum, &words);
    let mut wide = [0; 9];
    for (at, factor) in sum.iter().enumerate() {
        let rest = wide.get_mut(at..).and_then(<[u32]>::split_first_chunk_mut::<4>);
        if let Some((row, [top, ..])) = rest {
            for (word, r) in row.iter_mut().zip(&*r) {
                *word = multiply_add(*r, *factor, *word, top);
            }
        }
    }
    // Each 2¹³⁰ is 4 + 1 modulo the prime.
    let [a, b, c, d, e, f, g, h, _] = wide;
    *sum = [a, b, c, d, e & 3];
    add(sum, &[e & !3, f, g, h, 0]);
    add(sum, &[e >> 2 | f << 30, f >> 2 | g << 30, g >> 2 | h << 30, h >> 2, 0]);
}
