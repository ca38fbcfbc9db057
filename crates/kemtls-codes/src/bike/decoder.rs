//! The Black-Gray-Flip decoder, which is Algorithm 1 of BIKE's specification. Functions in
//! backquotes are those of `src/decode/decode.c` in awslabs/bike-kem.
//!
//! For each bit of the error, the decoder counts the parity checks that the bit takes part in and
//! that fail. It flips the bits whose counter reaches a threshold, and starts again. It always
//! takes every step, whether or not it has finished.

use crate::{
    kernel::{COUNTER_BITS, add, counting_space, window_len},
    ring::{Polynomial, Ring},
    secret::{Buffer, copy_of, less_mask, select, zeroed},
};

const ITERATIONS: usize = 5;
/// A bit is gray when its counter falls short of the threshold by no more than this.
const GRAY_MARGIN: u32 = 3;

/// One circulant block of the parity-check matrix: h0 or h1, and the positions of its ones.
pub(super) struct Block {
    pub(super) h: Polynomial,
    pub(super) positions: Buffer<u32>,
}

/// The threshold is a linear function of the syndrome's weight (`get_threshold`). These are its
/// coefficients, in units of 10^-8.
pub(super) struct Threshold {
    constant: u64,
    slope: u64,
}

impl Threshold {
    pub(super) const fn new(constant: u64, slope: u64) -> Self {
        Self { constant, slope }
    }

    fn at(&self, weight: u32, least: u32) -> u32 {
        // Divides by 10^8 = 2^8 · 390625 without a division, whose time could show the weight.
        const RECIPROCAL: u64 = (1u64 << 46).div_ceil(390_625);
        let scaled = self.constant + self.slope * u64::from(weight);
        let threshold = (((scaled >> 8) * RECIPROCAL) >> 46) as u32;
        select(less_mask(threshold, least), least, threshold)
    }
}

/// The error (e0, e1) with c0 = e0 + e1·h, if decoding succeeds.
pub(super) fn decode(
    ring: Ring,
    threshold: &Threshold,
    blocks: &[Block; 2],
    c0: &[u64],
) -> [Polynomial; 2] {
    let [first, _] = blocks;
    let majority = (first.positions.len() as u32).div_ceil(2);
    let mut multiplier = ring.multiplier();
    // The syndrome is c0·h0 = e0·h0 + e1·h1 (`compute_syndrome`).
    let received = multiplier.multiply(c0, &first.h);
    let threshold_for = |syndrome: &[u64]| {
        threshold.at(syndrome.iter().map(|word| word.count_ones()).sum(), majority)
    };
    let mut syndrome_after = |e: &[Polynomial; 2]| {
        let mut syndrome = copy_of(&received);
        for (e, block) in e.iter().zip(blocks) {
            add(&mut syndrome, &multiplier.multiply(e, &block.h));
        }
        syndrome
    };

    // The first iteration (`find_err1`) flips the bits that reach the threshold, which are black,
    // and notes the gray ones.
    let (mut counters, level) = (Counters::new(ring, blocks), threshold_for(&received));
    let black = counters.count(&received).at_least(level);
    let mut gray = counters.at_least(level - GRAY_MARGIN);
    flip(&mut gray, &black);
    let mut e = black.each_ref().map(|half| copy_of(half));

    // Two masked passes (`find_err2`) look again at the black bits and then at the gray ones,
    // against a fixed threshold.
    for candidates in [black, gray] {
        let mut confirmed = counters.count(&syndrome_after(&e)).at_least(majority + 1);
        for (confirmed, candidates) in confirmed.iter_mut().zip(&candidates) {
            confirmed.iter_mut().zip(candidates.iter()).for_each(|(a, b)| *a &= b);
        }
        flip(&mut e, &confirmed);
    }

    // The other iterations flip by the threshold alone.
    for _ in 1..ITERATIONS {
        let syndrome = syndrome_after(&e);
        flip(&mut e, &counters.count(&syndrome).at_least(threshold_for(&syndrome)));
    }
    e
}

fn flip(e: &mut [Polynomial; 2], bits: &[Polynomial; 2]) {
    e.iter_mut().zip(bits).for_each(|(e, bits)| add(e, bits));
}

/// For each bit of the error, how many of its parity checks fail, in bit planes.
struct Counters<'a> {
    ring: Ring,
    blocks: &'a [Block; 2],
    planes: [Buffer<u64>; 2],
    scratch: Buffer<u64>,
}

impl<'a> Counters<'a> {
    fn new(ring: Ring, blocks: &'a [Block; 2]) -> Self {
        let planes = [(); 2].map(|()| zeroed(COUNTER_BITS * ring.words()));
        Self { ring, blocks, planes, scratch: zeroed(counting_space(ring.words())) }
    }

    fn count(&mut self, syndrome: &[u64]) -> &Self {
        let window = self.ring.doubled(syndrome, window_len(self.ring.words()));
        for (planes, block) in self.planes.iter_mut().zip(self.blocks) {
            self.ring.kernel.arithmetic.count(planes, &window, &block.positions, &mut self.scratch);
        }
        self
    }

    /// The bits whose counter reaches a secret threshold.
    fn at_least(&self, threshold: u32) -> [Polynomial; 2] {
        self.planes.each_ref().map(|planes| {
            let mut reached = self.ring.zero();
            self.ring.kernel.arithmetic.at_least(&mut reached, planes, threshold);
            self.ring.clear_spare_bits(&mut reached);
            reached
        })
    }
}

#[cfg(test)]
mod tests {
    use alloc::{vec, vec::Vec};

    use super::*;
    use crate::{
        Kernel,
        bike::{LEVEL_1, LEVEL_3, LEVEL_5, Parameters, inverse::invert},
        seeded::{self, bit},
    };

    /// The decoder as the specification states it, one bit at a time.
    fn plain_decode(set: &Parameters, blocks: &[Block; 2], mut syndrome: Vec<bool>) -> Vec<bool> {
        let (r, mut e) = (set.r, vec![false; 2 * set.r]);
        let checks = |j: usize| blocks[j / r].positions.iter().map(move |&p| (j + p as usize) % r);
        let mut pass = |syndrome: &mut [bool], flips: &dyn Fn(usize, usize) -> bool| {
            let counters: Vec<_> =
                (0..2 * r).map(|j| checks(j).filter(|&i| syndrome[i]).count()).collect();
            for j in (0..2 * r).filter(|&j| flips(j, counters[j])) {
                e[j] ^= true;
                checks(j).for_each(|i| syndrome[i] ^= true);
            }
            counters
        };
        for iteration in 0..5 {
            let weight = syndrome.iter().filter(|&&bit| bit).count() as u32;
            let majority = set.d.div_ceil(2);
            let threshold = set.threshold.at(weight, majority as u32) as usize;
            let counters = pass(&mut syndrome, &|_, counter| counter >= threshold);
            if iteration == 0 {
                for shade in [threshold..usize::MAX, threshold - 3..threshold] {
                    pass(&mut syndrome, &|j, now| shade.contains(&counters[j]) && now > majority);
                }
            }
        }
        e
    }

    // An error of the proper weight decodes so easily that a weakened step would go unnoticed.
    #[test]
    fn the_decoder_follows_the_specification_even_on_errors_too_heavy_to_decode() {
        let mut stream = seeded::stream();
        for (set, weight, decodes) in [
            (&LEVEL_1, 134, true),
            (&LEVEL_1, 170, false),
            (&LEVEL_3, 250, false),
            (&LEVEL_5, 330, false),
        ] {
            let ring = Ring { n: set.r, kernel: Kernel::fastest() };
            let blocks = [(); 2].map(|()| {
                let positions = copy_of(&seeded::positions(&mut stream, set.d, set.r));
                Block { h: ring.sparse(&positions), positions }
            });
            let e =
                [(); 2].map(|()| ring.sparse(&seeded::positions(&mut stream, weight / 2, set.r)));
            let h = ring.multiply(&blocks[1].h, &invert(ring, &blocks[0].h));
            let mut c0 = ring.multiply(&e[1], &h);
            add(&mut c0, &e[0]);

            let bits = |words: &Polynomial| Vec::from_iter((0..set.r).map(|i| bit(words, i) == 1));
            let expected = plain_decode(set, &blocks, bits(&ring.multiply(&c0, &blocks[0].h)));
            assert!(expected.contains(&true));
            let found = decode(ring, &set.threshold, &blocks, &c0);
            assert!(found.each_ref().map(bits).concat() == expected, "weight {weight}");
            assert_eq!(
                found.each_ref().map(bits) == e.each_ref().map(bits),
                decodes,
                "weight {weight}"
            );
        }
    }

    #[test]
    fn the_threshold_is_the_rounded_down_line_and_fits_the_counters_at_every_weight() {
        for (set, least) in [(&LEVEL_1, 36), (&LEVEL_3, 52), (&LEVEL_5, 69)] {
            assert_eq!(set.d.div_ceil(2), least as usize);
            for weight in 0..=set.r as u32 {
                let line = set.threshold.constant + set.threshold.slope * u64::from(weight);
                let expected = least.max((line / 100_000_000) as u32);
                assert_eq!(set.threshold.at(weight, least), expected);
                assert!(expected < 1 << super::COUNTER_BITS);
            }
        }
    }
}
