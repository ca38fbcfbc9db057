//! Thirty-two values of up to 12 bits, to and from bytes, least significant bit first: ByteEncode
//! and ByteDecode (FIPS 203, algorithms 5 and 6), and SimpleBitPack (FIPS 204, algorithm 16).
//!
//! Both directions go by way of 64-bit parts that hold four values each.

use super::{
    ring::Arithmetic,
    vector::{Table, Vector, table},
};
use crate::Cpu;

/// The constants for one width.
pub(crate) struct Packing {
    pub(crate) bits: usize,
    /// For each byte of a part, where it is among the packed bytes.
    spread: Table,
    /// For each byte of a value, the bit of its part at which it starts.
    offsets: Table,
    /// At an odd width, every other part starts in the middle of a byte.
    nibbles: Table,
    /// For each packed byte, where it is in an even part, and where in an odd one.
    gather: [Table; 2],
}

impl Packing {
    pub(crate) const fn new(bits: usize) -> Self {
        const fn source(byte: usize, bits: usize, parity: usize) -> usize {
            let part = byte / bits * 2 + parity;
            let (start, end) = (part * bits / 2, ((part + 1) * bits).div_ceil(2));
            // The last byte of a part is always zero.
            if part < 8 && start <= byte && byte < end { 8 * part + byte - start } else { 7 }
        }
        Self {
            bits,
            spread: table!(8, |i| i / 8 * bits / 2 + i % 8),
            offsets: table!(8, |i| i / 8 * bits % 2 * 4 + i % 8 / 2 * bits + i % 2 * 8),
            nibbles: table!(64, |i| i * bits % 2 * 4),
            gather: [table!(8, |i| source(i, bits, 0)), table!(8, |i| source(i, bits, 1))],
        }
    }

    /// The length of a packed polynomial.
    pub(crate) const fn len(&self) -> usize {
        32 * self.bits
    }

    /// The `index`th 32 values of `bytes`. Those past its end are zero.
    #[inline(always)]
    pub(crate) fn unpack(&self, cpu: Cpu, bytes: &[u8], index: usize) -> Vector<16> {
        let packed = Vector::load(cpu, &bytes[4 * self.bits * index..]);
        let parts = packed.constant(&self.spread).pick_bytes(packed);
        parts.constant(&self.offsets).pick_bits(parts).and(parts.splat((1 << self.bits) - 1))
    }

    /// Writes the `index`th 32 values of `bytes`. They must fit the width.
    #[inline(always)]
    pub(crate) fn pack(&self, values: Vector<16>, bytes: &mut [u8], index: usize) {
        let any = values.cast::<32>();
        let twos = values.mul_wide(any.splat(1 << (16 + self.bits) | 1).cast()).cast::<32>();
        let zero = any.splat(0);
        let gap = zero.blend(0x5555, any.splat(32 - 2 * self.bits as i32));
        let fours = twos.blend(0xaaaa, zero).or(twos.blend(0x5555, zero).shift_parts_right(gap));
        let parts = fours.shift_parts_left(any.constant(&self.nibbles));
        let even = any.constant(&self.gather[0]).pick_bytes(parts);
        let odd = any.constant(&self.gather[1]).pick_bytes(parts);
        even.or(odd).store(&mut bytes[4 * self.bits * index..][..4 * self.bits]);
    }
}
