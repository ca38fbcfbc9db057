//! Repeatable input for the unit tests.

use alloc::vec::Vec;

use crate::{
    hash::Stream,
    ring::{Polynomial, Ring},
    secret::spread,
};

pub(crate) const RING_LENGTHS: [usize; 6] = [12323, 17669, 24659, 35851, 40973, 57637];

pub(crate) fn stream() -> Stream {
    Stream::new(&[b"seeded"])
}

pub(crate) fn dense(stream: &mut Stream, ring: Ring) -> Polynomial {
    ring.read(&stream.bytes(ring.byte_len()))
}

pub(crate) fn positions(stream: &mut Stream, count: usize, range: usize) -> Vec<u32> {
    let mut words = stream.words(count);
    spread(&mut words, range);
    words.to_vec()
}

pub(crate) fn bit(words: &[u64], at: usize) -> u64 {
    (words[at / 64] >> (at % 64)) & 1
}
