//! Each kernel against the portable one, or against the definition itself.

use alloc::{vec, vec::Vec};

use super::*;
use crate::{
    hash::Stream,
    seeded::{self, RING_LENGTHS, bit},
};

/// Seeded words, then the edges: none set, all set, and the two outermost bits.
fn inputs(stream: &mut Stream, len: usize) -> [Vec<u64>; 4] {
    let bytes = stream.bytes(8 * len);
    let random = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
    let mut ends = vec![0; len];
    ends[0] = 1;
    ends[len - 1] |= 1 << 63;
    [random, vec![0; len], vec![!0; len], ends]
}

#[test]
fn every_kernel_multiplies_as_the_portable_one() {
    let mut stream = seeded::stream();
    for len in (1..=40).chain(RING_LENGTHS.map(|n| n.div_ceil(128))).map(|blocks| 2 * blocks) {
        let others = inputs(&mut stream, len);
        for (a, b) in inputs(&mut stream, len).iter().flat_map(|a| [(a, &others[0]), (a, a)]) {
            let product = |kernel: Kernel| {
                let mut product = vec![!0; 2 * len];
                kernel.0.multiply(&mut product, a, b, &mut vec![!0; scratch_len(len)]);
                product
            };
            let expected = product(Kernel::PORTABLE);
            Kernel::available().for_each(|k| assert_eq!(product(k), expected, "{k:?}, {len}"));
        }
    }
}

#[test]
fn every_kernel_flips_exactly_the_bits_in_range() {
    let mut stream = seeded::stream();
    for (kernel, count) in Kernel::available().flat_map(|k| (0..14).map(move |n| (k, n))) {
        let mut positions = seeded::positions(&mut stream, count, 1536);
        positions.extend([0, 31, 32, 255, 256, 77, 77, 1535, 1536, 1 << 31, u32::MAX]);
        for mut words in inputs(&mut stream, 24) {
            let mut expected = words.clone();
            for &position in positions.iter().filter(|&&position| position < 1536) {
                expected[position as usize / 64] ^= 1 << (position % 64);
            }
            kernel.0.flip_bits(&mut words, &positions);
            assert_eq!(words, expected, "{kernel:?}");
        }
    }
}

#[test]
fn every_kernel_multiplies_every_pair_of_field_elements_alike() {
    for kernel in Kernel::available() {
        // FIPS 197, section 4.2.
        assert_eq!(kernel.0.multiply_elements(&[0x57; 32], &[0x83; 32]), [0xC1; 32]);
        for (a, start) in (0..=255).flat_map(|a| (0..8).map(move |row| (a, 32 * row))) {
            let (a, b) = ([a; 32], core::array::from_fn(|i| (start + i) as u8));
            let expected = Kernel::PORTABLE.0.multiply_elements(&b, &a);
            assert_eq!(kernel.0.multiply_elements(&a, &b), expected, "{kernel:?}");
        }
    }
}

#[test]
fn every_kernel_decodes_reed_muller_to_the_first_nearest_word() {
    let mut stream = seeded::stream();
    let nearest = |block: &[u64]| {
        let distance = |byte: &u8| {
            let sent =
                |j: usize| (byte >> 7) ^ ((byte & ((j % 128) as u8 ^ 7)).count_ones() as u8 & 1);
            (0..64 * block.len()).filter(|&j| bit(block, j) != sent(j).into()).count()
        };
        (0..128).flat_map(|byte| [byte, byte + 128]).min_by_key(distance).unwrap()
    };
    for (copies, len) in [(3, 46), (5, 17)] {
        for words in inputs(&mut stream, 2 * copies * len) {
            let expected: Vec<u8> = words.chunks(2 * copies).map(nearest).collect();
            for kernel in Kernel::available() {
                let mut bytes = vec![0; len];
                kernel.0.decode_reed_muller(&words, copies, &mut bytes);
                assert_eq!(bytes, expected, "{kernel:?}");
            }
        }
    }
}

#[test]
fn every_kernel_counts_the_set_bits_at_each_offset() {
    let mut stream = seeded::stream();
    for (words, weight) in [(8, 1), (200, 71), (392, 103), (648, 137)] {
        let mut positions = seeded::positions(&mut stream, weight, 64 * words);
        let edges = [64 * words as u32 - 1, 0, 63, 64];
        positions.iter_mut().zip(edges).for_each(|(position, edge)| *position = edge);
        for window in inputs(&mut stream, window_len(words)) {
            for kernel in Kernel::available() {
                let mut counters = vec![!0; COUNTER_BITS * words];
                kernel.0.count(&mut counters, &window, &positions);
                for i in 0..64 * words {
                    let planes = counters.chunks(words).rev();
                    let counted = planes.fold(0, |sum, plane| 2 * sum + bit(plane, i));
                    let set = positions.iter().map(|&p| bit(&window, i + p as usize));
                    assert_eq!(counted, set.sum(), "{kernel:?}, {words}: {i}");
                }
            }
        }
    }
}
