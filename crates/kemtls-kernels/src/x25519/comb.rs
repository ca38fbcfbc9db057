//! Multiplication of a fixed point P from a table, with no doubling.
//!
//! The scalar is written in 64 digits from -8 to 8, in radix 16. Lane j adds up the terms of digits
//! 8j to 8j + 7, and three more additions join the lanes.

use alloc::vec::Vec;

use super::{
    Scalar,
    divide::Fractions,
    edwards::{Addend, Point},
    field::{Carried, partners},
    lanes::{Lanes, function},
};

/// Eight rows of eight entries. Lane j of entry m in row i is (m + 1) 16^(8j + i) P, with z = 1.
pub(super) struct Comb<V>(Vec<Addend<V>>);

impl<V: Lanes> Comb<V> {
    /// The table of a public point, which is in every lane.
    pub(super) fn new(v: V, mut point: Point<V>) -> Self {
        function!(v, {
            for doubling in 0..7 * 32 {
                point = point.blend(0xfe << (doubling / 32), point.add(point));
            }

            // Each z comes with the product of those before it, so that one division serves all.
            let (mut entries, mut zs) = (Vec::with_capacity(64), Vec::with_capacity(64));
            let (mut multiple, mut product) = (point, Carried::small(v, 1));
            for index in 0..64 {
                let z = multiple.z.carry();
                entries.push(multiple.addend());
                zs.push((z, product));
                product = product.mul(z).carry();
                let ends_row = index % 8 == 7;
                multiple = multiple.add(if ends_row { multiple } else { point });
                if ends_row {
                    point = multiple;
                }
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
            Self(entries)
        })
    }

    /// The u-coordinate of `scalar` times P, in every lane. The scalar is not reduced, since P may
    /// lie outside the subgroup of prime order.
    pub(super) fn multiply(&self, v: V, scalar: &Scalar) -> Fractions<V> {
        function!(v, {
            let mut digits = v.input(biased_digits(scalar), 33);
            let mut sum = Point::identity(v);
            for (i, row) in self.0.as_chunks().0.iter().enumerate() {
                sum = sum.add_affine(look_up(row, digits.low_bits(if i == 7 { 5 } else { 4 })));
                digits = digits.shift_right::<4>();
            }
            for level in 0..3 {
                sum = sum.add(sum.shuffle(partners(1 << level)));
            }
            sum.u()
        })
    }
}

/// Each lane's eight digits, with 8 added to each, in four bits apiece. The very last digit takes
/// the carry and can be 8, so it has five bits.
#[inline(always)]
fn biased_digits(scalar: &Scalar) -> [u64; 8] {
    let (mut lanes, mut carry) = ([0; 8], 0);
    for (j, lane) in lanes.iter_mut().enumerate() {
        let sum = u64::from((scalar.0[j / 2] >> (j % 2 * 32)) as u32) + 0x8888_8888 + carry;
        (*lane, carry) = (sum & 0xffff_ffff, sum >> 32);
    }
    lanes[7] |= carry << 32;
    lanes
}

/// In each lane, the multiple `biased - 8` of the row's point. Every entry is read in full.
#[cfg_attr(not(debug_assertions), inline(always))]
fn look_up<V: Lanes>(row: &[Addend<V>; 8], biased: V) -> Addend<V> {
    let one = Carried::small(biased, 1);
    let (mut sum, mut difference, mut product) = (one, one, Carried::small(biased, 0));
    for (Addend(entry), multiple) in row.iter().zip(1..) {
        let is_opposite = biased.equals(8 - multiple);
        let is_chosen = biased.equals(8 + multiple).select(is_opposite, is_opposite);
        sum = sum.select(is_chosen, entry[0]);
        difference = difference.select(is_chosen, entry[1]);
        product = product.select(is_chosen, entry[2]);
    }
    // The opposite of (x, y) is (-x, y).
    let is_negative = biased.shift_right::<3>().equals(0);
    Addend([
        sum.select(is_negative, difference),
        difference.select(is_negative, sum),
        product.select(is_negative, product.negate()),
    ])
}
