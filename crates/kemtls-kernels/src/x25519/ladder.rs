//! The Montgomery ladder of RFC 7748, section 5, whose names these are.
//!
//! Four lanes hold (x2, z2, x3, z3), so that a step is two vector products, and a third for the
//! factor x1 in z3. A single ladder avoids the third: its upper four lanes hold x1 times the lower
//! four. Both halves are multiplied by the same factors, which keeps that relation, and z3 takes
//! one of its two factors DA - CB from the upper half.

use super::{
    Scalar,
    divide::Fractions,
    field::{Carried, Loose, partners},
    lanes::{Lanes, function},
};
use crate::sha256::{Hashing, Rounds, Schedule};

const A24: u64 = 121_665;
const ODD_LANES: u8 = 0b1010_1010;

/// The u-coordinate of `scalar` times `point`, in every lane.
pub(super) fn multiply<V: Lanes>(
    v: V,
    scalar: &Scalar,
    point: &[u8; 32],
    hashing: Option<Hashing<'_>>,
) -> Fractions<V> {
    let Some(hashing) = hashing else { return function!(v, steps(v, scalar, point, None)) };
    function!(v, {
        let schedule = &mut Schedule::new();
        let mut rounds = Rounds::new(hashing, schedule);
        let product = steps(v, scalar, point, Some(&mut rounds));
        rounds.finish();
        product
    })
}

#[inline(always)]
fn steps<V: Lanes>(
    v: V,
    scalar: &Scalar,
    point: &[u8; 32],
    mut rounds: Option<&mut Rounds<'_>>,
) -> Fractions<V> {
    let x1 = Carried::decode(v, point);
    let mut state = start(x1).mul(Carried::small(v, 1).blend(0xf0, x1));
    for t in (0..255).rev() {
        if let Some(rounds) = &mut rounds {
            rounds.step();
        }
        let swaps = v.input([scalar.swaps_at(t); 8], 1).equals(1);
        let (left, right) = half_step(state, swaps, [0, 1, 1, 0, 0, 1, 1, 0]);
        state = left.mul(right.shuffle([0, 1, 2, 7, 0, 1, 2, 7]));
    }
    // The scalar is even, so no swap is left to do.
    Fractions(state.shuffle([0; 8]), state.shuffle([1; 8]))
}

/// Two multiplications at once. The first product is in lane 0, and the second in all others.
pub(super) fn multiply_two<V: Lanes>(
    v: V,
    scalars: [&Scalar; 2],
    points: [&[u8; 32]; 2],
) -> Fractions<V> {
    function!(v, {
        let x1 = Carried::decode(v, points[0]).blend(0xf0, Carried::decode(v, points[1]));
        let third_factors = Carried::small(v, 1).blend(0x88, x1);
        let mut state = start(x1).loose();
        for t in (0..255).rev() {
            let (a, b) = (scalars[0].swaps_at(t), scalars[1].swaps_at(t));
            let swaps = v.input([a, a, a, a, b, b, b, b], 1).equals(1);
            let (left, right) = half_step(state, swaps, [0, 1, 1, 0, 4, 5, 5, 4]);
            // The right factors are ready first, so x1 joins them.
            state = left.mul(right.mul(third_factors).carry());
        }
        Fractions(state.shuffle([0, 4, 4, 4, 4, 4, 4, 4]), state.shuffle([1, 5, 5, 5, 5, 5, 5, 5]))
    })
}

/// (1, 0, x1, 1) in each half.
#[inline(always)]
fn start<V: Lanes>(x1: Carried<V>) -> Carried<V> {
    let v = x1.0[0];
    Carried::small(v, 1).blend(0x22, Carried::small(v, 0)).blend(0x44, x1)
}

/// A step up to its second product, whose factors in each half are
/// (AA, AA + a24 E, DA + CB, CB - DA) and (BB, E, DA + CB, CB - DA).
///
/// `factors` names the lanes that hold (A, B, B, A) before the conditional swap.
#[cfg_attr(not(debug_assertions), inline(always))]
fn half_step<V: Lanes>(state: Loose<V>, swaps: V, factors: [u64; 8]) -> (Carried<V>, Carried<V>) {
    let v = swaps;
    let factors = v.constant(factors).select(swaps, v.constant(factors.map(|lane| lane ^ 2)));
    let abcd = sums_and_differences(state).carry();
    let order = v.constant(partners(0)).select(swaps, v.constant(partners(2)));
    // (AA, BB, CB, DA)
    let products = abcd.permute(order).mul(abcd.permute(factors));

    let right = sums_and_differences(products).blend(0x11, products.shuffle(partners(1)));
    let aa = products.shuffle([0, 0, 2, 2, 4, 4, 6, 6]).blend(0xcc, Carried::small(v, 0).loose());
    (aa.add_multiple(right, v.constant([0, A24, 1, 1, 0, A24, 1, 1])), right.carry())
}

/// Takes each pair of lanes (x, y) to (x + y, x - y).
#[inline(always)]
fn sums_and_differences<V: Lanes>(pairs: Loose<V>) -> Loose<V> {
    pairs.shuffle(partners(1)).add(pairs.blend(ODD_LANES, pairs.negate()))
}
