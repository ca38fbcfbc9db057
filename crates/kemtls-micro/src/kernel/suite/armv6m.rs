//! The bindings of sha256.s and poly1305.s.

#![allow(unsafe_code)]

use super::{Accumulator, ROUND_CONSTANTS};

// SAFETY: each follows the AAPCS, and reaches only its own frame and what its references cover.
unsafe extern "C" {
    safe fn kemtls_micro_sha256(hash: &mut [u32; 8], block: &[u8; 64], constants: &[u32; 64]);
    safe fn kemtls_micro_poly1305(accumulator: &mut Accumulator, block: &[u8; 16]);
}

pub(crate) fn compress(hash: &mut [u32; 8], block: &[u8; 64]) {
    kemtls_micro_sha256(hash, block, &ROUND_CONSTANTS);
}

pub(crate) fn absorb(accumulator: &mut Accumulator, block: &[u8; 16]) {
    kemtls_micro_poly1305(accumulator, block);
}
