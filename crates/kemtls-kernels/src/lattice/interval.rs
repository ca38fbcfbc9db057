//! Intervals in place of vectors. Code that runs on them without a panic overflows for no input.

use super::{ring::Arithmetic, vector::Table};

/// The least and the greatest value that any element of a vector of `BITS`-bit integers can have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval<const BITS: u32>(pub(crate) i128, pub(crate) i128);

fn fit(bits: u32, low: i128, high: i128) {
    assert!(-1 << (bits - 1) <= low && high < 1 << (bits - 1), "{low}..={high} overflows");
}

impl<const BITS: u32> Interval<BITS> {
    const ANY: Self = Self(-1 << (BITS - 1), (1 << (BITS - 1)) - 1);

    fn checked(low: i128, high: i128) -> Self {
        fit(BITS, low, high);
        Self(low, high)
    }

    fn hull(values: impl IntoIterator<Item = i128>) -> Self {
        let empty = Self(i128::MAX, i128::MIN);
        values.into_iter().fold(empty, |Self(low, high), x| Self(low.min(x), high.max(x)))
    }

    fn product(self, other: Self) -> Self {
        Self::hull([self.0 * other.0, self.0 * other.1, self.1 * other.0, self.1 * other.1])
    }
}

impl<const BITS: u32> Arithmetic for Interval<BITS> {
    type Sum = Self;

    fn constant(self, table: &Table) -> Self {
        Self::hull(table.0.chunks(BITS as usize / 8).map(|bytes| match *bytes {
            [a, b] => i16::from_le_bytes([a, b]).into(),
            _ => i32::from_le_bytes(bytes.try_into().unwrap()).into(),
        }))
    }

    fn splat(self, value: i32) -> Self {
        Self::checked(value.into(), value.into())
    }

    fn add(self, other: Self) -> Self {
        Self::checked(self.0 + other.0, self.1 + other.1)
    }

    fn sub(self, other: Self) -> Self {
        Self::checked(self.0 - other.1, self.1 - other.0)
    }

    fn mul_low(self, _: Self) -> Self {
        Self::ANY
    }

    fn mul_high(self, other: Self) -> Self {
        Self::halves(self.product(other))[1]
    }

    fn add_if_negative(self, modulus: Self) -> Self {
        assert!(-modulus.0 <= self.0 && self.1 < modulus.0, "{self:?} is not nearly reduced");
        Self(0, modulus.1 - 1)
    }

    fn swap_pairs(self) -> Self {
        self
    }

    fn zip(self, other: Self) -> [Self; 2] {
        [Self::hull([self.0, self.1, other.0, other.1]); 2]
    }

    fn unzip(self, other: Self) -> [Self; 2] {
        self.zip(other)
    }

    fn empty_sum(self) -> Self {
        Self(0, 0)
    }

    fn mul_add(self, right: [Self; 2], sum: Self) -> Self {
        let (product, per_slot) = (self.product(right[0].zip(right[1])[0]), i128::from(32 / BITS));
        let sum = Self(sum.0 + per_slot * product.0, sum.1 + per_slot * product.1);
        fit(2 * BITS, sum.0, sum.1);
        sum
    }

    fn halves(sum: Self) -> [Self; 2] {
        [Self::ANY, Self::checked(sum.0 >> BITS, sum.1 >> BITS)]
    }
}
