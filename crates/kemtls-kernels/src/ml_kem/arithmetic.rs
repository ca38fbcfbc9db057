//! K-PKE's sums and products (FIPS 203, section 5), for vectors and for the tests' intervals.

use crate::lattice::ring::{Arithmetic, Factor, Modulus, Multiplicand, Ring};

pub(super) const Q: i32 = 3329;
const MODULUS: Modulus = Modulus { bits: 16, q: Q, root: 17 };

static RING: Ring<8> = Ring::new(MODULUS);
static R: Factor = MODULUS.factor([MODULUS.r(); 32]);

/// 1 and γ for each pair of coefficients (algorithm 11).
static GAMMAS: [Factor; 8] = {
    let (mut gammas, mut values, mut pair) = ([MODULUS.factor([1; 32]); 8], [1; 32], 0);
    while pair < 128 {
        let zeta = MODULUS.zeta(pair, 128);
        values[pair % 16 * 2 + 1] = zeta * zeta * MODULUS.root % Q as i64;
        if pair % 16 == 15 {
            gammas[pair / 16] = MODULUS.factor(values);
        }
        pair += 1;
    }
    gammas
};

#[inline(always)]
pub(super) fn ntt<V: Arithmetic>(mut f: [V; 8]) -> [V; 8] {
    RING.ntt(&mut f);
    f
}

#[inline(always)]
pub(super) fn canonical<V: Arithmetic>(a: V) -> V {
    RING.canonical(a)
}

/// Algorithm 12 is the inner product of (a0, a1) with (b0, γ b1), and that with (b1, b0).
#[inline(always)]
pub(super) fn prepare<V: Arithmetic>(transformed: &[V; 8], out: &mut Multiplicand<V, 8>) {
    for ((out, b), gamma) in out.iter_mut().zip(transformed).zip(&GAMMAS) {
        *out = [RING.times(*b, gamma), b.swap_pairs()];
    }
}

/// An entry of Â ∘ ŝ + NTT(e) (algorithm 13, line 18), from a column of the transposed matrix.
#[inline(always)]
pub(super) fn public_entry<V: Arithmetic>(
    column: &[[V; 8]],
    s: &[Multiplicand<V, 8>],
    e: [V; 8],
) -> [V; 8] {
    let mut t = ntt(e);
    for (t, product) in t.iter_mut().zip(&RING.dot(column, s.len(), s)) {
        *t = canonical(t.add(RING.times(*product, &R)));
    }
    t
}

/// NTT^-1(`left` ∘ `right`) + `addend`, in 0..q: an entry of u, or v (algorithm 14, lines 19
/// and 21), or minus w (algorithm 15, line 6).
#[inline(always)]
pub(super) fn product_plus<V: Arithmetic>(
    left: &[[V; 8]],
    right: &[Multiplicand<V, 8>],
    addend: &[V; 8],
) -> [V; 8] {
    let mut sum = RING.dot(left, 1, right);
    RING.inverse_ntt(&mut sum);
    for (sum, addend) in sum.iter_mut().zip(addend) {
        *sum = canonical(sum.add(*addend));
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lattice::interval::Interval;

    /// Wider than any real input: noise, decompressed values and their sums are below q in size.
    const INPUT: [Interval<16>; 8] = [Interval(-3329, 3329); 8];
    /// Keys need not even be reduced.
    const KEY: [Interval<16>; 8] = [Interval(0, 4095); 8];

    fn run(k: usize, input: [Interval<16>; 8]) {
        let (reduced, mut right) = ([Interval(0, 3328); 8], [[Interval(0, 0); 2]; 8]);
        prepare(&ntt(input), &mut right);
        let (matrix, right) = (std::vec![KEY; k * k], std::vec![right; k]);
        assert_eq!(ntt(input).map(canonical), reduced);
        assert_eq!(public_entry(&matrix, &right, input), reduced);
        assert_eq!(product_plus(&matrix, &right, &input), reduced);
    }

    #[test]
    fn no_input_overflows_a_coefficient_or_a_sum() {
        (2..=4).for_each(|k| run(k, INPUT));
    }

    #[test]
    #[should_panic = "overflows"]
    fn the_intervals_notice_an_input_that_is_too_large() {
        run(4, [Interval(-20_000, 20_000); 8]);
    }
}
