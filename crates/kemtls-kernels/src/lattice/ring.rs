//! Polynomials modulo X^256 + 1 and q, with lazy reduction.
//!
//! A polynomial is `N` vectors of sixteen 32-bit slots, always in the specification's order. A slot
//! holds two coefficients of ML-KEM or one of ML-DSA. Each NTT splits a polynomial down to single
//! slots, so one transform serves both.
//!
//! The code is generic so that the tests can run it over intervals, which shows that nothing
//! overflows for any input. R is 2 to the width of a coefficient.

use super::vector::{Table, table};

/// A vector of signed coefficients.
pub(crate) trait Arithmetic: Copy {
    /// Sums of products, at twice the width.
    type Sum: Copy;

    /// A constant. Of `self`, only its existence matters.
    fn constant(self, table: &Table) -> Self;

    /// A constant in every element. Of `self`, only its existence matters.
    fn splat(self, value: i32) -> Self;

    fn add(self, other: Self) -> Self;

    fn sub(self, other: Self) -> Self;

    /// The product modulo R.
    fn mul_low(self, other: Self) -> Self;

    /// The product divided by R, rounded down.
    fn mul_high(self, other: Self) -> Self;

    /// Maps -`modulus`..`modulus` to 0..`modulus`.
    fn add_if_negative(self, modulus: Self) -> Self;

    /// Exchanges each even element with the next.
    fn swap_pairs(self) -> Self;

    /// Takes slots from the two in turn.
    fn zip(self, other: Self) -> [Self; 2];

    /// Undoes `zip`.
    fn unzip(self, other: Self) -> [Self; 2];

    fn empty_sum(self) -> Self::Sum;

    /// Adds the slot-by-slot product with a part of a [`Multiplicand`] to `sum`.
    fn mul_add(self, right: [Self; 2], sum: Self::Sum) -> Self::Sum;

    /// The sums modulo R, and divided by R.
    fn halves(sum: Self::Sum) -> [Self; 2];
}

/// A transformed polynomial, in the form that [`Arithmetic::mul_add`] takes.
pub(crate) type Multiplicand<V, const N: usize> = [[V; 2]; N];

/// Constants to multiply by, prepared for Montgomery's reduction.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    /// Times R, modulo q and centred.
    value: Table,
    /// That over q, modulo R.
    over_q: Table,
}

/// The numbers that define a ring.
#[derive(Clone, Copy)]
pub(crate) struct Modulus {
    /// The width of a coefficient.
    pub(crate) bits: u32,
    pub(crate) q: i32,
    /// ζ.
    pub(crate) root: i64,
}

impl Modulus {
    pub(crate) const fn power(self, mut base: i64, mut exponent: usize) -> i64 {
        let mut result = 1;
        while exponent > 0 {
            if exponent % 2 == 1 {
                result = result * base % self.q as i64;
            }
            (base, exponent) = (base * base % self.q as i64, exponent / 2);
        }
        result
    }

    /// ζ to the power of `index`, with its bits reversed as an index of `count` things.
    pub(crate) const fn zeta(self, index: usize, count: usize) -> i64 {
        self.power(self.root, index.reverse_bits() >> (usize::BITS - count.ilog2()))
    }

    /// R modulo q.
    pub(crate) const fn r(self) -> i64 {
        (1 << self.bits) % self.q as i64
    }

    /// 1/q modulo R, by Newton's iteration.
    const fn q_inverse(self) -> i32 {
        let mut inverse = 1i32;
        while inverse.wrapping_mul(self.q) != 1 {
            inverse = inverse.wrapping_mul(2i32.wrapping_sub(inverse.wrapping_mul(self.q)));
        }
        (inverse << (32 - self.bits)) >> (32 - self.bits)
    }

    /// Takes a value for each 16 bits of a vector. A 32-bit element takes the first of its two.
    pub(crate) const fn factor(self, mut values: [i64; 32]) -> Factor {
        let (q, q_inverse, step) =
            (self.q as i64, self.q_inverse() as i64, self.bits as usize / 16);
        let mut i = 0;
        while i < 32 {
            values[i] = (values[i] * self.r() + q / 2) % q - q / 2;
            i += 1;
        }
        Factor {
            value: table!(self.bits, |i| values[i * step]),
            over_q: table!(self.bits, |i| values[i * step] * q_inverse),
        }
    }
}

/// The roots of unity for one direction of the NTT.
struct Twiddles<const N: usize> {
    /// For the layers between vectors, by the index of the forward transform's ζ.
    outer: [Factor; N],
    /// For the four layers within each pair of vectors: N/2 for each layer.
    inner: [[Factor; N]; 2],
}

impl<const N: usize> Twiddles<N> {
    const fn new(modulus: Modulus, is_inverse: bool) -> Self {
        const fn zeta(modulus: Modulus, index: usize, count: usize, is_inverse: bool) -> i64 {
            // The inverse takes each layer's roots in the opposite order.
            modulus.zeta(if is_inverse { index ^ ((1 << index.ilog2()) - 1) } else { index }, count)
        }
        let one = modulus.factor([1; 32]);
        let mut twiddles = Self { outer: [one; N], inner: [[one; N]; 2] };
        let mut i = 1;
        while i < N {
            twiddles.outer[i] = modulus.factor([zeta(modulus, i, 16 * N, is_inverse); 32]);
            i += 1;
        }
        let mut i = 0;
        while i < 2 * N {
            // Each zip rotates a slot's index to the left, so its low bits tell its block.
            let (blocks, pair) = (2 << (i / (N / 2)), i % (N / 2));
            let (mut values, mut slot) = ([0; 32], 0);
            while slot < 16 {
                let index = (N / 2 + pair) * blocks + slot % blocks;
                values[2 * slot] = zeta(modulus, index, 16 * N, is_inverse);
                values[2 * slot + 1] = values[2 * slot];
                slot += 1;
            }
            twiddles.inner[i / N][i % N] = modulus.factor(values);
            i += 1;
        }
        twiddles
    }

    #[inline(always)]
    fn inner(&self, layer: usize, pair: usize) -> &Factor {
        &self.inner.as_flattened()[layer * N / 2 + pair]
    }
}

/// A ring's constants.
pub(crate) struct Ring<const N: usize> {
    modulus: Modulus,
    q_inverse: i32,
    one: Factor,
    /// Undoes the 1/R of [`Ring::dot`] and the doubling in each layer of the inverse NTT.
    scale: Factor,
    forward: Twiddles<N>,
    inverse: Twiddles<N>,
}

impl<const N: usize> Ring<N> {
    pub(crate) const fn new(modulus: Modulus) -> Self {
        let over_slots = modulus.power(16 * N as i64, modulus.q as usize - 2);
        Self {
            modulus,
            q_inverse: modulus.q_inverse(),
            one: modulus.factor([1; 32]),
            scale: modulus.factor([over_slots * modulus.r() % modulus.q as i64; 32]),
            forward: Twiddles::new(modulus, false),
            inverse: Twiddles::new(modulus, true),
        }
    }

    /// The product, of a magnitude little above q/2 (FIPS 204, appendix A).
    #[inline(always)]
    pub(crate) fn times<V: Arithmetic>(&self, a: V, factor: &Factor) -> V {
        let quotient = a.mul_low(a.constant(&factor.over_q));
        a.mul_high(a.constant(&factor.value)).sub(quotient.mul_high(a.splat(self.modulus.q)))
    }

    /// The representative in 0..q.
    #[inline(always)]
    pub(crate) fn canonical<V: Arithmetic>(&self, a: V) -> V {
        self.times(a, &self.one).add_if_negative(a.splat(self.modulus.q))
    }

    /// NTT: FIPS 203, algorithm 9, and FIPS 204, algorithm 41.
    #[inline(always)]
    pub(crate) fn ntt<V: Arithmetic>(&self, f: &mut [V; N]) {
        if N > 8 {
            self.outer_layer::<V, 8, false>(f);
        }
        self.outer_layer::<V, 4, false>(f);
        self.outer_layer::<V, 2, false>(f);
        self.outer_layer::<V, 1, false>(f);
        let pairs = f.as_chunks_mut::<2>().0;
        for layer in 0..4 {
            for (index, pair) in pairs.iter_mut().enumerate() {
                *pair = self.butterfly(pair[0].zip(pair[1]), self.forward.inner(layer, index));
            }
        }
        for pair in pairs {
            *pair = pair[0].zip(pair[1]);
        }
    }

    /// NTT^-1 of R times `f`: FIPS 203, algorithm 10, and FIPS 204, algorithm 42.
    #[inline(always)]
    pub(crate) fn inverse_ntt<V: Arithmetic>(&self, f: &mut [V; N]) {
        // Scaling first also makes room for the sums.
        for vector in f.iter_mut() {
            *vector = self.times(*vector, &self.scale);
        }
        let pairs = f.as_chunks_mut::<2>().0;
        for layer in (0..4).rev() {
            for (index, pair) in pairs.iter_mut().enumerate() {
                let zeta = self.inverse.inner(layer, index);
                *pair = self.inverse_butterfly(pair[0].unzip(pair[1]), zeta);
            }
        }
        for pair in pairs {
            // Sixteen bits have room for only four doublings.
            let sums =
                if self.modulus.bits == 16 { self.times(pair[0], &self.one) } else { pair[0] };
            *pair = sums.unzip(pair[1]);
        }
        self.outer_layer::<V, 1, true>(f);
        self.outer_layer::<V, 2, true>(f);
        self.outer_layer::<V, 4, true>(f);
        if N > 8 {
            self.outer_layer::<V, 8, true>(f);
        }
    }

    /// The inner product of `right` and every `stride`th polynomial of `left`, divided by R.
    #[inline(always)]
    pub(crate) fn dot<V: Arithmetic>(
        &self,
        left: &[[V; N]],
        stride: usize,
        right: &[Multiplicand<V, N>],
    ) -> [V; N] {
        let any = left[0][0];
        let mut result = [any; N];
        for (part, result) in result.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut sums = [any.empty_sum(); 8];
            for (j, right) in right.iter().enumerate() {
                let left = &left[j * stride];
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum = left[8 * part + i].mul_add(right[8 * part + i], *sum);
                }
            }
            for (result, sum) in result.iter_mut().zip(&sums) {
                let [low, high] = V::halves(*sum);
                let quotient = low.mul_low(any.splat(self.q_inverse));
                *result = high.sub(quotient.mul_high(any.splat(self.modulus.q)));
            }
        }
        result
    }

    /// The butterflies between vectors that are `DISTANCE` apart.
    #[inline(always)]
    fn outer_layer<V: Arithmetic, const DISTANCE: usize, const IS_INVERSE: bool>(
        &self,
        f: &mut [V; N],
    ) {
        for i in 0..N / 2 {
            let (at, index) = (i + i / DISTANCE * DISTANCE, (N / 2 + i) / DISTANCE);
            let pair = [f[at], f[at + DISTANCE]];
            [f[at], f[at + DISTANCE]] = if IS_INVERSE {
                self.inverse_butterfly(pair, &self.inverse.outer[index])
            } else {
                self.butterfly(pair, &self.forward.outer[index])
            };
        }
    }

    #[inline(always)]
    fn butterfly<V: Arithmetic>(&self, [a, b]: [V; 2], zeta: &Factor) -> [V; 2] {
        let product = self.times(b, zeta);
        [a.add(product), a.sub(product)]
    }

    #[inline(always)]
    fn inverse_butterfly<V: Arithmetic>(&self, [a, b]: [V; 2], zeta: &Factor) -> [V; 2] {
        [a.add(b), self.times(b.sub(a), zeta)]
    }
}
