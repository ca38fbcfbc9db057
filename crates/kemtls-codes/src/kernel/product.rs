//! Splits a product in GF(2)\[X\] into shorter ones. A digit is 64 or 128 bits, or a vector with
//! one digit of each of several products.

use core::ops::BitXor;

use super::add;

/// From this many digits on, five products of a third beat Karatsuba's three of a half.
const TOOM_FROM: usize = 90;

/// A digit. Its default is zero.
pub(super) trait Digit: Copy + Default + BitXor<Output = Self> {}

impl<T: Copy + Default + BitXor<Output = T>> Digit for T {}

/// The scratch digits that [`split`] takes, with all the levels beneath it.
pub(super) fn space(len: usize) -> usize {
    match len {
        0..2 => 0,
        2..TOOM_FROM => 2 * len.div_ceil(2) + space(len.div_ceil(2)),
        _ => 6 * (len.div_ceil(3) + 2) + space(len.div_ceil(3) + 2).max(space(TOOM_FROM - 1)),
    }
}

/// Multiplies factors of one length, two digits at least, by calling `multiply` on shorter ones.
#[inline(always)]
pub(super) fn split<D: Digit>(
    product: &mut [D],
    a: &[D],
    b: &[D],
    scratch: &mut [D],
    multiply: impl Fn(&mut [D], &[D], &[D], &mut [D]),
) {
    if a.len() < TOOM_FROM {
        karatsuba(product, a, b, scratch, multiply);
    } else {
        toom(product, a, b, scratch, multiply);
    }
}

#[inline(always)]
pub(super) fn karatsuba<D: Digit>(
    product: &mut [D],
    a: &[D],
    b: &[D],
    scratch: &mut [D],
    multiply: impl Fn(&mut [D], &[D], &[D], &mut [D]),
) {
    let half = a.len().div_ceil(2);
    let ((a_low, a_high), (b_low, b_high)) = (a.split_at(half), b[..a.len()].split_at(half));
    let (middle, scratch) = scratch.split_at_mut(2 * half);
    let (low, high) = product.split_at_mut(2 * half);

    // The low product's place is still free, and holds the sums meanwhile.
    let (a_sum, b_sum) = low.split_at_mut(half);
    (a_sum[half - 1], b_sum[half - 1]) = (a_low[half - 1], b_low[half - 1]);
    let sums = a_sum.iter_mut().zip(b_sum.iter_mut());
    let halves = a_low.iter().zip(a_high).zip(b_low.iter().zip(b_high));
    for ((a_sum, b_sum), ((&a_low, &a_high), (&b_low, &b_high))) in sums.zip(halves) {
        (*a_sum, *b_sum) = (a_low ^ a_high, b_low ^ b_high);
    }
    multiply(middle, a_sum, b_sum, scratch);
    multiply(low, a_low, b_low, scratch);
    multiply(high, a_high, b_high, scratch);

    // The product's two inner quarters share a term. Its last quarter may be two digits short.
    let ((first, second), (third, fourth)) = (low.split_at_mut(half), high.split_at_mut(half));
    let (middle_low, middle_high) = middle.split_at(half);
    let (second, middle_high) = (&mut second[..half], &middle_high[..half]);
    let whole = fourth.len().min(half);
    for i in 0..whole {
        let shared = second[i] ^ third[i];
        second[i] = shared ^ first[i] ^ middle_low[i];
        third[i] = shared ^ fourth[i] ^ middle_high[i];
    }
    for i in whole..half {
        let shared = second[i] ^ third[i];
        second[i] = shared ^ first[i] ^ middle_low[i];
        third[i] = shared ^ middle_high[i];
    }
}

/// Zero past the end.
#[inline(always)]
pub(super) fn digit<D: Digit>(digits: &[D], i: usize) -> D {
    if i < digits.len() { digits[i] } else { D::default() }
}

/// Toom-3, at the points 0, 1, x, x + 1 and ∞. Here x is a shift by one digit, so that dividing by
/// x + 1 is a running sum. The product's five coefficients are c0 to c4.
#[inline(always)]
fn toom<D: Digit>(
    product: &mut [D],
    a: &[D],
    b: &[D],
    scratch: &mut [D],
    multiply: impl Fn(&mut [D], &[D], &[D], &mut [D]),
) {
    let (third, zero) = (a.len().div_ceil(3), D::default());
    let (long, double) = (third + 2, 2 * third);
    let (at_one, scratch) = scratch.split_at_mut(2 * long);
    let (at_x, scratch) = scratch.split_at_mut(2 * long);
    let (at_next, scratch) = scratch.split_at_mut(2 * long);

    // The product's place holds the factors' values meanwhile.
    let (a_value, b_value) = product[..2 * long].split_at_mut(long);
    for (result, point) in [(&mut *at_one, 1), (&mut *at_x, 2), (&mut *at_next, 3)] {
        for (value, factor) in [(&mut *a_value, a), (&mut *b_value, b)] {
            // The value at x + 1 is the one at x with the same two terms added as at 1.
            if point != 3 {
                value[..third].copy_from_slice(&factor[..third]);
                value[third..].fill(zero);
            }
            let shift = usize::from(point == 2);
            add(&mut value[shift..], &factor[third..double]);
            add(&mut value[2 * shift..], &factor[double..]);
        }
        let len = if point == 1 { third } else { long };
        multiply(&mut result[..2 * len], &a_value[..len], &b_value[..len], scratch);
    }
    let (c0, rest) = product.split_at_mut(double);
    let (c2, c4) = rest.split_at_mut(double);
    multiply(c0, &a[..third], &b[..third], scratch);
    multiply(c4, &a[double..], &b[double..], scratch);

    // Without c0 and c4, and divided by their points, the values are c1 + c2·p + c3·p².
    at_one[double] = zero;
    let mut next = zero;
    for i in 0..=double {
        let ends = digit(c0, i) ^ digit(c4, i);
        let one = at_one[i] ^ ends;
        let x = at_x[i + 1] ^ digit(c0, i + 1) ^ digit(c4, i.wrapping_sub(3));
        next = next ^ (at_next[i] ^ ends ^ digit(c4, i.wrapping_sub(4)));
        // c1, then c2 + c3, then c2·x + c3·x².
        (at_one[i], at_x[i], at_next[i]) = (one ^ x ^ next, x ^ next, one ^ next);
    }
    let mut c3 = zero;
    for ((c2, sum), &shifted) in c2.iter_mut().zip(at_x.iter_mut()).zip(&at_next[1..]) {
        c3 = c3 ^ (*sum ^ shifted);
        (*c2, *sum) = (*sum ^ c3, c3);
    }
    add(&mut product[third..], &at_one[..double]);
    add(&mut product[3 * third..], &at_x[..double]);
}
