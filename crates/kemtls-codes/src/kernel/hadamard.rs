//! Decodes RM(1,7) by the Walsh-Hadamard transform (HQC, section 2.5.7), for the portable kernel.
//! Each lane holds a block of its own, so nothing moves between lanes, and the compiler can
//! vectorise the code.

use core::hint::black_box;

use zeroize::Zeroize;

const LANES: usize = 16;

type Lanes = [i16; LANES];

#[inline(always)]
pub(super) fn decode(words: &[u64], copies: usize, bytes: &mut [u8]) {
    let mut table = [[0; LANES]; 128];
    for (blocks, bytes) in words.chunks(2 * copies * LANES).zip(bytes.chunks_mut(LANES)) {
        count_ones(&mut table, blocks, copies);
        transform(&mut table);
        table[0] = each(table[0], [64 * copies as i16; LANES], i16::wrapping_sub);
        bytes.iter_mut().zip(peaks(&table)).for_each(|(byte, peak)| *byte = peak as u8);
    }
    table.as_flattened_mut().zeroize();
}

/// Entry j becomes the number of copies with a one at bit j XOR 7.
#[inline(always)]
fn count_ones(table: &mut [Lanes; 128], blocks: &[u64], copies: usize) {
    *table = [[0; LANES]; 128];
    for copy in 0..copies {
        for (piece, entries) in table.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            let mut bits = [0; LANES];
            for (bits, block) in bits.iter_mut().zip(blocks.chunks_exact(2 * copies)) {
                *bits = (block[2 * copy + piece / 4] >> (16 * (piece % 4))) as i16;
            }
            for bit in 0..16 {
                entries[bit ^ 7] = each(entries[bit ^ 7], bits, |n, b| n + ((b >> bit) & 1));
                // Keeps the compiler from vectorising across entries instead of lanes.
                black_box(&mut entries[bit ^ 7]);
            }
        }
    }
}

#[inline(always)]
fn transform(table: &mut [Lanes; 128]) {
    for level in 0..7 {
        for group in table.chunks_exact_mut(2 << level) {
            let (low, high) = group.split_at_mut(1 << level);
            for (a, b) in low.iter_mut().zip(high) {
                (*a, *b) = (each(*a, *b, i16::wrapping_add), each(*a, *b, i16::wrapping_sub));
                black_box(a);
            }
        }
    }
}

/// The first index of the largest magnitude, plus 128 if the entry there is positive.
#[inline(always)]
fn peaks(table: &[Lanes; 128]) -> Lanes {
    let (mut largest, mut peak) = ([-1; LANES], [0; LANES]);
    for (index, &entry) in table.iter().enumerate() {
        let negative = black_box(each(entry, entry, |w, _| w >> 15));
        let magnitude = each(entry, negative, |w, sign| (w ^ sign) - sign);
        let byte = each(entry, entry, |w, _| index as i16 | ((-w >> 15) & 128));
        let larger = black_box(each(largest, magnitude, |old, new| (old - new) >> 15));
        largest = select(larger, magnitude, largest);
        peak = select(larger, byte, peak);
    }
    peak
}

#[inline(always)]
fn select(mask: Lanes, if_set: Lanes, otherwise: Lanes) -> Lanes {
    let change = each(each(if_set, otherwise, |a, b| a ^ b), mask, |a, b| a & b);
    each(otherwise, change, |a, b| a ^ b)
}

#[inline(always)]
fn each(mut a: Lanes, b: Lanes, operation: impl Fn(i16, i16) -> i16) -> Lanes {
    for i in 0..LANES {
        a[i] = operation(a[i], b[i]);
    }
    a
}
