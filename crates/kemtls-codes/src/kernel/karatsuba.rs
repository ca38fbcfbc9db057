//! One level of Karatsuba's product. It is inlined into each kernel, and so takes on its vectors.

use super::add;

/// Each level takes two halves, rounded up to 128 bits, and there are fewer than 16 levels.
pub(crate) fn scratch_len(factor_len: usize) -> usize {
    2 * factor_len + 4 * 16
}

/// As [`Arithmetic::multiply`](super::Arithmetic::multiply), for at least four words.
#[inline(always)]
pub(super) fn split(
    product: &mut [u64],
    a: &[u64],
    b: &[u64],
    scratch: &mut [u64],
    multiply: impl Fn(&mut [u64], &[u64], &[u64], &mut [u64]),
) {
    let half = 2 * a.len().div_ceil(4);
    let ((a_low, a_high), (b_low, b_high)) = (a.split_at(half), b.split_at(half));
    let (middle, scratch) = scratch.split_at_mut(2 * half);
    let (low, high) = product.split_at_mut(2 * half);

    // The low product's place is still free, and holds the sums meanwhile.
    let (a_sum, b_sum) = low.split_at_mut(half);
    sum_of_halves(a_sum, a_low, a_high);
    sum_of_halves(b_sum, b_low, b_high);
    multiply(middle, a_sum, b_sum, scratch);
    multiply(low, a_low, b_low, scratch);
    multiply(high, a_high, b_high, scratch);

    add(middle, low);
    add(middle, high);
    add(&mut product[half..], middle);
}

#[inline(always)]
fn sum_of_halves(sum: &mut [u64], low: &[u64], high: &[u64]) {
    // The high half is as long as the low one, or two words shorter.
    let last = low.len() - 2;
    sum[last..last + 2].copy_from_slice(&low[last..]);
    for (sum, (low, high)) in sum.iter_mut().zip(low.iter().zip(high)) {
        *sum = low ^ high;
    }
}
