//! Repeatable input for the unit tests.

use alloc::vec::Vec;

use crate::{
    Kernel,
    hash::Stream,
    ring::{Polynomial, Ring, to_distinct_positions},
};

pub(crate) const RING_LENGTHS: [usize; 6] = [12323, 17669, 24659, 35851, 40973, 57637];

pub(crate) fn stream() -> Stream {
    Stream::new(portable(), &[b"seeded"])
}

pub(crate) fn portable() -> Kernel {
    Kernel::available().last().unwrap()
}

/// Each length on each kernel.
pub(crate) fn rings(lengths: &[usize]) -> impl Iterator<Item = Ring> {
    lengths.iter().flat_map(|&n| Kernel::available().map(move |kernel| Ring { n, kernel }))
}

pub(crate) fn dense(stream: &mut Stream, ring: Ring) -> Polynomial {
    ring.read(&stream.bytes(ring.byte_len()))
}

pub(crate) fn positions(stream: &mut Stream, count: usize, range: usize) -> Vec<u32> {
    let mut words = stream.words(count);
    to_distinct_positions(portable(), &mut words, range);
    words.to_vec()
}

pub(crate) fn bit(words: &[u64], at: usize) -> u64 {
    (words[at / 64] >> (at % 64)) & 1
}
