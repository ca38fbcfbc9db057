//! Reading keys and signatures, and rounding with hints (FIPS 204, sections 7.1 and 7.4).

use super::{MAX_K, Poly, arithmetic::Q};
use crate::{
    Cpu,
    lattice::{
        packing::Packing,
        ring::Arithmetic,
        vector::{Table, Vector, table},
    },
};

/// The constants for reading values of one width, which with their offset in a byte fit 32 bits.
pub(super) struct Unpacking {
    bits: usize,
    /// For each byte of a value, where it is among the packed bytes.
    spread: Table,
    offsets: Table,
}

impl Unpacking {
    pub(super) const fn new(bits: usize) -> Self {
        Self {
            bits,
            spread: table!(8, |i| i / 4 * bits / 8 + i % 4),
            offsets: table!(32, |i| i * bits % 8),
        }
    }

    /// The length of a packed polynomial.
    pub(super) const fn len(&self) -> usize {
        32 * self.bits
    }

    /// The `index`th 16 values of `bytes`. Those past its end are zero.
    #[inline(always)]
    pub(super) fn unpack(&self, cpu: Cpu, bytes: &[u8], index: usize) -> Vector<32> {
        let packed = Vector::load(cpu, &bytes[2 * self.bits * index..]);
        let values = packed.constant(&self.spread).pick_bytes(packed);
        values.shift_right(values.constant(&self.offsets)).and(values.splat((1 << self.bits) - 1))
    }

    /// SimpleBitUnpack (algorithm 18).
    #[inline(always)]
    pub(super) fn decode(&self, cpu: Cpu, bytes: &[u8]) -> Poly {
        let mut f = [Vector::zero(cpu); 16];
        for (index, vector) in f.iter_mut().enumerate() {
            *vector = self.unpack(cpu, bytes, index);
        }
        f
    }
}

/// A bit for each coefficient of a polynomial, by vector.
pub(super) type Hints = [u16; 16];

/// HintBitUnpack (algorithm 21), of at most [`MAX_K`] ends. `None` for all but the one encoding.
pub(super) fn read_hints(positions: &[u8], ends: &[u8]) -> Option<[Hints; MAX_K]> {
    let (mut all, mut start) = ([[0; 16]; MAX_K], 0);
    for (hints, &end) in all.iter_mut().zip(ends) {
        // Line 4: the ends neither decrease nor pass ω.
        let positions = positions.get(start..end.into())?;
        // Line 9.
        if !positions.is_sorted_by(|a, b| a < b) {
            return None;
        }
        for &position in positions {
            hints[usize::from(position / 16)] |= 1 << (position % 16);
        }
        start = end.into();
    }
    // Line 17.
    positions.get(start..)?.iter().all(|&unused| unused == 0).then_some(all)
}

/// The constants for one value of γ2.
pub(super) struct Rounding {
    gamma_2: i32,
    /// How many values the high bits have: (q - 1) / 2γ2.
    count: i32,
    /// 2^48 / 2γ2, rounded up. It divides exactly every number below 2^24.
    reciprocal: i32,
    packing: Packing,
}

impl Rounding {
    pub(super) const fn new(count: i32) -> Self {
        let gamma_2 = (Q - 1) / (2 * count);
        let reciprocal = (1u64 << 47).div_ceil(gamma_2 as u64) as i32;
        Self { gamma_2, count, reciprocal, packing: Packing::new((count - 1).ilog2() as usize + 1) }
    }

    /// The length of an encoded polynomial of w1.
    pub(super) const fn len(&self) -> usize {
        self.packing.len()
    }

    /// UseHint (algorithm 40), for coefficients in 0..q. The tests try them all.
    #[inline(always)]
    pub(super) fn use_hint(&self, r: Vector<32>, hints: u16) -> Vector<32> {
        // Decompose (algorithm 36). Its special case has `high` equal to `count`, which the end
        // reduces, and it lowers a `low` that is not positive anyway.
        let scaled = r.add(r.splat(self.gamma_2 - 1)).mul_high(r.splat(self.reciprocal));
        let high = scaled.shift_right(r.splat(16));
        let is_low_positive = r.exceeds(high.mul_low(r.splat(2 * self.gamma_2)));
        let step = r.splat(-1).blend(is_low_positive, r.splat(1));
        let (moved, count) = (high.blend(hints.into(), high.add(step)), r.splat(self.count));
        moved.add_if_negative(count).sub(count).add_if_negative(count)
    }

    /// One polynomial of w1Encode (algorithm 28) of UseHint.
    #[inline(always)]
    pub(super) fn encode(&self, w: &Poly, hints: &Hints, bytes: &mut [u8]) {
        const LOW_HALVES: Table = table!(16, |i| 2 * i);
        for index in 0..8 {
            let first = self.use_hint(w[2 * index], hints[2 * index]).cast::<16>();
            let second = self.use_hint(w[2 * index + 1], hints[2 * index + 1]).cast();
            self.packing.pack(first.look_up(first.constant(&LOW_HALVES), second), bytes, index);
        }
    }
}
