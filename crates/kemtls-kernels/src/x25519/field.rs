//! Eight elements of GF(p) at once, for p = 2^255 - 19.
//!
//! An element is five limbs in radix 2^51, and a vector holds the same limb of all eight. Products
//! and sums are left uncarried, and are carried once, just before the next product. The tests in
//! `tests/bounds.rs` show that this overflows nowhere.
//!
//! A debug build inlines none of the larger functions, since without the optimiser that would take
//! megabytes of stack.

use super::lanes::Lanes;

/// The limbs of p.
const P: [u64; 5] = [(1 << 51) - 19, LIMB, LIMB, LIMB, LIMB];
const LIMB: u64 = (1 << 51) - 1;

/// Elements whose limbs are below 2^52, as IFMA needs its factors.
#[derive(Clone, Copy)]
pub(super) struct Carried<V>(pub(super) [V; 5]);

/// Elements with limbs of up to 64 bits. A product's are below those of 512p.
#[derive(Clone, Copy)]
pub(super) struct Loose<V>(pub(super) [V; 5]);

/// Five limbs, each from an expression in its index. A closure would lack the CPU's features.
macro_rules! limbs {
    ($any:expr, |$i:ident| $limb:expr) => {{
        let mut limbs = [$any; 5];
        let mut $i = 0;
        while $i < 5 {
            limbs[$i] = $limb;
            $i += 1;
        }
        limbs
    }};
}

/// What is done alike to carried and to loose elements: moving them between lanes.
macro_rules! moves {
    ($($form:ident),*) => {$(
        impl<V: Lanes> $form<V> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(super) fn permute(self, sources: V) -> Self {
                Self(limbs!(sources, |i| self.0[i].permute(sources)))
            }

            #[inline(always)]
            pub(super) fn shuffle(self, sources: [u64; 8]) -> Self {
                self.permute(self.0[0].constant(sources))
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(super) fn blend(self, lanes: u8, other: Self) -> Self {
                Self(limbs!(self.0[0], |i| self.0[i].blend(lanes, other.0[i])))
            }
        }
    )*};
}
moves!(Carried, Loose);

/// The lanes that exchange places with their partners at `distance`, which is 1, 2 or 4.
#[inline(always)]
pub(super) const fn partners(distance: u64) -> [u64; 8] {
    let d = distance;
    [d, 1 ^ d, 2 ^ d, 3 ^ d, 4 ^ d, 5 ^ d, 6 ^ d, 7 ^ d]
}

impl<V: Lanes> Carried<V> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn constant(v: V, limbs: [u64; 5]) -> Self {
        Self(limbs!(v, |i| v.splat(limbs[i])))
    }

    #[inline(always)]
    pub(super) fn small(v: V, value: u64) -> Self {
        Self::constant(v, [value, 0, 0, 0, 0])
    }

    /// RFC 7748, section 5, `decodeUCoordinate`, into every lane: the top bit is ignored, and a
    /// value of p or more stands for its remainder.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn decode(v: V, bytes: &[u8; 32]) -> Self {
        let [a, b, c, d] = words(bytes);
        let limbs = [a, a >> 51 | b << 13, b >> 38 | c << 26, c >> 25 | d << 39, d >> 12];
        Self(limbs!(v, |i| v.input([limbs[i] & LIMB; 8], 51)))
    }

    #[inline(always)]
    pub(super) fn loose(self) -> Loose<V> {
        Loose(self.0)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn select(self, mask: V, other: Self) -> Self {
        Self(limbs!(mask, |i| self.0[i].select(mask, other.0[i])))
    }

    /// 2p - `self`, which needs no carry.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn negate(self) -> Self {
        Self(limbs!(self.0[0], |i| self.0[i].splat(2 * P[i]).sub(self.0[i])))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn mul(self, other: Self) -> Loose<V> {
        let zero = self.0[0].splat(0);
        let (mut low, mut high) = ([zero; 10], [zero; 10]);
        // The upper columns have further to go, so they come first.
        for i in (0..5).rev() {
            for j in (0..5).rev() {
                low[i + j] = low[i + j].add_low_product(self.0[i], other.0[j]);
                high[i + j + 1] = high[i + j + 1].add_high_product(self.0[i], other.0[j]);
            }
        }
        // IFMA splits at bit 52 and the limbs at 51, so a high half counts twice. And 2^255 = 19.
        Loose(limbs!(zero, |i| {
            let upper = low[i + 5].add(high[i + 5].add(high[i + 5]));
            low[i].add(high[i].add(high[i])).add(upper.mul(zero.splat(19)))
        }))
    }
}

impl<V: Lanes> Loose<V> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn add(self, other: Self) -> Self {
        Self(limbs!(self.0[0], |i| self.0[i].add(other.0[i])))
    }

    /// 512p - `self`, for a product or anything smaller.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn negate(self) -> Self {
        Self(limbs!(self.0[0], |i| self.0[i].splat(512 * P[i]).sub(self.0[i])))
    }

    #[inline(always)]
    pub(super) fn sub(self, other: Self) -> Self {
        self.add(other.negate())
    }

    /// Carries all limbs at the same time, which leaves each a little over 51 bits.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn carry(self) -> Carried<V> {
        self.take_carries(limbs!(self.0[0], |i| self.0[i].shift_right::<51>()))
    }

    /// `self + other * factors`, carried, for factors below 2^17.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn add_multiple(self, other: Self, factors: V) -> Carried<V> {
        let (zero, doubled) = (factors.splat(0), factors.add(factors));
        let sum = limbs!(zero, |i| self.0[i].add_low_product(other.0[i].as_factor(), factors));
        // The rest of each product has the weight 2^52, so it joins the carry twice.
        Self(sum).take_carries(limbs!(zero, |i| {
            let high = zero.add_high_product(other.0[i].as_factor(), factors);
            let top = high.add_product(other.0[i].shift_right::<52>(), doubled);
            sum[i].shift_right::<51>().add(high).add(top)
        }))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_carries(self, carries: [V; 5]) -> Carried<V> {
        Carried(limbs!(carries[0], |i| match i {
            0 => self.0[0].low_bits(51).add_product(carries[4], carries[4].splat(19)),
            _ => self.0[i].low_bits(51).add(carries[i - 1]),
        }))
    }

    /// The remainders, below p and with limbs below 2^51.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn reduce(self) -> Carried<V> {
        // A carried value is below 2p, and is at least p just if adding 19 takes it to 2^255.
        let mut limbs = self.carry().0;
        let nineteen = limbs[0].splat(19);
        let mut quotient = nineteen;
        for limb in limbs {
            quotient = limb.add(quotient).shift_right::<51>();
        }
        let mut carry = quotient.mul(nineteen);
        for limb in &mut limbs {
            let sum = limb.add(carry);
            (*limb, carry) = (sum.low_bits(51), sum.shift_right::<51>());
        }
        Carried(limbs)
    }

    /// All ones in the lanes that hold a multiple of p.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn is_zero(self) -> V {
        let [a, b, c, d, e] = self.reduce().0;
        a.add(b).add(c).add(d).add(e).equals(0)
    }

    /// The remainders as numbers in memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn output(self) -> Remainders {
        let [a, b, c, d, e] = self.reduce().0;
        Remainders([a.output(), b.output(), c.output(), d.output(), e.output()])
    }
}

/// The five limbs of eight elements that are below p.
pub(super) struct Remainders([[u64; 8]; 5]);

impl Remainders {
    #[inline(always)]
    pub(super) fn words(&self, lane: usize) -> [u64; 4] {
        let [a, b, c, d, e] = self.0.each_ref().map(|limb| limb[lane]);
        [a | b << 51, b >> 13 | c << 38, c >> 26 | d << 25, d >> 39 | e << 12]
    }

    /// RFC 7748, section 5, `encodeUCoordinate`.
    #[inline(always)]
    pub(super) fn encode(&self, lane: usize, bytes: &mut [u8; 32]) {
        for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().zip(self.words(lane)) {
            *chunk = word.to_le_bytes();
        }
    }
}

/// A little-endian number as words.
#[inline(always)]
pub(super) fn words(bytes: &[u8; 32]) -> [u64; 4] {
    core::array::from_fn(|i| u64::from_le_bytes(bytes.as_chunks().0[i]))
}
