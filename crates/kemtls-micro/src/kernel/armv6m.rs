//! The bindings of the ARMv6-M assembly, and the tables that it reads.

#![allow(unsafe_code)]

use zeroize::Zeroize;

use crate::{
    field::{FORWARD, Factor, INVERSE},
    poly::Poly,
};

core::arch::global_asm!(include_str!("keccak.s"), include_str!("ntt.s"), options(raw));

// SAFETY: each follows the AAPCS, and reaches only its own frame and what these references cover.
unsafe extern "C" {
    safe fn kemtls_micro_keccak(state: &mut KeccakState, round_constants: &[[u32; 2]; 24]);
    safe fn kemtls_micro_ntt(poly: &mut Poly, twiddles: &[Factor; 127]);
    safe fn kemtls_micro_cyclic_inverse_ntt(poly: &mut Poly, twiddles: &[Factor; 127]);
}

/// Bit-interleaved: a lane's even and odd bits are a word each, so that a 64-bit rotation is two
/// of 32 bits.
#[repr(C)]
pub(crate) struct KeccakState {
    even: [u32; 25],
    odd: [u32; 25],
}

impl KeccakState {
    pub(crate) const ZERO: Self = Self { even: [0; 25], odd: [0; 25] };

    #[inline(never)]
    pub(crate) fn xor_lane(&mut self, index: usize, value: u64) {
        if let (Some(even), Some(odd)) = (self.even.get_mut(index), self.odd.get_mut(index)) {
            let halves = interleave(value);
            *even ^= halves[0];
            *odd ^= halves[1];
        }
    }

    #[inline(never)]
    pub(crate) fn read(&self, out: &mut [[u8; 8]]) {
        for (bytes, (even, odd)) in out.iter_mut().zip(self.even.iter().zip(&self.odd)) {
            *bytes = deinterleave([*even, *odd]).to_le_bytes();
        }
    }

    pub(crate) fn permute(&mut self) {
        kemtls_micro_keccak(self, &ROUND_CONSTANTS);
    }
}

impl Drop for KeccakState {
    #[inline(never)]
    fn drop(&mut self) {
        self.even.as_mut_slice().zeroize();
        self.odd.as_mut_slice().zeroize();
    }
}

pub(crate) fn ntt(poly: &mut Poly) {
    kemtls_micro_ntt(poly, &FORWARD_IN_ORDER);
}

pub(crate) fn cyclic_inverse_ntt(poly: &mut Poly) {
    kemtls_micro_cyclic_inverse_ntt(poly, &INVERSE_IN_ORDER);
}

/// A bit's position has six bits, of which the top one picks the word. Exchanging that one with
/// each of the others in turn rotates all six.
#[inline(always)]
const fn interleave(lane: u64) -> [u32; 2] {
    let words = [lane as u32, (lane >> 32) as u32];
    exchange::<1>(exchange::<2>(exchange::<4>(exchange::<8>(exchange::<16>(words)))))
}

#[inline(always)]
fn deinterleave(words: [u32; 2]) -> u64 {
    let [low, high] =
        exchange::<16>(exchange::<8>(exchange::<4>(exchange::<2>(exchange::<1>(words)))));
    u64::from(high) << 32 | u64::from(low)
}

/// Exchanges the first word's odd groups of `WIDTH` bits with the second's even ones.
#[inline(always)]
const fn exchange<const WIDTH: u32>([first, second]: [u32; 2]) -> [u32; 2] {
    let change = ((first >> WIDTH) ^ second) & (u32::MAX / ((1 << WIDTH) + 1));
    [first ^ (change << WIDTH), second ^ change]
}

/// FIPS 202, algorithms 5 and 6.
static ROUND_CONSTANTS: [[u32; 2]; 24] = {
    let (mut table, mut round, mut register) = ([[0; 2]; 24], 0, 1u8);
    while round < 24 {
        let (mut constant, mut j) = (0, 0);
        while j < 7 {
            constant |= (register as u64 & 1) << ((1 << j) - 1);
            register = (register << 1) ^ ((register >> 7) * 0x71);
            j += 1;
        }
        table[round] = interleave(constant);
        round += 1;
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
