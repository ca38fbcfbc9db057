//! Decodes RM(1,7) by the Walsh-Hadamard transform (HQC, section 2.5.7). Each 128-bit block of
//! the vectors decodes a byte of its own: entry j is in vector j mod 16, at 16-bit lane j / 16.

use super::{Lanes, avx2::Xmm};

/// For lanes 1, 2 and 4 apart: the shuffle that exchanges them, and -1 in the upper of each two.
const PARTNERS: [[u8; 64]; 3] = [
    table!(i < 64 => (i % 16) as u8 ^ 2),
    table!(i < 64 => (i % 16) as u8 ^ 4),
    table!(i < 64 => (i % 16) as u8 ^ 8),
];
const SIGNS: [[u16; 32]; 3] = [
    table!(i < 32 => if i & 1 == 0 { 1 } else { u16::MAX }),
    table!(i < 32 => if i & 2 == 0 { 1 } else { u16::MAX }),
    table!(i < 32 => if i & 4 == 0 { 1 } else { u16::MAX }),
];
const FIRST_LANE: [u16; 32] = table!(i < 32 => if i % 8 == 0 { u16::MAX } else { 0 });
/// 2·(127 - j) for the entries of the last vector.
const RANKS: [u16; 32] = table!(i < 32 => 32 * (7 - i as u16 % 8));

#[inline(always)]
pub(super) fn decode<V: Lanes>(words: &[Xmm], copies: usize, bytes: &mut [u8]) {
    let at_once = V::BYTES / 16;
    for (words, bytes) in words.chunks(copies * at_once).zip(bytes.chunks_mut(at_once)) {
        let mut table = count_ones::<V>(words, copies);
        transform(&mut table);
        table[0] = table[0].subtract16(V::splat16(64 * copies as u16) & V::load(&FIRST_LANE));
        let mut keys = [0u16; 32];
        peaks(&table).store(&mut keys);
        for (byte, key) in bytes.iter_mut().zip(keys.as_chunks::<8>().0) {
            *byte = (key[0] as u8).rotate_right(1) ^ 0x7F;
        }
    }
}

/// Entry j is the number of copies with a one at bit j XOR 7.
#[inline(always)]
fn count_ones<V: Lanes>(words: &[Xmm], copies: usize) -> [V; 16] {
    // Every fourth bit has four bits to be counted in.
    let mut counts = [V::splat(0); 4];
    for copy in 0..copies {
        let word = V::gather(&words[copy..], copies);
        unroll!(i in [0 1 2 3] {
            counts[i] = counts[i].add16(word.right64(i) & V::splat8(0x11));
        });
    }
    let mut table = [V::splat(0); 16];
    unroll!(bit in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
        table[bit ^ 7] = counts[bit % 4].right64(bit / 4 * 4) & V::splat16(15);
    });
    table
}

#[inline(always)]
fn transform<V: Lanes>(table: &mut [V; 16]) {
    for entry in table.iter_mut() {
        unroll!(level in [0 1 2] {
            let partner = entry.shuffle8(V::load(&PARTNERS[level]));
            *entry = partner.add16(entry.multiply16(V::load(&SIGNS[level])));
        });
    }
    unroll!(distance in [1 2 4 8] {
        unroll!(pair in [0 1 2 3 4 5 6 7] {
            let i = pair / distance * 2 * distance + pair % distance;
            let (a, b) = (table[i], table[i + distance]);
            (table[i], table[i + distance]) = (a.add16(b), a.subtract16(b));
        });
    });
}

/// In every lane, the largest key of its block. From the top, a key holds half an entry's
/// magnitude, then 127 - j, then whether the entry is positive. Halving keeps the order, since the
/// entries are all odd or all even.
#[inline(always)]
fn peaks<V: Lanes>(table: &[V; 16]) -> V {
    let (mut largest, mut rank) = (V::splat(0), V::load(&RANKS));
    for entry in table.iter().rev() {
        let magnitude = entry.magnitude16().left64(7) & V::splat16(0xFF00);
        let positive = V::splat(0).subtract16(*entry).right64(15) & V::splat16(1);
        largest = largest.max16(magnitude | rank | positive);
        rank = rank.add16(V::splat16(2));
    }
    for partners in &PARTNERS {
        largest = largest.max16(largest.shuffle8(V::load(partners)));
    }
    largest
}
