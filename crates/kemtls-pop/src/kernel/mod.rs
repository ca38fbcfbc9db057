//! The inner loops, with a version for each set of vector instructions. Lengths are public, and
//! contents are secret.

#![allow(unsafe_code, reason = "vector loads, stores, and calls that need CPU features")]

mod generic;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
use kemtls_simd::Level;
use kemtls_simd::{Function, Kernel, LANES, States};

use crate::secret::Buffer;

pub(crate) const BLOCK: usize = 32;

/// One of the widest vectors, and one cache line.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(crate) struct Block(pub(crate) [u16; BLOCK]);

impl Block {
    #[inline(always)]
    pub(crate) fn update(&mut self, other: &Self, with: impl Fn(u16, u16) -> u16) {
        self.0.iter_mut().zip(other.0).for_each(|(entry, other)| *entry = with(*entry, other));
    }
}

pub(crate) fn entries_mut(blocks: &mut [Block]) -> &mut [u16] {
    // SAFETY: a block is an array of `BLOCK` entries, with no padding.
    unsafe { std::slice::from_raw_parts_mut(blocks.as_mut_ptr().cast(), BLOCK * blocks.len()) }
}

/// Reads the next `count` 16-bit numbers of each stream.
pub(crate) fn squeeze(
    kernel: Kernel,
    states: &mut States,
    function: Function,
    outputs: &mut [Buffer<Block>; LANES],
    count: usize,
) {
    let bytes = outputs.each_mut().map(|blocks| {
        let entries = &mut entries_mut(blocks)[..count];
        // SAFETY: an entry is two bytes, and any two bytes are an entry.
        unsafe { std::slice::from_raw_parts_mut(entries.as_mut_ptr().cast(), 2 * count) }
    });
    kernel.squeeze(states, function, bytes);
    if cfg!(target_endian = "big") {
        for blocks in outputs {
            entries_mut(blocks)[..count].iter_mut().for_each(|entry| *entry = u16::from_le(*entry));
        }
    }
}

/// Calls the function of this name in the kernel's module.
macro_rules! dispatch {
    ($kernel:expr, $($call:tt)*) => {
        match $kernel.level() {
            // SAFETY: the kernel proves that the CPU has the features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { x86::avx512::$($call)* },
            // SAFETY: the kernel proves that the CPU has the features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::avx2::$($call)* },
            _ => portable::$($call)*,
        }
    };
}

/// Adds the shares of the eight parties from `first` on to the sums that hold them. `sums` has
/// `rows` blocks for each block of a share. With `ML_KEM` the sums stay below 2q; otherwise they
/// wrap.
pub(crate) fn fold<const ML_KEM: bool>(
    kernel: Kernel,
    shares: [&[Block]; LANES],
    first: u32,
    sums: &mut [Block],
    rows: usize,
) {
    dispatch!(kernel, fold::<ML_KEM>(shares, first, sums, rows))
}

/// Adds to `sum` the product of the square `matrix` and `factor`, modulo 2^16. The side is a
/// multiple of 4.
pub(crate) fn multiply_add(
    kernel: Kernel,
    matrix: &[u16],
    factor: &[[u16; 64]],
    sum: &mut [[u16; 64]],
) {
    dispatch!(kernel, multiply_add(matrix, factor, sum))
}

/// Copies the 12-bit fields of `bytes` that are below 3329, and gives their number. `bytes` is
/// whole triples. `kept` has room for every field and a block more, any of which may be overwritten
/// with 12-bit numbers.
///
/// Addresses here depend on which fields were dropped, and on nothing else. That is harmless: the
/// fields are independent outputs of SHAKE, so the kept ones are uniform whichever were dropped.
/// It lets a guess at the seed be tested, as the party's published commitment does anyway.
pub(crate) fn keep_below_q(kernel: Kernel, bytes: &[u8], kept: &mut [u16]) -> usize {
    dispatch!(kernel, keep_below_q(bytes, kept))
}
