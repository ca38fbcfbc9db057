//! Buffers that wipe themselves, and decisions made without a branch.
//!
//! A mask is all ones or all zeros. Each passes through `black_box`, because a compiler that sees
//! that a value has only two states may branch on it.

use alloc::{boxed::Box, vec};
use core::{
    hint::black_box,
    ops::{BitOr, BitXor, Deref, DerefMut},
};

use crate::Error;

const CACHE_LINE: usize = 64;

/// A slice that is wiped when dropped. It starts on a cache line, for the kernels' vectors, and it
/// cannot grow, so no reallocation leaves a copy behind.
pub(crate) struct Buffer<T: Copy + Default> {
    storage: Box<[T]>,
    start: usize,
    len: usize,
}

pub(crate) fn zeroed<T: Copy + Default>(len: usize) -> Buffer<T> {
    let storage = vec![T::default(); len + CACHE_LINE / size_of::<T>()].into_boxed_slice();
    let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
    Buffer { storage, start, len }
}

pub(crate) fn copy_of<T: Copy + Default>(values: &[T]) -> Buffer<T> {
    let mut buffer = zeroed(values.len());
    buffer.copy_from_slice(values);
    buffer
}

#[allow(clippy::indexing_slicing, reason = "`zeroed` leaves room for the start")]
impl<T: Copy + Default> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.storage[self.start..][..self.len]
    }
}

#[allow(clippy::indexing_slicing, reason = "`zeroed` leaves room for the start")]
impl<T: Copy + Default> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.len]
    }
}

impl<T: Copy + Default> Drop for Buffer<T> {
    fn drop(&mut self) {
        kemtls_simd::wipe(&mut self.storage);
    }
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

/// Ones if two slices are equal. Their lengths are public, and must be the same.
pub(crate) fn equal_mask<T>(a: &[T], b: &[T]) -> Result<u64, Error>
where
    T: Copy + Default + BitOr<Output = T> + BitXor<Output = T> + Into<u64>,
{
    check_lengths(a, b)?;
    let difference =
        a.iter().zip(b).fold(T::default(), |difference, (&a, &b)| difference | (a ^ b));
    Ok(zero_mask(difference.into()))
}

/// Ones if `position` is among `positions`. All are below 2^31.
pub(crate) fn contains_mask(position: u32, positions: &[u32]) -> u64 {
    let borrows = positions.iter().fold(0, |all, other| all | (other ^ position).wrapping_sub(1));
    bit_mask((black_box(borrows) >> 31).into())
}

#[inline(always)]
pub(crate) fn select(mask: u64, if_set: u32, otherwise: u32) -> u32 {
    otherwise ^ (mask as u32 & (if_set ^ otherwise))
}

/// Overwrites `to` with `from` if the mask is set.
pub(crate) fn copy_if(mask: u64, from: &[u8], to: &mut [u8]) -> Result<(), Error> {
    check_lengths(from, to)?;
    to.iter_mut().zip(from).for_each(|(to, from)| *to ^= mask as u8 & (*to ^ from));
    Ok(())
}

/// `zip` stops at the shorter slice, which would leave part of a secret uncompared or uncopied.
pub(crate) fn check_lengths<T>(a: &[T], b: &[T]) -> Result<(), Error> {
    if a.len() == b.len() { Ok(()) } else { Err(Error::Internal) }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_are_right_at_the_ends_of_their_ranges() {
        assert_eq!([0, 1, 1 << 63, u64::MAX].map(zero_mask), [!0, 0, 0, 0]);
        let pairs = [(0, 0), (0, u32::MAX), (u32::MAX, 0), (4, 5)];
        assert_eq!(pairs.map(|(a, b)| less_mask(a, b)), [0, !0, 0, !0]);
    }

    #[test]
    fn a_prefix_is_neither_equal_to_the_whole_nor_copied_over_part_of_it() {
        assert_eq!(equal_mask(&[1_u8, 2], &[1, 2]), Ok(!0));
        assert_eq!(equal_mask(&[1_u8, 2], &[1]), Err(Error::Internal));
        let mut secret = [7, 7];
        assert_eq!(copy_if(!0, &[1], &mut secret), Err(Error::Internal));
        assert_eq!(secret, [7, 7]);
    }
}
