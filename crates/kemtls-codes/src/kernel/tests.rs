//! Each kernel against the portable one, or against the definition itself.

use alloc::{vec, vec::Vec};

use super::*;
use crate::{
    hash::Stream,
    secret::{Buffer, copy_of, zeroed},
    seeded::{self, RING_LENGTHS, bit},
};

/// Seeded words, then the edges: none set, all set, and the two outermost bits.
fn inputs(stream: &mut Stream, len: usize) -> [Buffer<u64>; 4] {
    let bytes = stream.bytes(8 * len);
    let random = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
    let mut ends = vec![0; len];
    ends[0] = 1;
    ends[len - 1] |= 1 << 63;
    [random, vec![0; len], vec![!0; len], ends].map(|words: Vec<u64>| copy_of(&words))
}

/// Space whose contents must not matter.
fn soiled(len: usize) -> Buffer<u64> {
    copy_of(&vec![0xBAD0_BAD0_BAD0_BAD1; len])
}

fn product(kernel: Kernel, a: &[u64], b: &[u64]) -> Vec<u64> {
    let (mut product, space) = (soiled(2 * a.len()), kernel.arithmetic.product_space(a.len()));
    kernel.arithmetic.multiply(&mut product, a, b, &mut soiled(space));
    product.to_vec()
}

#[test]
fn every_kernel_multiplies_as_the_portable_one() {
    let mut stream = seeded::stream();
    let lengths = (1..=48).chain(89..=92).chain(RING_LENGTHS.map(|n| n.div_ceil(128)));
    for len in lengths.map(|blocks| 2 * blocks) {
        let [other, ..] = inputs(&mut stream, len);
        let [random, _, ones, ends] = inputs(&mut stream, len);
        for (a, b) in [(&random, &other), (&ones, &ones), (&other, &ends)] {
            let expected = product(seeded::portable(), a, b);
            for kernel in Kernel::available().filter(|kernel| kernel.name() != "portable") {
                assert_eq!(product(kernel, a, b), expected, "{kernel:?}, {len}");
            }
        }
    }
}

// The kernels share their splitting, so it is held against shifting and adding.
#[test]
fn products_of_every_length_follow_the_definition() {
    let mut stream = seeded::stream();
    for len in (1..=460).map(|blocks| 2 * blocks) {
        let ([dense, ..], mut sparse) = (inputs(&mut stream, len), zeroed(len));
        let mut expected = vec![0; 2 * len];
        for at in seeded::positions(&mut stream, 40, 64 * len).into_iter().map(|at| at as usize) {
            sparse[at / 64] ^= 1 << (at % 64);
            for (i, &word) in dense.iter().enumerate() {
                let shifted = u128::from(word) << (at % 64);
                expected[at / 64 + i] ^= shifted as u64;
                expected[at / 64 + i + 1] ^= (shifted >> 64) as u64;
            }
        }
        for kernel in Kernel::available() {
            assert_eq!(product(kernel, &dense, &sparse), expected, "{kernel:?}, {len}");
        }
    }
}

#[test]
fn every_kernel_replaces_repeats_even_where_one_leads_to_the_next() {
    let mut stream = seeded::stream();
    for (count, spare) in [1, 7, 8, 9, 16, 17, 76, 264].into_iter().flat_map(|n| [(n, 1), (n, 999)])
    {
        let drawn = (0..count).zip(stream.words(count as usize).to_vec());
        let drawn: Vec<u32> = drawn.map(|(i, word)| i + word % (count + spare - i)).collect();
        let mut expected = drawn.clone();
        for i in (0..expected.len()).rev() {
            if expected[i + 1..].contains(&expected[i]) {
                expected[i] = i as u32;
            }
        }
        for kernel in Kernel::available() {
            let mut positions = drawn.clone();
            kernel.arithmetic.replace_repeats(&mut positions);
            assert_eq!(positions, expected, "{kernel:?}");
        }
    }
}

#[test]
fn every_kernel_transposes() {
    for words in inputs(&mut seeded::stream(), 64) {
        for kernel in Kernel::available() {
            let mut turned = copy_of(&words);
            kernel.arithmetic.transpose(&mut turned.as_chunks_mut().0[0]);
            assert!((0..4096).all(|i| bit(&words, i) == bit(&turned, i % 64 * 64 + i / 64)));
        }
    }
}

#[test]
fn every_kernel_flips_exactly_the_bits_in_range() {
    let mut stream = seeded::stream();
    for (count, len) in (0..18).map(|count| (count, [8, 24, 32, 904, 1016, 1024][count % 6])) {
        let end = 64 * len as u32;
        let mut positions = seeded::positions(&mut stream, count, end as usize);
        positions.extend([0, 7, 8, 255, 256, 77, 77, end - 1, end, 1 << 17, 1 << 18, u32::MAX]);
        for words in inputs(&mut stream, len) {
            let mut expected = words.to_vec();
            for &position in positions.iter().filter(|&&position| position < end) {
                expected[position as usize / 64] ^= 1 << (position % 64);
            }
            for kernel in Kernel::available() {
                let mut words = copy_of(&words);
                kernel.arithmetic.flip_bits(&mut words, &positions);
                assert_eq!(*words, expected, "{kernel:?}");
            }
        }
    }
}

#[test]
fn every_kernel_multiplies_and_divides_every_pair_of_field_elements_alike() {
    for kernel in Kernel::available().map(|kernel| kernel.arithmetic) {
        // FIPS 197, section 4.2.
        assert_eq!(kernel.combine(&[[0x57; 32]], &[0x83]), [0xC1; 32]);
        for (a, start) in (1..=255).flat_map(|a| (0..8).map(move |row| (a, 32 * row))) {
            let b = core::array::from_fn(|i| (start + i) as u8);
            let product = seeded::portable().arithmetic.combine(&[b], &[a]);
            assert_eq!(kernel.combine(&[b], &[a]), product);
            assert_eq!(kernel.divide(&product, &[a; 32]), b);
        }
        assert_eq!(kernel.combine(&[[0xFF; 32]], &[0]), [0; 32]);
        assert_eq!(kernel.divide(&[0xFF; 32], &[0; 32]), [0; 32]);
    }
}

#[test]
fn every_kernel_decodes_reed_muller_to_the_first_nearest_word() {
    let mut stream = seeded::stream();
    let mut codewords = [[0; 2]; 256];
    for (byte, j) in (0..256).flat_map(|byte| (0..128).map(move |j| (byte, j))) {
        let sent = (byte >> 7) ^ ((byte & (j ^ 7usize)).count_ones() as usize & 1);
        codewords[byte][j / 64] |= (sent as u64) << (j % 64);
    }
    let nearest = |block: &[u64]| {
        let distance = |byte: &u8| -> u32 {
            let sent = codewords[usize::from(*byte)].iter().cycle();
            block.iter().zip(sent).map(|(word, sent)| (word ^ sent).count_ones()).sum()
        };
        (0..128).flat_map(|byte| [byte, byte + 128]).min_by_key(distance).unwrap()
    };
    for (copies, len) in [(3, 46), (5, 17)] {
        for words in inputs(&mut stream, 2 * copies * len) {
            let expected: Vec<u8> = words.chunks(2 * copies).map(nearest).collect();
            for kernel in Kernel::available() {
                let mut bytes = vec![0; len];
                kernel.arithmetic.decode_reed_muller(&words, copies, &mut bytes);
                assert_eq!(bytes, expected, "{kernel:?}");
            }
        }
    }
}

/// The lengths of BIKE's planes and the weights of its columns, and the extremes.
const COUNTS: [(usize, usize); 6] = [(8, 1), (8, 255), (200, 71), (392, 103), (648, 137), (768, 6)];

fn counters(kernel: Kernel, words: usize, window: &[u64], positions: &[u32]) -> Buffer<u64> {
    let mut counters = soiled(COUNTER_BITS * words);
    kernel.arithmetic.count(&mut counters, window, positions, &mut soiled(counting_space(words)));
    counters
}

#[test]
fn every_kernel_counts_the_set_bits_at_each_offset_and_compares_the_counts() {
    let mut stream = seeded::stream();
    for (words, weight) in COUNTS {
        let mut positions = seeded::positions(&mut stream, weight, 64 * words);
        let edges = [64 * words as u32 - 1, 0, 63, 64, 511];
        positions.iter_mut().zip(edges).for_each(|(position, edge)| *position = edge);
        for window in inputs(&mut stream, window_len(words)) {
            let expected = counters(seeded::portable(), words, &window, &positions);
            let count =
                |i| expected.chunks(words).rev().fold(0, |sum, plane| 2 * sum + bit(plane, i));
            // A stride that meets every place in a vector.
            let sample = || (0..64 * words).rev().step_by(words / 16 * 2 + 1);
            for i in sample() {
                let set = positions.iter().map(|&p| bit(&window, i + p as usize));
                assert_eq!(count(i), set.sum(), "{words}: {i}");
            }
            for kernel in Kernel::available() {
                assert!(*counters(kernel, words, &window, &positions) == *expected, "{kernel:?}");
                for threshold in [0, weight as u32 / 2, 255] {
                    let mut reached = soiled(words);
                    kernel.arithmetic.at_least(&mut reached, &expected, threshold);
                    let right = |i| (bit(&reached, i) == 1) == (count(i) >= threshold.into());
                    assert!(sample().all(right), "{kernel:?}, {threshold}");
                }
            }
        }
    }
}
