//! The bindings of the ARMv6-M assembly, and the tables that it reads.

#![allow(unsafe_code)]
// Tables are indexed at compile time only, where a bad index stops the build.
#![allow(clippy::indexing_slicing)]

use core::ops::Range;

use super::{BLOCK_LEN, Unpacked, bits_in};
use crate::{
    field::{FORWARD, Factor, GAMMAS, INVERSE, TWIST},
    poly::Poly,
};

// All the assembly is one unit, since its files share macros.
core::arch::global_asm!(
    include_str!("functions.s"),
    include_str!("keccak.s"),
    include_str!("lanes.s"),
    include_str!("noise.s"),
    include_str!("ntt.s"),
    include_str!("poly.s"),
    include_str!("product.s"),
    include_str!("curve/field.s"),
    include_str!("curve/transform.s"),
    include_str!("suite/poly1305.s"),
    include_str!("suite/sha256.s"),
    options(raw),
);

// SAFETY: each follows the AAPCS. Those marked safe reach only their own frame, and what their
// references cover. The others' loops test at the end, so they take no empty range.
unsafe extern "C" {
    safe fn kemtls_micro_keccak(state: &mut KeccakState, round_constants: &[[u32; 2]; 24]);
    safe fn kemtls_micro_ntt(poly: &mut Poly, twiddles: &[Factor; 127]);
    safe fn kemtls_micro_cyclic_inverse_ntt(poly: &mut Poly, twiddles: &[Factor; 127]);
    safe fn kemtls_micro_twist(poly: &mut Poly, factors: &[Factor; 128]);
    fn kemtls_micro_add_noise_2(pairs: *mut [u16; 2], bytes: *const u8, end: *const u8);
    fn kemtls_micro_add_noise_3(pairs: *mut [u16; 2], bytes: *const u8, end: *const u8);
    fn kemtls_micro_xor_lanes(even: *mut u32, bytes: *const [u8; 8], end: *const [u8; 8]);
    fn kemtls_micro_read_lanes(even: *const u32, bytes: *mut [u8; 8], end: *mut [u8; 8]);
    fn kemtls_micro_unpack(
        bytes: *const [u8; 3],
        end: *const [u8; 3],
        out: *mut u16,
        bound: u32,
    ) -> *mut u16;
    fn kemtls_micro_add_products(
        sums_end: *mut [u16; 2],
        a_end: *const [u16; 2],
        b_end: *const [u16; 2],
        gammas_end: *const Factor,
        start: isize,
    );
    fn kemtls_micro_encode_compressed(poly: &Poly, out: *mut u8, bits: u32);
    fn kemtls_micro_add_decompressed(poly: &mut Poly, bytes: *const u8, bits: u32);
}

/// Bit-interleaved: the lanes' even bits, then their odd ones, so that a 64-bit rotation is two of
/// 32 bits.
#[repr(C)]
pub(crate) struct KeccakState([u32; 50]);

impl KeccakState {
    pub(crate) const ZERO: Self = Self([0; 50]);

    pub(crate) fn xor(&mut self, first: usize, lanes: &[[u8; 8]]) {
        if (1..=25usize.saturating_sub(first)).contains(&lanes.len()) {
            let lanes = lanes.as_ptr_range();
            // SAFETY: there is a lane, and all lie within the state.
            unsafe {
                kemtls_micro_xor_lanes(self.0.as_mut_ptr().add(first), lanes.start, lanes.end)
            }
        }
    }

    pub(crate) fn read(&self, first: usize, out: &mut [[u8; 8]]) {
        if (1..=25usize.saturating_sub(first)).contains(&out.len()) {
            let out = out.as_mut_ptr_range();
            // SAFETY: there is a lane, and all lie within the state.
            unsafe { kemtls_micro_read_lanes(self.0.as_ptr().add(first), out.start, out.end) }
        }
    }

    pub(crate) fn permute(&mut self) {
        kemtls_micro_keccak(self, &ROUND_CONSTANTS);
    }
}

impl Drop for KeccakState {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: the state is words.
        unsafe { clear(self) }
    }
}

pub(crate) fn wipe(poly: &mut Poly) {
    // SAFETY: a polynomial is integers, aligned to a word.
    unsafe { clear(poly) }
}

/// Two to four times as quick as `memset`, whose speed depends on how `core` was built.
///
/// # Safety
///
/// `T` is aligned to a word, and zero is a value of it.
#[inline(always)]
unsafe fn clear<T>(value: &mut T) {
    const { assert!(size_of::<T>().is_multiple_of(8)) };
    // SAFETY: the stores cover exactly `value`.
    unsafe {
        core::arch::asm!(
            ".rept {pairs}",
            "stm r0!, {{r1, r2}}",
            ".endr",
            pairs = const size_of::<T>() / 8,
            inout("r0") core::ptr::from_mut(value) => _,
            in("r1") 0,
            in("r2") 0,
            options(nostack, preserves_flags),
        );
    }
}

pub(crate) fn ntt(poly: &mut Poly) {
    kemtls_micro_ntt(poly, &FORWARD_IN_ORDER);
}

pub(crate) fn cyclic_inverse_ntt(poly: &mut Poly) {
    kemtls_micro_cyclic_inverse_ntt(poly, &INVERSE_IN_ORDER);
}

pub(crate) fn twist(poly: &mut Poly) {
    kemtls_micro_twist(poly, &TWIST);
}

pub(crate) fn add_noise(poly: &mut Poly, first: usize, bytes: &[u8], eta: usize) -> usize {
    let (add, pairs, bytes): (unsafe extern "C" fn(_, _, _), _, _) = if eta == 2 {
        (kemtls_micro_add_noise_2, bytes.len(), bytes)
    } else {
        let triples = bytes.as_chunks::<3>().0;
        (kemtls_micro_add_noise_3, 2 * triples.len(), triples.as_flattened())
    };
    if let Some(part @ [_, ..]) = poly.0.get_mut(first..first + pairs) {
        // SAFETY: there is a pair, each is aligned to a word, and `bytes` is exactly their noise.
        unsafe { add(part.as_mut_ptr(), bytes.as_ptr(), bytes.as_ptr_range().end) }
    }
    first + pairs
}

pub(crate) fn unpack(block: &[u8], bound: u32, out: &mut Unpacked, keep_first: bool) -> usize {
    let kept = usize::from(keep_first);
    if !(3..=BLOCK_LEN).contains(&block.len()) {
        return kept;
    }
    let (triples, out) = (block.as_chunks().0.as_ptr_range(), out.0.as_mut_ptr());
    // SAFETY: there is a triple, and `out` has room for two numbers from each, behind the first.
    unsafe {
        kemtls_micro_unpack(triples.start, triples.end, out.add(kept), bound)
            .offset_from_unsigned(out)
    }
}

pub(crate) fn add_products(sum: &mut Poly, a: &Unpacked, b: &Poly, pairs: Range<usize>) {
    let (len, end) = (pairs.len(), pairs.end);
    if (1..=a.0.len() / 2).contains(&len) && end <= 128 {
        // SAFETY: there is a pair, and all lie within the four arrays, which are aligned to words.
        unsafe {
            kemtls_micro_add_products(
                sum.0.as_mut_ptr().add(end),
                a.0.as_ptr().add(2 * len).cast(),
                b.0.as_ptr().add(end),
                GAMMAS.as_ptr().add(end),
                -4 * len as isize,
            );
        }
    }
}

pub(crate) fn encode_compressed(poly: &Poly, out: &mut [u8]) {
    if let Some(bits) = bits_in(out) {
        // SAFETY: 256 coefficients of that many bits are exactly `out`.
        unsafe { kemtls_micro_encode_compressed(poly, out.as_mut_ptr(), bits) }
    }
}

pub(crate) fn add_decompressed(poly: &mut Poly, bytes: &[u8]) {
    if let Some(bits) = bits_in(bytes) {
        // SAFETY: 256 coefficients of that many bits are exactly `bytes`.
        unsafe { kemtls_micro_add_decompressed(poly, bytes.as_ptr(), bits) }
    }
}

/// FIPS 202, algorithms 5 and 6, interleaved.
static ROUND_CONSTANTS: [[u32; 2]; 24] = {
    let (mut table, mut step, mut register) = ([[0; 2]; 24], 0, 1u8);
    while step < 7 * 24 {
        let bit = (1 << (step % 7)) - 1;
        table[step / 7][bit % 2] |= (register as u32 & 1) << (bit / 2);
        register = (register << 1) ^ ((register >> 7) * 0x71);
        step += 1;
    }
    table
};

/// One layer; then, for each block of each pass of two layers, its factor and its halves'.
static FORWARD_IN_ORDER: [Factor; 127] = {
    let (mut table, mut at, mut blocks) = ([FORWARD[1]; 127], 1, 2);
    while blocks < 64 {
        let mut k = blocks;
        while k < 2 * blocks {
            (table[at], table[at + 1], table[at + 2]) =
                (FORWARD[k], FORWARD[2 * k], FORWARD[2 * k + 1]);
            (at, k) = (at + 3, k + 1);
        }
        blocks *= 4;
    }
    table
};

/// For each position of each pass of two layers, its three factors; then one layer.
static INVERSE_IN_ORDER: [Factor; 127] = {
    let (mut table, mut at, mut len) = ([INVERSE[1]; 127], 0, 1);
    while len < 64 {
        let mut j = 0;
        while j < len {
            (table[at], table[at + 1], table[at + 2]) =
                (INVERSE[len + j], INVERSE[2 * len + j], INVERSE[3 * len + j]);
            (at, j) = (at + 3, j + 1);
        }
        len *= 4;
    }
    while at < 127 {
        table[at] = INVERSE[at + 1];
        at += 1;
    }
    table
};
