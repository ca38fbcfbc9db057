//! The sums and products of verification (FIPS 204, algorithm 8, line 9), for vectors and for the
//! tests' intervals.

use crate::lattice::ring::{Arithmetic, Modulus, Multiplicand, Ring};

pub(super) const Q: i32 = 8_380_417;

static RING: Ring<16> = Ring::new(Modulus { bits: 32, q: Q, root: 1753 });

#[inline(always)]
pub(super) fn ntt<V: Arithmetic>(f: &mut [V; 16]) {
    RING.ntt(f);
}

/// Transforms `f`, as the right side of products.
#[inline(always)]
pub(super) fn prepare<V: Arithmetic>(f: &mut [V; 16], out: &mut Multiplicand<V, 16>) {
    ntt(f);
    for (out, b) in out.iter_mut().zip(f) {
        *out = [*b, b.swap_pairs()];
    }
}

/// An entry of w′, in 0..q. `left` is a row of Â and then NTT(t1 · 2^d); `right` is NTT(z) and then
/// NTT(-c).
#[inline(always)]
pub(super) fn approximate_w<V: Arithmetic>(
    left: &[[V; 16]],
    right: &[Multiplicand<V, 16>],
) -> [V; 16] {
    let mut w = RING.dot(left, 1, right);
    RING.inverse_ntt(&mut w);
    for w in &mut w {
        *w = RING.canonical(*w);
    }
    w
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lattice::interval::Interval;

    fn run(columns: usize, bound: i128) {
        let (mut left, mut right) =
            ([Interval::<32>(-bound, bound); 16], [[Interval(0, 0); 2]; 16]);
        prepare(&mut left.clone(), &mut right);
        // The matrix is not transformed, and so lies within what t1 · 2^d becomes.
        ntt(&mut left);
        let w = approximate_w(&std::vec![left; columns], &std::vec![right; columns]);
        assert_eq!(w, [Interval(0, i128::from(Q) - 1); 16]);
    }

    #[test]
    fn no_input_overflows_a_coefficient_or_a_sum() {
        // Each of z, c and t1 · 2^d is below q in size, whatever its bytes are.
        [5, 6, 8].into_iter().for_each(|columns| run(columns, Q.into()));
    }

    #[test]
    #[should_panic = "overflows"]
    fn the_intervals_notice_an_input_that_is_too_large() {
        run(8, 1 << 30);
    }
}
