//! The kernels for x86-64.
//!
//! The vector types are private to this module, and their safe methods need CPU features. That is
//! sound because the only way in is [`arithmetic`], which takes proof of the features. The only
//! such methods that touch memory are `Field`'s `load` and `store`, whose array is as long as their
//! vector and is read without regard to alignment.

#![allow(unsafe_code, reason = "vector instructions, and calls that need CPU features")]

#[macro_use]
mod macros;
#[macro_use]
mod blocks;
mod avx2;
mod avx512;
mod quarters;
mod reed_muller;
mod sparse;
mod transpose;

use kemtls_simd::Level;

use self::avx2::Xmm;
use super::{Arithmetic, counters::Row};

pub(super) fn arithmetic(cpu: kemtls_simd::Kernel) -> Option<&'static dyn Arithmetic> {
    match cpu.level() {
        Level::Avx2 => Some(&avx2::Avx2),
        Level::Avx512 => Some(&avx512::Avx512),
        _ => None,
    }
}

/// What AVX2 and AVX-512 both do, each at its own width. A suffix gives the bits of an element, and
/// a block is 128 bits.
trait Lanes: Row + Plain {
    const BYTES: usize = size_of::<Self>();

    /// Block i is `blocks[i * stride]`, or zero past the end.
    fn gather(blocks: &[Xmm], stride: usize) -> Self;
    fn splat8(value: u8) -> Self;
    fn splat16(value: u16) -> Self;
    fn splat32(value: u32) -> Self;
    /// `value` in the bytes that are equal, and zero in the others.
    fn where_equal8(self, other: Self, value: Self) -> Self;
    /// Each byte of `indices` picks from its own block of `self`.
    fn shuffle8(self, indices: Self) -> Self;
    fn add16(self, other: Self) -> Self;
    fn subtract16(self, other: Self) -> Self;
    fn multiply16(self, other: Self) -> Self;
    fn magnitude16(self) -> Self;
    /// Unsigned.
    fn max16(self, other: Self) -> Self;
    /// Unsigned.
    fn min32(self, other: Self) -> Self;
    /// The shifts are by public distances.
    fn left64(self, bits: usize) -> Self;
    fn right64(self, bits: usize) -> Self;
    /// Word i moves to place i XOR `distance`, a power of two.
    fn exchange64(self, distance: usize) -> Self;

    /// From the start of `values`.
    #[inline(always)]
    fn load<T: Plain>(values: &[T]) -> Self {
        let values = &values[..Self::BYTES / size_of::<T>()];
        // SAFETY: the slice is as long as a vector, and both types are plain.
        unsafe { values.as_ptr().cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    fn store<T: Plain>(self, values: &mut [T]) {
        let values = &mut values[..Self::BYTES / size_of::<T>()];
        // SAFETY: the slice is as long as a vector, and both types are plain.
        unsafe { values.as_mut_ptr().cast::<Self>().write_unaligned(self) }
    }
}

/// # Safety
///
/// The type has no padding, and every pattern of bits is a value.
unsafe trait Plain: Copy {}

// SAFETY: an integer.
unsafe impl Plain for u8 {}
// SAFETY: an integer.
unsafe impl Plain for u16 {}
// SAFETY: an integer.
unsafe impl Plain for u32 {}
// SAFETY: an integer.
unsafe impl Plain for u64 {}

/// The whole vectors in `values`, which must be aligned for them.
#[inline(always)]
fn vectors<T: Plain, V: Plain>(values: &[T]) -> &[V] {
    let start = values.as_ptr().cast::<V>();
    assert!(start.is_aligned());
    // SAFETY: the start is aligned, the vectors lie within the slice, and both types are plain.
    unsafe { core::slice::from_raw_parts(start, size_of_val(values) / size_of::<V>()) }
}

#[inline(always)]
fn vectors_mut<T: Plain, V: Plain>(values: &mut [T]) -> &mut [V] {
    let (start, len) = (values.as_mut_ptr().cast::<V>(), size_of_val(values) / size_of::<V>());
    assert!(start.is_aligned());
    // SAFETY: as in `vectors`.
    unsafe { core::slice::from_raw_parts_mut(start, len) }
}
