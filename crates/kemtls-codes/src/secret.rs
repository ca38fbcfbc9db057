//! Buffers that wipe themselves, and decisions made without a branch.
//!
//! A mask is all ones or all zeros. Each passes through `black_box`, because a compiler that sees
//! that a value has only two states may branch on it.

use alloc::{boxed::Box, vec};
use core::hint::black_box;

use zeroize::{DefaultIsZeroes, Zeroizing};

/// It cannot grow, so no reallocation leaves a copy behind.
pub(crate) type Buffer<T> = Zeroizing<Box<[T]>>;

pub(crate) fn zeroed<T: DefaultIsZeroes>(len: usize) -> Buffer<T> {
    Zeroizing::new(vec![T::default(); len].into_boxed_slice())
}

pub(crate) fn copy_of<T: DefaultIsZeroes>(values: &[T]) -> Buffer<T> {
    Zeroizing::new(values.into())
}

/// Ones if the lowest bit is set.
#[inline(always)]
pub(crate) fn bit_mask(value: u64) -> u64 {
    black_box((black_box(value) & 1).wrapping_neg())
}

#[inline(always)]
pub(crate) fn less_mask(a: u32, b: u32) -> u64 {
    bit_mask(u64::from(a).wrapping_sub(b.into()) >> 63)
}

#[inline(always)]
pub(crate) fn zero_mask(value: u64) -> u64 {
    bit_mask((!value & value.wrapping_sub(1)) >> 63)
}

/// Ones if two slices of one length are equal.
pub(crate) fn equal_mask(a: &[u8], b: &[u8]) -> u64 {
    zero_mask(a.iter().zip(b).fold(0, |difference, (a, b)| difference | (a ^ b)).into())
}

/// Ones if `position` is among `held`. All are below 2^31.
pub(crate) fn held_mask(position: u32, held: &[u32]) -> u64 {
    let borrows = held.iter().fold(0, |all, other| all | (other ^ position).wrapping_sub(1));
    bit_mask((black_box(borrows) >> 31).into())
}

#[inline(always)]
pub(crate) fn select(mask: u64, if_set: u32, otherwise: u32) -> u32 {
    otherwise ^ (mask as u32 & (if_set ^ otherwise))
}

pub(crate) fn copy_if(mask: u64, from: &[u8], to: &mut [u8]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to ^= mask as u8 & (*to ^ from));
}

/// Makes a mask public. This is the crate's one branch on a secret, and `cargo xtask
/// constant-time` excuses it by name.
#[inline(never)]
pub(crate) fn declassify(mask: u64) -> bool {
    // Set by a real branch, so that the result has no data flow from the secret.
    let mut public = false;
    if mask != 0 {
        *black_box(&mut public) = true;
    }
    black_box(public)
}

/// Sendrier's sampler (ePrint 2021/1631), which both schemes use: turns random words into as many
/// distinct positions below `range`, with no rejection.
#[allow(clippy::indexing_slicing, reason = "indices run over the slice's own length")]
pub(crate) fn spread(words: &mut [u32], range: usize) {
    for i in (0..words.len()).rev() {
        let position = i as u32 + ((u64::from(words[i]) * (range - i) as u64) >> 32) as u32;
        words[i] = select(held_mask(position, &words[i + 1..]), i as u32, position);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_that_is_taken_gives_way_to_its_index() {
        let mut words = [u32::MAX; 4];
        spread(&mut words, 100);
        assert_eq!(words, [0, 1, 2, 99]);
    }

    #[test]
    fn masks_are_right_at_the_ends_of_their_ranges() {
        assert_eq!([0, 1, 1 << 63, u64::MAX].map(zero_mask), [!0, 0, 0, 0]);
        let pairs = [(0, 0), (0, u32::MAX), (u32::MAX, 0), (4, 5)];
        assert_eq!(pairs.map(|(a, b)| less_mask(a, b)), [0, !0, 0, !0]);
    }
}
