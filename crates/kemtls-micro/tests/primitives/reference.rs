//! Modular arithmetic a bit at a time, too plain to share a fault with the kernels.

/// The high half, then the low one, so that numbers compare as they should.
pub(crate) type Number = (u128, u128);

pub(crate) fn number(bytes: &[u8]) -> Number {
    let half = |bytes: &[u8]| bytes.iter().rfold(0, |all, byte| all << 8 | u128::from(*byte));
    let (low, high) = bytes.split_at(bytes.len().min(16));
    (half(high), half(low))
}

pub(crate) fn bytes((high, low): Number) -> Vec<u8> {
    [low.to_le_bytes(), high.to_le_bytes()].concat()
}

/// Modulo 2²⁵⁶.
pub(crate) fn wrapping_sum(a: Number, b: Number) -> Number {
    let (low, carry) = a.1.overflowing_add(b.1);
    (a.0.wrapping_add(b.0).wrapping_add(carry.into()), low)
}

/// A modulus below 2²⁵⁵.
pub(crate) struct Modulus(pub(crate) Number);

impl Modulus {
    /// Of two numbers below the modulus.
    pub(crate) fn sum(&self, a: Number, b: Number) -> Number {
        let sum = wrapping_sum(a, b);
        if sum < self.0 {
            sum
        } else {
            wrapping_sum(sum, wrapping_sum((!self.0.0, !self.0.1), (0, 1)))
        }
    }

    /// Of any number and one below the modulus.
    pub(crate) fn product(&self, a: Number, b: Number) -> Number {
        let bits = [a.0, a.1].map(|half| (0..128).rev().map(move |bit| half >> bit & 1 == 1));
        bits.into_iter().flatten().fold((0, 0), |total, bit| {
            self.sum(self.sum(total, total), if bit { b } else { (0, 0) })
        })
    }

    pub(crate) fn reduce(&self, a: Number) -> Number {
        self.product(a, (0, 1))
    }
}
