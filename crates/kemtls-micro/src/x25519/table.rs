//! A known point's table: how it is made, stored and checked.
//!
//! Its bytes are the point, the entries of `comb`, and a checksum of both. Numbers are little-endian.

use super::{
    comb::{self, ADD, COMBS, Combs, DOUBLE, Entry, SPACING, TEETH, X, Y, Z},
    conclude, decode_point,
    division::{canonical, divide},
    field::{difference, product, square, sum},
};
use crate::{
    Error,
    kernel::{
        curve::{ENTRIES, ENTRY_LEN, Element, Elements, run},
        words::{mask_of, write},
    },
};

/// The length of a point's table.
pub const TABLE_LEN: usize = 32 + COMBS * ENTRIES * ENTRY_LEN + 4;

/// base.bin is the [`table`] of the point 9, as a test checks.
pub(super) static BASE: &Combs = combs(include_bytes!("base.bin"));

/// A point's table, where it lies.
#[derive(Clone, Copy)]
pub struct Table<'a>(&'a Combs);

impl<'a> Table<'a> {
    /// Takes what [`table`] made for `point`, at any alignment.
    ///
    /// The checks find damage and mix-ups, but not forgery: whoever can write a table could choose
    /// the secret. So store it as you store the point.
    pub fn new(point: &[u8; 32], bytes: &'a [u8]) -> Result<Self, Error> {
        let bytes: &[u8; TABLE_LEN] = bytes.try_into().or(Err(Error::InvalidTable))?;
        let is_sound = bytes.starts_with(point) && bytes.ends_with(&checksum(bytes));
        if is_sound { Ok(Self(combs(bytes))) } else { Err(Error::InvalidTable) }
    }

    /// As [`agree`](super::agree), with this table's point.
    pub fn agree(&self, scalar: &[u8; 32], secret: &mut [u8; 32]) -> Result<(), Error> {
        comb::multiply(scalar, self.0, secret);
        conclude(secret)
    }
}

/// Makes the table of a public point. A point on the twist or of small order has none; no key pair
/// has such a point.
///
/// This is for the computer that prepares a device's keys: it takes about 8 KB of stack.
pub fn table(point: &[u8; 32]) -> Option<[u8; TABLE_LEN]> {
    let d = divide(&difference(&small(0), &small(121_665)), &small(121_666));
    let mut multiple = Elements::default();
    comb::start(&mut multiple);
    [multiple[X], multiple[Y]] = to_edwards(&decode_point(point), &d)?;
    (0..3).for_each(|_| run(&mut multiple, DOUBLE, 0));
    if canonical(multiple[X]) == small(0) {
        return None;
    }

    let mut bytes = [0; TABLE_LEN];
    bytes[..32].copy_from_slice(point);
    for entries in bytes[32..].as_chunks_mut::<{ ENTRIES * ENTRY_LEN }>().0 {
        let teeth = [(); TEETH].map(|()| {
            let tooth = to_entry(&multiple, &d);
            (0..SPACING).for_each(|_| run(&mut multiple, DOUBLE, 0));
            tooth
        });
        for (index, out) in entries.as_chunks_mut::<ENTRY_LEN>().0.iter_mut().enumerate() {
            let mut total = Elements::default();
            comb::start(&mut total);
            for (at, tooth) in teeth.iter().enumerate() {
                *comb::entry(&mut total) = *tooth;
                run(&mut total, ADD, mask_of((ENTRIES + index) as u32 >> at));
            }
            write(to_entry(&total, &d).as_flattened(), out);
        }
    }
    let checksum = checksum(&bytes);
    bytes[TABLE_LEN - 4..].copy_from_slice(&checksum);
    Some(bytes)
}

const fn combs(table: &[u8; TABLE_LEN]) -> &Combs {
    match table.last_chunk() {
        Some(combs) => combs,
        None => &[0; _],
    }
}

/// Each step is one-to-one in the word and in the state, so damage within one word always shows,
/// and other damage all but once in 2³² times. SHA-256 would cost a sixth of what the table saves.
fn checksum(table: &[u8; TABLE_LEN]) -> [u8; 4] {
    let words = table[..TABLE_LEN - 4].as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    let step = |state: u32, word: u32| {
        let mixed = (state ^ word).wrapping_mul(0x9E37_79B1);
        (mixed ^ mixed >> 15).wrapping_mul(0x9E37_79B1).wrapping_add(1)
    };
    words.fold(0, step).to_le_bytes()
}

/// One of the two points of -x² + y² = 1 + dx²y² that have this u (RFC 7748, section 4.1), unless u
/// is on the twist. For u = -1, it gives another point of small order.
fn to_edwards(u: &Element, d: &Element) -> Option<[Element; 2]> {
    let one = small(1);
    let y = divide(&difference(u, &one), &sum(u, &one));
    let x_squared = divide(&difference(&square(&y), &one), &sum(&product(d, &square(&y)), &one));
    // RFC 8032, section 5.1.3: the root is the power (p + 3) / 8, perhaps times a root of -1.
    let power = |base| square(&(1..251).fold(base, |power, _| product(&square(&power), &base)));
    let root_of_minus_one = divide(&square(&power(small(2))), &small(2));
    let candidates = [one, root_of_minus_one].map(|factor| product(&power(x_squared), &factor));
    candidates.into_iter().find(|x| canonical(square(x)) == x_squared).map(|x| [x, y])
}

fn to_entry(point: &Elements, d: &Element) -> Entry {
    let (x, y, z) = (&point[X], &point[Y], &point[Z]);
    let (twice, dxy) = (sum(z, z), product(d, &product(x, y)));
    [divide(&sum(y, x), &twice), divide(&difference(y, x), &twice), divide(&dxy, &square(z))]
}

fn small(value: u32) -> Element {
    [value, 0, 0, 0, 0, 0, 0, 0]
}
