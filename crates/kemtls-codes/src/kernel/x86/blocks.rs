//! Short products, by the CPU's carry-less multiplier. A vector of several 128-bit blocks takes
//! part in as many products, and nothing moves between them.

use crate::kernel::product::Digit;

pub(super) trait Blocks: Digit {
    /// In each block, the product of the two words that `WORDS` names, as for PCLMULQDQ.
    fn carryless<const WORDS: i32>(self, other: Self) -> Self;
    /// In each block, the sum of `self`'s two words, and then that of `other`'s.
    fn word_sums(self, other: Self) -> Self;
    /// In each block, `self`'s high word and then `next`'s low one.
    fn straddle(self, next: Self) -> Self;
}

/// Defines `$name`, which multiplies factors of any one length in blocks of type `$b`. Up to 18
/// blocks, each length has code of its own, without loops.
macro_rules! multiplication {
    ($name:ident, $b:ty, $features:literal) => {
        multiplication!($name, $b, $features, [1 2 3 4 5 6 7 8 9], [10 11 12 13 14 15 16 17 18]);
    };
    ($name:ident, $b:ty, $features:literal, [$($short:literal)*], [$($medium:literal)*]) => {
        #[target_feature(enable = $features)]
        #[inline(never)]
        pub(super) fn $name(to: &mut [$b], a: &[$b], b: &[$b], scratch: &mut [$b]) {
            use crate::kernel::product::{karatsuba, split};

            #[target_feature(enable = $features)]
            #[inline(never)]
            fn short<const N: usize>(to: &mut [$b], a: &[$b], b: &[$b]) {
                super::blocks::multiply::<$b, N>(to, a, b);
            }

            #[target_feature(enable = $features)]
            #[inline(never)]
            fn medium<const N: usize>(to: &mut [$b], a: &[$b], b: &[$b], scratch: &mut [$b]) {
                karatsuba(&mut to[..2 * N], &a[..N], &b[..N], scratch, |to, a, b, scratch| {
                    match a.len() {
                        $($short if N.abs_diff(2 * $short) < 2 => short::<$short>(to, a, b),)*
                        _ => $name(to, a, b, scratch),
                    }
                });
            }

            #[target_feature(enable = $features)]
            #[inline(never)]
            fn long(to: &mut [$b], a: &[$b], b: &[$b], scratch: &mut [$b]) {
                split(to, a, b, scratch, |to, a, b, scratch| $name(to, a, b, scratch));
            }

            match a.len() {
                $($short => short::<$short>(to, a, b),)*
                $($medium => medium::<$medium>(to, a, b, scratch),)*
                _ => long(to, a, b, scratch),
            }
        }
    };
}

/// Multiplies `N` blocks, at most 9, with N(N+1)/2 block products: a_i·b_j + a_j·b_i is
/// (a_i + a_j)(b_i + b_j) + a_i·b_i + a_j·b_j.
#[inline(always)]
pub(super) fn multiply<B: Blocks, const N: usize>(product: &mut [B], a: &[B], b: &[B]) {
    let (product, a, b, zero) = (&mut product[..2 * N], &a[..N], &b[..N], B::default());

    // A block of each factor, then the sums of their two words: all that Karatsuba multiplies.
    let (mut factors, mut diagonal) = ([[zero; 3]; N], [[zero; 3]; N]);
    for i in 0..N {
        factors[i] = [a[i], b[i], a[i].word_sums(b[i])];
        diagonal[i] = partial_products(factors[i]);
    }

    // `shared` sums a_i·b_i over the i that take part in column k.
    let (mut shared, mut last_high, mut last_middle) = ([zero; 3], zero, zero);
    unroll!(k in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16] {
        if k + 1 < 2 * N {
            shared = add_three(shared, diagonal[k % N]);
            let mut column = shared;
            unroll!(i in [0 1 2 3 4 5 6 7] {
                let j = k.wrapping_sub(i);
                if i < j && j < N {
                    let pair = add_three(factors[i % N], factors[j % N]);
                    column = add_three(column, partial_products(pair));
                }
            });
            let [low, high, middle] = column;
            let middle = middle ^ low ^ high;
            product[k] = low ^ last_high ^ last_middle.straddle(middle);
            (last_high, last_middle) = (high, middle);
        }
    });
    product[2 * N - 1] = last_high ^ last_middle.straddle(zero);
}

#[inline(always)]
fn partial_products<B: Blocks>([a, b, sums]: [B; 3]) -> [B; 3] {
    [a.carryless::<0x00>(b), a.carryless::<0x11>(b), sums.carryless::<0x01>(sums)]
}

#[inline(always)]
fn add_three<B: Blocks>(a: [B; 3], b: [B; 3]) -> [B; 3] {
    [a[0] ^ b[0], a[1] ^ b[1], a[2] ^ b[2]]
}
