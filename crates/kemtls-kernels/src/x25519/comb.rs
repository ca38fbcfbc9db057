//! Multiplication of a fixed point P from a table, with no doubling.
//!
//! A scalar k is even, so -(k + 1) can be written in radix 16 with 64 odd digits from -15 to 15.
//! Lane j adds up the terms of digits 8j to 8j + 7, and three more additions join the lanes. With
//! one more P, that makes -k P, which has the u-coordinate of k P.
//!
//! No digit is zero, because the neutral point's limbs are mostly zeros, and a CPU can multiply
//! those measurably faster even though the instructions are the same.

use alloc::{boxed::Box, vec::Vec};

use super::{
    Scalar,
    divide::Fractions,
    edwards::{Addend, Point},
    field::{Carried, partners},
    lanes::{Lanes, function},
};

pub(super) struct Comb<V> {
    /// Eight rows of eight. Lane j of entry m in row i is (2m + 1) 16^(8j + i) P, with z = 1.
    entries: Vec<Addend<V>>,
    /// P in the last lane, where no term can cancel it, and the neutral point in the others.
    start: Box<Point<V>>,
}

impl<V: Lanes> Comb<V> {
    /// The table of a public point, which is in every lane.
    pub(super) fn new(v: V, mut point: Point<V>) -> Self {
        function!(v, {
            let start = Box::new(Point::identity(v).blend(0x80, point));
            for doubling in 0..7 * 32 {
                point = point.blend(0xfe << (doubling / 32), point.add(point));
            }

            // Each z comes with the product of those before it, so that one division serves all.
            let (mut entries, mut zs) = (Vec::with_capacity(64), Vec::with_capacity(64));
            let mut product = Carried::small(v, 1);
            for _ in 0..8 {
                let (mut multiple, double) = (point, point.add(point));
                for entry in 0..8 {
                    let z = multiple.z.carry();
                    entries.push(multiple.addend());
                    zs.push((z, product));
                    product = product.mul(z).carry();
                    multiple = multiple.add(if entry == 7 { point } else { double });
                }
                point = multiple;
            }

            let mut inverse =
                Fractions(Carried::small(v, 1).loose(), product.loose()).divide(8).carry();
            for (entry, &(z, earlier)) in entries.iter_mut().zip(&zs).rev() {
                let scale = inverse.mul(earlier).carry();
                inverse = inverse.mul(z).carry();
                for coordinate in &mut entry.0 {
                    *coordinate = coordinate.mul(scale).carry();
                }
            }
            Self { entries, start }
        })
    }

    /// The u-coordinate of `scalar` times P, in every lane. The scalar is not reduced, since P may
    /// lie outside the subgroup of prime order.
    pub(super) fn multiply(&self, v: V, scalar: &Scalar) -> Fractions<V> {
        function!(v, {
            let mut nibbles = v.input(nibbles(scalar), 32);
            let mut sum = *self.start;
            for row in self.entries.as_chunks().0 {
                sum = sum.add_affine(look_up(row, nibbles.low_bits(4)));
                nibbles = nibbles.shift_right::<4>();
            }
            for level in 0..3 {
                sum = sum.add(sum.shuffle(partners(1 << level)));
            }
            sum.u()
        })
    }
}

/// k / 2 + 2^255, with 32 bits for each lane. Its nibble n stands for the digit 15 - 2n, and these
/// add up to 2^256 - 1 - (k + 2^256).
#[inline(always)]
fn nibbles(scalar: &Scalar) -> [u64; 8] {
    let [a, b, c, d] = scalar.0;
    let words = [a >> 1 | b << 63, b >> 1 | c << 63, c >> 1 | d << 63, d >> 1 | 1 << 63];
    let mut lanes = [0; 8];
    for (j, lane) in lanes.iter_mut().enumerate() {
        *lane = u64::from((words[j / 2] >> (j % 2 * 32)) as u32);
    }
    lanes
}

/// In each lane, the multiple `15 - 2 nibble` of the row's point. Every entry is read in full.
#[cfg_attr(not(debug_assertions), inline(always))]
fn look_up<V: Lanes>(row: &[Addend<V>; 8], nibble: V) -> Addend<V> {
    let Addend([mut sum, mut difference, mut product]) = row[0];
    for (Addend(entry), m) in row[1..].iter().zip(1..) {
        let is_opposite = nibble.equals(8 + m);
        let is_chosen = nibble.equals(7 - m).select(is_opposite, is_opposite);
        sum = sum.select(is_chosen, entry[0]);
        difference = difference.select(is_chosen, entry[1]);
        product = product.select(is_chosen, entry[2]);
    }
    // The opposite of (x, y) is (-x, y).
    let is_negative = nibble.shift_right::<3>().equals(1);
    Addend([
        sum.select(is_negative, difference),
        difference.select(is_negative, sum),
        product.select(is_negative, product.negate()),
    ])
}
