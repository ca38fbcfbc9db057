//! Division in constant time, with one inversion for several lanes.
//!
//! The inversion is by the divsteps of Bernstein and Yang, "Fast constant-time gcd computation and
//! modular inversion" (ePrint 2019/266), sections 8 to 11, with δ starting at 1/2. From there 590
//! steps take any pair of 256-bit numbers to their gcd, by the bound proved in
//! <https://github.com/sipa/safegcd-bounds>. This takes 600.

use super::{
    field::{Carried, Loose, partners},
    lanes::{Lanes, divstep, function, sign_mask},
};

const BATCHES: usize = 10;
/// 2^-600, which undoes the doubling of d and e in each step.
const UNSCALE: [u64; 5] =
    [0x3e6788dd407e, 0x479f8e8992cad, 0x5ac5242a8c6, 0x6e0c2ad8d9127, 0x4469d9422c905];

/// A signed number in radix 2^60. Only the last limb can be negative.
type Wide = [i64; 5];
const LIMB: i64 = (1 << 60) - 1;
const P: Wide = [LIMB - 18, LIMB, LIMB, LIMB, (1 << 15) - 1];

/// Takes (f, g) to 2^n times what n divsteps make of them. In each row the magnitudes add up to at
/// most 2^n.
type Matrix = [[i64; 2]; 2];

/// Eight numerators and their denominators.
#[derive(Clone, Copy)]
pub(super) struct Fractions<V>(pub(super) Loose<V>, pub(super) Loose<V>);

impl<V: Lanes> Fractions<V> {
    #[inline(always)]
    pub(super) fn blend(self, lanes: u8, other: Self) -> Self {
        Self(self.0.blend(lanes, other.0), self.1.blend(lanes, other.1))
    }

    /// The quotients in the first `lanes` lanes, of which there are 1, 2, 4 or 8. A denominator of
    /// zero gives zero in its own lane, as in RFC 7748, and changes no other.
    pub(super) fn divide(self, lanes: u64) -> Loose<V> {
        function!(self.0.0[0], {
            let is_zero = self.1.is_zero();
            let mut numerators = self.0.carry().select(is_zero, Carried::small(is_zero, 0));
            let mut denominators = self.1.carry().select(is_zero, Carried::small(is_zero, 1));
            // Bring ever larger groups of lanes to a common denominator.
            for level in 0..lanes.ilog2() {
                let partner = denominators.shuffle(partners(1 << level));
                numerators = numerators.mul(partner).carry();
                denominators = denominators.mul(partner).carry();
            }
            numerators.mul(invert(is_zero, denominators.loose().output().words(0)))
        })
    }
}

/// The inverse, in every lane, of a number between 0 and p.
#[cfg_attr(not(debug_assertions), inline(always))]
fn invert<V: Lanes>(v: V, [a, b, c, d]: [u64; 4]) -> Carried<V> {
    let g = [a, a >> 60 | b << 4, b >> 56 | c << 8, c >> 52 | d << 12, d >> 48];
    let mut gcd = Gcd { zeta: -1, f: P, g: g.map(|limb| limb as i64 & LIMB) };
    // The lanes are d, e, d, e. With x the input, dx = f and ex = g, but for a power of two.
    let mut cofactors = Carried::small(v, 0).blend(0b1010, Carried::constant(v, UNSCALE));
    for batch in 1..=BATCHES {
        let [[mut u, mut w], [q, r]] = gcd.sixty_steps();
        if batch == BATCHES {
            // Now f is 1 or -1, so the inverse is d or -d.
            let sign = sign_mask(gcd.f[4]);
            (u, w) = ((u ^ sign) - sign, (w ^ sign) - sign);
        }
        // The entries are signed: add 2^60 to each here, and take it off again in the field.
        let mut entries = Carried::small(v, 0).loose();
        entries.0[0] = v.input([u, w, q, r, 0, 0, 0, 0].map(|x| (x + (1 << 60)) as u64), 62);
        let entries = entries.sub(Carried::constant(v, [0, 1 << 9, 0, 0, 0]).loose());
        let terms = cofactors.mul(entries.carry());
        cofactors = terms.add(terms.shuffle(partners(1))).carry().shuffle([0, 2, 0, 2, 0, 2, 0, 2]);
    }
    cofactors.shuffle([0; 8])
}

/// The state of the divsteps. Neither f nor g ever exceeds p in magnitude, and f is odd.
struct Gcd {
    /// -δ - 1/2, which is negative just if δ is positive.
    zeta: i64,
    f: Wide,
    g: Wide,
}

impl Gcd {
    #[inline(always)]
    fn sixty_steps(&mut self) -> Matrix {
        // The next n steps depend only on the low n bits.
        let (mut f, mut g) = (self.f[0], self.g[0]);
        let mut total = [[1, 0], [0, 1]];
        for _ in 0..3 {
            let matrix = twenty_steps(&mut self.zeta, f, g);
            [f, g] = matrix.map(|[u, v]| u.wrapping_mul(f).wrapping_add(v.wrapping_mul(g)) >> 20);
            total = matrix.map(|[u, v]| [0, 1].map(|i| u * total[0][i] + v * total[1][i]));
        }
        (self.f, self.g) = (self.combine(total[0]), self.combine(total[1]));
        total
    }

    /// (uf + vg) / 2^60, which is a whole number.
    #[inline(always)]
    fn combine(&self, [u, v]: [i64; 2]) -> Wide {
        let column = |i: usize| {
            i128::from(u) * i128::from(self.f[i]) + i128::from(v) * i128::from(self.g[i])
        };
        let (mut result, mut carry) = ([0; 5], column(0) >> 60);
        for i in 1..5 {
            carry += column(i);
            result[i - 1] = carry as i64 & LIMB;
            carry >>= 60;
        }
        result[4] = carry as i64;
        result
    }
}

/// Twenty divsteps on the low bits of f and g.
///
/// One word holds the sum x + 2^20 u + 2^41 v of a number and its row of the matrix, so one
/// addition serves all three. The number starts as 20 signed bits, and the rows as 2^20 times the
/// identity. A step only copies, halves, or takes half a sum or a difference, so x stays in
/// [-2^19, 2^19), and u and v in (-2^20, 2^20].
#[inline(always)]
fn twenty_steps(zeta: &mut i64, f: i64, g: i64) -> Matrix {
    let (mut f, mut g) = ((f << 44 >> 44) + (1 << 40), (g << 44 >> 44) + (1 << 61));
    for _ in 0..20 {
        divstep(zeta, &mut f, &mut g);
    }
    [f, g].map(|word| {
        const OFFSET: i64 = (1 << 20) - 1;
        let row = (word + (1 << 19) + (OFFSET << 20)) >> 20;
        [(row & ((1 << 21) - 1)) - OFFSET, row >> 21]
    })
}
