//! Polynomials on the heap, in an ordinary allocation.
//!
//! A `Vec` of vectors would ask the allocator for 64-byte alignment. Before version 2.38, glibc
//! cannot reuse such a block for the next request of its size, so a server with many open
//! connections would grow by most of a matrix for each handshake.

#![allow(unsafe_code, reason = "bytes are viewed as vectors")]

use alloc::{vec, vec::Vec};
use core::ops::{Deref, DerefMut};

use super::vector::Vector;
use crate::Cpu;

/// A slice of polynomials that have `N` vectors each.
pub(crate) struct Polys<const BITS: u32, const N: usize>(Vec<u8>);

impl<const BITS: u32, const N: usize> Polys<BITS, N> {
    pub(crate) fn zeroed(_: Cpu, count: usize) -> Self {
        let slack = align_of::<Vector<BITS>>() - 1;
        Self(vec![0; count * size_of::<[Vector<BITS>; N]>() + slack])
    }
}

impl<const BITS: u32, const N: usize> Deref for Polys<BITS, N> {
    type Target = [[Vector<BITS>; N]];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        // SAFETY: any bytes are a vector, and `zeroed` took the proof that a vector stands for.
        unsafe { self.0.align_to().1 }
    }
}

impl<const BITS: u32, const N: usize> DerefMut for Polys<BITS, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        // SAFETY: as in `deref`; and a vector has no padding, so what is written stays valid bytes.
        unsafe { self.0.align_to_mut().1 }
    }
}
