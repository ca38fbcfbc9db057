//! Sets the bits at secret positions, and replaces repeated positions. Both visit every place that
//! a position could name, so no address depends on one.

use kemtls_simd::wipe;

use super::Lanes;
use crate::{
    kernel::MOST_POSITIONS,
    secret::{select, zero_mask},
};

/// A load waits long for a store that straddles two cache lines.
#[repr(align(64))]
struct Aligned<T>(T);

static BYTE_INDICES: [u8; 128] = table!(i < 128 => i as u8);

/// The words form rows of two vectors, and the positions go in fours. Which of the four lie in a
/// byte's row, and which in its column, are two sets of four bits. Their intersection picks, from a
/// table in a register, the bits to flip in that byte.
#[inline(always)]
pub(super) fn flip_bits<V: Lanes>(words: &mut [V], positions: &[u32]) {
    let Aligned(rows) = &mut Aligned([[0; 128]; 2]);
    let (pairs, odd) = words.as_chunks_mut::<2>();
    let used = (pairs.len() + 1).min(128);
    for eight in positions.chunks(8) {
        let first = Four::<V>::new(eight, &mut rows[0], used);
        let second = Four::<V>::new(&eight[eight.len().min(4)..], &mut rows[1], used);
        for (pair, (&in_first, &in_second)) in pairs.iter_mut().zip(rows[0].iter().zip(&rows[1])) {
            pair[0] = pair[0] ^ first.bits(in_first, 0) ^ second.bits(in_second, 0);
            pair[1] = pair[1] ^ first.bits(in_first, 1) ^ second.bits(in_second, 1);
        }
        if let [last] = odd {
            *last = *last ^ first.bits(rows[0][used - 1], 0) ^ second.bits(rows[1][used - 1], 0);
        }
    }
    wipe(rows.as_flattened_mut());
}

struct Four<V> {
    /// For each set of the positions, the sum of their bits within a byte.
    table: V,
    /// For each byte of a row, the set of positions in its column.
    columns: [V; 2],
}

impl<V: Lanes> Four<V> {
    /// Also writes the set of positions in each row. Missing positions are out of range.
    #[inline(always)]
    fn new(positions: &[u32], rows: &mut [u8; 128], used: usize) -> Self {
        let (zero, row_bytes) = (V::splat(0), 2 * V::BYTES as u32);
        let (mut four, mut targets) = (Self { table: zero, columns: [zero; 2] }, [zero; 4]);
        let indices = [V::load(&BYTE_INDICES), V::load(&BYTE_INDICES[V::BYTES..])];
        unroll!(i in [0 1 2 3] {
            let position = if i < positions.len() { positions[i] } else { u32::MAX };
            let (member, bit) = (V::splat8(1 << i), V::splat8(1 << (position % 8)));
            four.table = four.table ^ (indices[0] & member).where_equal8(member, bit);
            let column = V::splat8((position / 8 % row_bytes) as u8);
            four.columns[0] = four.columns[0] | indices[0].where_equal8(column, member);
            four.columns[1] = four.columns[1] | indices[1].where_equal8(column, member);
            // Rows from 255 on all become 255.
            let row = position / 8 / row_bytes;
            targets[i] = V::splat8((row | (255u32.wrapping_sub(row) >> 24)) as u8);
        });
        let chunks = rows.chunks_exact_mut(V::BYTES).zip(BYTE_INDICES.chunks_exact(V::BYTES));
        for (rows, indices) in chunks.take(used.div_ceil(V::BYTES)) {
            let mut sets = zero;
            unroll!(i in [0 1 2 3] {
                sets = sets | V::load(indices).where_equal8(targets[i], V::splat8(1 << i));
            });
            sets.store(rows);
        }
        four
    }

    #[inline(always)]
    fn bits(&self, in_row: u8, half: usize) -> V {
        self.table.shuffle8(V::splat8(in_row) & self.columns[half])
    }
}

/// As each position is settled, it is compared with all those before it at once.
#[inline(always)]
pub(super) fn replace_repeats<V: Lanes>(positions: &mut [u32]) {
    let lanes = V::BYTES / 4;
    // A position's distance becomes zero once a later one equals it.
    let Aligned(distances) = &mut Aligned([u32::MAX; MOST_POSITIONS]);
    let Aligned(drawn) = &mut Aligned([0; MOST_POSITIONS]);
    drawn[..positions.len()].copy_from_slice(positions);
    for (i, position) in positions.iter_mut().enumerate().rev() {
        *position = select(zero_mask(distances[i].into()), i as u32, *position);
        let settled = V::splat32(*position);
        let earlier = distances.chunks_exact_mut(lanes).zip(drawn.chunks_exact(lanes));
        for (distances, drawn) in earlier.take(i.div_ceil(lanes)) {
            V::load(distances).min32(V::load(drawn) ^ settled).store(distances);
        }
    }
    wipe(drawn);
    wipe(distances);
}
