//! Encodes the inner code, RM(1,7) repeated. The kernels decode it.

use crate::secret::bit_mask;

/// The low half of the word for each of a byte's bits. Only bit 6 has another high half.
const ROWS: [u64; 8] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0F0F_0F0F_0F0F_0F0F,
    0xFF00_FF00_FF00_FF00,
    0xFFFF_0000_FFFF_0000,
    0xFFFF_FFFF_0000_0000,
    0,
    u64::MAX,
];

pub(super) fn add_encoding(sum: &mut [u64], bytes: &[u8], copies: usize) {
    for (block, &byte) in sum.chunks_exact_mut(2 * copies).zip(bytes) {
        let mask = |bit: usize| bit_mask(u64::from(byte) >> bit);
        let low = ROWS.iter().enumerate().fold(0, |word, (bit, row)| word ^ (row & mask(bit)));
        let high = low ^ mask(6);
        for [first, second] in block.as_chunks_mut().0 {
            *first ^= low;
            *second ^= high;
        }
    }
}
