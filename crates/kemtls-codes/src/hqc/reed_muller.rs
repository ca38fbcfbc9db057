//! Encodes HQC's inner code: the Reed-Muller code RM(1,7), which turns a byte into 128 bits, with
//! each word repeated (sections 2.5.5 and 2.5.6). The kernels decode it (section 2.5.7).

use crate::secret::bit_mask;

/// The generator matrix: the low 64 bits of the row for each bit of a byte. The high 64 bits are
/// the same, except that those of row 6 are all ones.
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

/// Adds to `sum` the word of each byte, `copies` times in a row.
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
