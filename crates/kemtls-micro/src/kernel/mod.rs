//! The loops where the time goes. Both back ends have the same functions, which give the same
//! values, or in X25519's field congruent ones.

#[cfg(armv6m)]
mod armv6m;
pub(crate) mod curve;
#[cfg(not(armv6m))]
mod portable;
pub(crate) mod suite;
pub(crate) mod words;

#[cfg(armv6m)]
pub(crate) use armv6m::*;
#[cfg(not(armv6m))]
pub(crate) use portable::*;

/// The most bytes that are unpacked at once: a block of SHAKE128.
pub(crate) const BLOCK_LEN: usize = 168;

/// The numbers from a block, behind at most one left over from the block before.
#[repr(C, align(4))]
pub(crate) struct Unpacked(pub(crate) [u16; 1 + BLOCK_LEN / 3 * 2]);

impl Unpacked {
    pub(crate) const EMPTY: Self = Self([0; _]);
}

/// The bits of each coefficient in a compressed polynomial, if it has a length that is one's.
fn bits_in(compressed: &[u8]) -> Option<u32> {
    let (bits, rest) = (compressed.len() / 32, compressed.len() % 32);
    (rest == 0 && (1..12).contains(&bits)).then_some(bits as u32)
}
