//! Eight points of edwards25519, the curve -x^2 + y^2 = 1 + d x^2 y^2 that is birationally
//! equivalent to Curve25519 (RFC 7748, section 4.1).

use super::{
    divide::Fractions,
    field::{Carried, Loose},
    lanes::{Lanes, function},
};

/// -121665 / 121666.
const D: [u64; 5] =
    [0x34dca135978a3, 0x1a8283b156ebd, 0x5e7a26001c029, 0x739c663a03cbb, 0x52036cee2b6ff];
/// 2^((p - 1) / 4).
const ROOT_OF_MINUS_ONE: [u64; 5] =
    [0x61b274a0ea0b0, 0xd5a5fc8f189d, 0x7ef5e9cbd0c60, 0x78595a6804c9e, 0x2b8324804fc1d];

/// Extended coordinates: the point is (x / z, y / z), and t z = x y.
#[derive(Clone, Copy)]
pub(super) struct Point<V> {
    x: Loose<V>,
    y: Loose<V>,
    pub(super) z: Loose<V>,
    t: Loose<V>,
}

/// (y + x, y - x, 2 d t): what an addition needs of its second point, apart from z.
#[derive(Clone, Copy)]
pub(super) struct Addend<V>(pub(super) [Carried<V>; 3]);

impl<V: Lanes> Point<V> {
    #[inline(always)]
    pub(super) fn identity(v: V) -> Self {
        let (zero, one) = (Carried::small(v, 0).loose(), Carried::small(v, 1).loose());
        Self { x: zero, y: one, z: one, t: zero }
    }

    /// One of the two points with a public u-coordinate, in every lane, and whether there is one:
    /// if not, u lies on the twist. The square root is that of RFC 8032, section 5.1.3.
    pub(super) fn from_u(v: V, u: &[u8; 32]) -> (Self, bool) {
        function!(v, {
            let (u, one) = (Carried::decode(v, u).loose(), Carried::small(v, 1).loose());
            // For u = -1 this gives y = 0. Both have order 4, so every product is zero either way.
            let y = Fractions(u.sub(one), u.add(one)).divide(1).carry();
            let yy = y.mul(y);
            let xx =
                Fractions(yy.sub(one), yy.carry().mul(Carried::constant(v, D)).add(one)).divide(1);

            // Raise it to the power (p + 3) / 8 = 2 + 4 + ... + 2^251.
            let (mut x, mut power) = (one.carry(), xx.carry());
            for _ in 0..251 {
                power = power.mul(power).carry();
                x = x.mul(power).carry();
            }
            let other = x.mul(Carried::constant(v, ROOT_OF_MINUS_ONE)).carry();
            let x = other.select(x.mul(x).sub(xx).is_zero(), x);
            let exists = x.mul(x).sub(xx).is_zero().output()[0] != 0;
            (Self { x: x.loose(), y: y.loose(), z: one, t: x.mul(y) }, exists)
        })
    }

    /// u = (1 + y) / (1 - y).
    #[inline(always)]
    pub(super) fn u(self) -> Fractions<V> {
        Fractions(self.z.add(self.y), self.z.sub(self.y))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn addend(self) -> Addend<V> {
        let dt = self.t.carry().mul(Carried::constant(self.t.0[0], D));
        Addend([self.y.add(self.x).carry(), self.y.sub(self.x).carry(), dt.add(dt).carry()])
    }

    /// The sum of any two points, equal or not.
    pub(super) fn add(self, other: Self) -> Self {
        function!(self.z.0[0], {
            Self { z: self.z.carry().mul(other.z.carry()), ..self }.add_affine(other.addend())
        })
    }

    /// Adds any point whose z is 1, by RFC 8032, section 5.1.4.
    pub(super) fn add_affine(self, Addend([sum, difference, product]): Addend<V>) -> Self {
        function!(self.z.0[0], {
            let a = self.y.sub(self.x).carry().mul(difference);
            let b = self.y.add(self.x).carry().mul(sum);
            let c = self.t.carry().mul(product);
            let d = self.z.add(self.z);
            let (e, f, g, h) =
                (b.sub(a).carry(), d.sub(c).carry(), d.add(c).carry(), b.add(a).carry());
            Self { x: e.mul(f), y: g.mul(h), z: f.mul(g), t: e.mul(h) }
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn shuffle(self, sources: [u64; 8]) -> Self {
        let Self { x, y, z, t } = self;
        let (x, y) = (x.shuffle(sources), y.shuffle(sources));
        Self { x, y, z: z.shuffle(sources), t: t.shuffle(sources) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn blend(self, lanes: u8, other: Self) -> Self {
        let (x, y) = (self.x.blend(lanes, other.x), self.y.blend(lanes, other.y));
        Self { x, y, z: self.z.blend(lanes, other.z), t: self.t.blend(lanes, other.t) }
    }
}
