//! The protocol once more, in the plainest way, sharing no code or table with the crate. Its prover
//! can cheat, and its verifier names every check that fails.

#![allow(clippy::needless_range_loop, reason = "it reads like the formulas")]

mod kems;
mod protocol;

use shake::{ExtendableOutput, Shake128, Shake256};

pub(super) use self::{
    kems::{KEMS, Kem},
    protocol::{Cheat, Check, Model},
};

pub(super) fn shake(level: usize, message: &[u8], len: usize) -> Vec<u8> {
    let mut output = vec![0; len];
    match level {
        128 => Shake128::digest_xof(message, &mut output),
        _ => Shake256::digest_xof(message, &mut output),
    }
    output
}

fn pack(k: usize, values: &[u32]) -> Vec<u8> {
    let mut bytes = vec![0; (k * values.len()).div_ceil(8)];
    for (i, value) in values.iter().enumerate() {
        for bit in 0..k {
            bytes[(i * k + bit) / 8] |= ((value >> bit & 1) as u8) << ((i * k + bit) % 8);
        }
    }
    bytes
}

fn unpack(k: usize, bytes: &[u8], count: usize) -> Vec<u32> {
    let bit = |at: usize| u32::from(bytes[at / 8] >> (at % 8) & 1);
    (0..count).map(|i| (0..k).map(|b| bit(i * k + b) << b).sum()).collect()
}

fn u16s(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.chunks(2).map(|pair| u32::from(pair[0]) + 256 * u32::from(pair[1]))
}

fn lp(message: &[u8]) -> Vec<u8> {
    [&(message.len() as u64).to_le_bytes(), message].concat()
}
