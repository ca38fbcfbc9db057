//! Runs the real arithmetic over intervals, which shows that no limb overflows for any input.
//!
//! One interval stands for every value that any lane of a vector can have. Data enters as the
//! whole of its range, and a choice between lanes or vectors gives an interval that holds both, so
//! one run covers every scalar and every point. These tests need no AVX-512.

use super::super::{
    Scalar,
    comb::Comb,
    divide::Fractions,
    edwards::Point,
    field::{Carried, Loose},
    ladder,
    lanes::Lanes,
};

const FACTOR: u64 = (1 << 52) - 1;

#[derive(Clone, Copy, Debug)]
struct Interval {
    least: u64,
    most: u64,
}

const ANY: Interval = Interval::new(0, u64::MAX);

impl Interval {
    const fn new(least: u64, most: u64) -> Self {
        Self { least, most }
    }

    fn hull(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.most.max(other.most))
    }

    /// The bounds of the high 52 bits of a product.
    fn high_product(self, other: Self) -> Self {
        assert!(self.most.max(other.most) <= FACTOR, "a factor has more than 52 bits");
        let high = |a: u64, b: u64| ((u128::from(a) * u128::from(b)) >> 52) as u64;
        Self::new(high(self.least, other.least), high(self.most, other.most))
    }
}

// Inlined into the arithmetic, these checks would take minutes to compile.
impl Lanes for Interval {
    #[inline(never)]
    fn call<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(never)]
    fn constant(self, lanes: [u64; 8]) -> Self {
        lanes.map(|x| Self::new(x, x)).into_iter().reduce(Self::hull).unwrap()
    }

    #[inline(never)]
    fn input(self, lanes: [u64; 8], bits: u32) -> Self {
        assert!(lanes.iter().all(|lane| lane >> bits == 0));
        ANY.low_bits(bits)
    }

    /// Only whole limbs and masks leave the vectors. Any value serves for them, since what is
    /// computed from it comes back through `input`.
    #[inline(never)]
    fn output(self) -> [u64; 8] {
        assert!(self.most < 1 << 51 || self.most == ANY.most);
        [self.most / 3; 8]
    }

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        let most = self.most.checked_add(other.most).expect("a lane overflows");
        Self::new(self.least + other.least, most)
    }

    #[inline(never)]
    fn sub(self, other: Self) -> Self {
        assert!(self.least >= other.most, "a lane goes below zero");
        Self::new(self.least - other.most, self.most - other.least)
    }

    #[inline(never)]
    fn mul(self, other: Self) -> Self {
        let most = self.most.checked_mul(other.most).expect("a lane overflows");
        Self::new(self.least * other.least, most)
    }

    #[inline(never)]
    fn low_bits(self, count: u32) -> Self {
        Self::new(0, self.most.min((1 << count) - 1))
    }

    #[inline(never)]
    fn shift_right<const COUNT: u32>(self) -> Self {
        Self::new(self.least >> COUNT, self.most >> COUNT)
    }

    #[inline(never)]
    fn add_low_product(self, a: Self, b: Self) -> Self {
        self.add(if a.high_product(b).most == 0 { a.mul(b) } else { Self::new(0, FACTOR) })
    }

    #[inline(never)]
    fn add_high_product(self, a: Self, b: Self) -> Self {
        self.add(a.high_product(b))
    }

    #[inline(never)]
    fn add_product(self, a: Self, b: Self) -> Self {
        assert!(a.high_product(b).most == 0, "a product loses its high bits");
        self.add(a.mul(b))
    }

    #[inline(never)]
    fn as_factor(self) -> Self {
        self.low_bits(52)
    }

    #[inline(never)]
    fn permute(self, sources: Self) -> Self {
        assert!(sources.most < 8);
        self
    }

    #[inline(never)]
    fn blend(self, _: u8, other: Self) -> Self {
        self.hull(other)
    }

    #[inline(never)]
    fn equals(self, _: u64) -> Self {
        ANY
    }

    #[inline(never)]
    fn select(self, _: Self, other: Self) -> Self {
        self.hull(other)
    }
}

#[test]
fn no_limb_overflows_in_any_operation_for_any_input() {
    let (scalar, point) = (&Scalar::decode(&[0; 32]), &[0; 32]);
    let comb = Comb::new(ANY, Point::from_u(ANY, point).0).multiply(ANY, scalar);
    let one = ladder::multiply(ANY, scalar, point, None);
    let two = ladder::multiply_two(ANY, [scalar; 2], [point; 2]);
    for lanes in [1, 2, 4, 8] {
        Fractions::blend(comb, 0, one.blend(0, two)).divide(lanes).output();
    }
}

#[test]
fn any_limbs_carry_to_less_than_twice_the_prime() {
    // `reduce` subtracts p at most once.
    assert!(Loose([ANY; 5]).carry().0.iter().all(|limb| limb.most < (1 << 51) + (1 << 18)));
}

fn product() -> Loose<Interval> {
    let element = Carried::decode(ANY, &[0; 32]);
    element.mul(element)
}

#[test]
#[should_panic = "a factor has more than 52 bits"]
fn the_intervals_catch_a_missing_carry() {
    Carried(product().0).mul(product().carry());
}

#[test]
#[should_panic = "a lane goes below zero"]
fn the_intervals_catch_a_bias_that_is_too_small() {
    product().sub(product().sub(product()));
}

#[test]
#[should_panic = "a lane overflows"]
fn the_intervals_catch_too_long_a_sum() {
    (0..64).fold(product(), |sum, _| sum.add(product()));
}
