//! The field against a slow one that only adds, on the limbs that random input never produces.

use super::super::{
    divide::Fractions,
    field::{Carried, Loose},
    lanes::{Lanes, Zmm, function},
};
use crate::cpu::for_test;

/// A number below p, as its high and its low half.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Slow(u128, u128);

const P: Slow = Slow(u128::MAX >> 1, u128::MAX - 18);
const LIMB: u64 = (1 << 51) - 1;

impl Slow {
    fn add(self, other: Self) -> Self {
        let (low, carry) = self.1.overflowing_add(other.1);
        let sum = Self(self.0 + other.0 + u128::from(carry), low);
        let (low, borrow) = sum.1.overflowing_sub(P.1);
        if sum < P { sum } else { Self(sum.0 - P.0 - u128::from(borrow), low) }
    }

    fn mul(self, other: Self) -> Self {
        let bits = |half: u128| (0..128).rev().map(move |bit| half >> bit & 1 == 1);
        bits(other.0).chain(bits(other.1)).fold(Self(0, 0), |sum, is_set| {
            sum.add(sum).add(if is_set { self } else { Self(0, 0) })
        })
    }

    fn of_limbs(limbs: [u64; 5]) -> Self {
        limbs.iter().rfold(Self(0, 0), |sum, &limb| {
            (0..51).fold(sum, |sum, _| sum.add(sum)).add(Self(0, limb.into()))
        })
    }
}

/// Eight elements, and what they stand for.
fn elements(v: Zmm, lanes: [[u64; 5]; 8]) -> (Loose<Zmm>, [Slow; 8]) {
    let limbs = [0, 1, 2, 3, 4].map(|i| v.constant(lanes.map(|limbs| limbs[i])));
    (Loose(limbs), lanes.map(Slow::of_limbs))
}

/// Eight elements whose limbs are mostly at an edge, and at most `most`.
fn extremes(v: Zmm, random: &mut fastrand::Rng, most: u64) -> (Loose<Zmm>, [Slow; 8]) {
    let mut limb = || {
        let edges = [0, 1, LIMB - 19, LIMB - 18, LIMB, LIMB, LIMB + 1, most, random.u64(..=most)];
        random.choice(edges).unwrap()
    };
    elements(v, [(); 8].map(|()| [(); 5].map(|()| limb())))
}

fn values(elements: Loose<Zmm>) -> [Slow; 8] {
    let (remainders, half) =
        (function!(elements.0[0], elements.output()), |a, b| u128::from(a) | u128::from(b) << 64);
    core::array::from_fn(|lane| {
        let [a, b, c, d] = remainders.words(lane);
        Slow(half(c, d), half(a, b))
    })
}

#[test]
fn every_kernel_computes_rightly_with_extreme_limbs() {
    let Some(v) = for_test().map(Zmm::new) else { return };
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let [(a, slow_a), (b, slow_b)] = [(); 2].map(|()| extremes(v, random, (1 << 52) - 1));
        let products = core::array::from_fn(|i| slow_a[i].mul(slow_b[i]));
        assert_eq!(values(function!(v, Carried(a.0).mul(Carried(b.0)))), products);

        let (any, slow_any) = extremes(v, random, u64::MAX);
        assert_eq!(values(any), slow_any);
        let multiples = core::array::from_fn(|i| slow_a[i].add(slow_any[i].mul(Slow(0, 121_665))));
        assert_eq!(values(function!(v, a.add_multiple(any, v.splat(121_665))).loose()), multiples);

        let (large, slow_large) = extremes(v, random, 512 * (LIMB - 18));
        let differences = values(a.sub(large));
        assert_eq!(core::array::from_fn(|i| differences[i].add(slow_large[i])), slow_a);
    }
}

#[test]
fn every_kernel_reduces_the_numbers_around_each_multiple_of_the_prime() {
    let Some(v) = for_test().map(Zmm::new) else { return };
    for multiple in [1, 2, 3, 512] {
        for offset in 0..64 {
            let mut limbs = [multiple * LIMB; 5];
            limbs[0] = multiple * (LIMB - 18) + offset - 24;
            let (number, slow) = elements(v, [limbs; 8]);
            assert_eq!(values(number), slow);
            assert_eq!(
                function!(v, number.is_zero()).output(),
                [if offset == 24 { u64::MAX } else { 0 }; 8]
            );
        }
    }
}

#[test]
fn every_kernel_inverts_powers_of_two_and_their_neighbours_and_opposites() {
    let Some(v) = for_test().map(Zmm::new) else { return };
    let one = Carried::small(v, 1).loose();
    let mut power = one.add(one);
    for _ in 1..255 {
        for x in [power, power.add(one), power.sub(one)].map(|x| x.carry().loose()) {
            for x in [x, x.negate()] {
                let inverse = Fractions(one, x).divide(1);
                assert_eq!(values(function!(v, inverse.carry().mul(x.carry())))[0], Slow(0, 1));
            }
        }
        power = power.add(power).carry().loose();
    }
}

#[test]
fn every_kernel_keeps_a_zero_denominator_to_its_own_lane() {
    let Some(v) = for_test().map(Zmm::new) else { return };
    let random = &mut fastrand::Rng::with_seed(2);
    let zeros = [0, 1, 2].map(|n| [LIMB - 18, LIMB, LIMB, LIMB, LIMB].map(|x| n * x));
    for zero_lanes in 0..=u8::MAX {
        let [(numerators, expected), (denominators, _)] =
            [(); 2].map(|()| extremes(v, random, u64::MAX));
        let zeros = elements(v, core::array::from_fn(|lane| zeros[lane % 3])).0;
        let denominators = denominators.blend(zero_lanes, zeros);
        let quotients = values(Fractions(numerators, denominators).divide(8));
        for (lane, denominator) in values(denominators).into_iter().enumerate() {
            match denominator {
                Slow(0, 0) => assert_eq!(quotients[lane], Slow(0, 0)),
                _ => assert_eq!(quotients[lane].mul(denominator), expected[lane]),
            }
        }
    }
}
