//! The kernel for x86-64 with AVX2 and PCLMULQDQ.

#![allow(unsafe_code, reason = "vector loads, stores, and calls that need CPU features")]

use core::{arch::x86_64::*, hint::black_box};

use super::{Arithmetic, Elements, counters, hadamard, karatsuba};

cpufeatures::new!(features, "avx2", "pclmulqdq");

/// Only [`detect`] makes one, so it proves that the CPU has the features.
struct Avx2(());

pub(super) fn detect() -> Option<&'static dyn Arithmetic> {
    features::get().then_some(&Avx2(()))
}

impl Arithmetic for Avx2 {
    fn name(&self) -> &'static str {
        "avx2"
    }

    fn multiply(&self, product: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { multiply(product, a, b, scratch) }
    }

    fn flip_bits(&self, words: &mut [u64], positions: &[u32]) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { flip_bits(words, positions) }
    }

    fn multiply_elements(&self, a: &Elements, b: &Elements) -> Elements {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { multiply_elements(a, b) }
    }

    fn decode_reed_muller(&self, words: &[u64], copies: usize, bytes: &mut [u8]) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { decode_reed_muller(words, copies, bytes) }
    }

    fn count(&self, counters: &mut [u64], window: &[u64], positions: &[u32]) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { count(counters, window, positions) }
    }
}

/// Reads plain integers as a vector, or the other way round.
macro_rules! cast {
    ($value:expr, $from:ty => $to:ty) => {{
        let value = $value;
        // SAFETY: every use names an integer array and vectors, for which all bit patterns are
        // valid, and `transmute` compiles only if their sizes are equal.
        unsafe { core::mem::transmute::<$from, $to>(value) }
    }};
}

/// Repeats the body with constant indices, which the compiler does not do for nested loops.
macro_rules! unroll {
    ($i:ident in [$($value:literal)*] $body:block) => { $({ let $i: usize = $value; $body })* };
}

#[target_feature(enable = "avx2,pclmulqdq")]
fn multiply(product: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]) {
    match a.len() / 2 {
        1 => multiply_blocks::<1>(product, a, b),
        2 => multiply_blocks::<2>(product, a, b),
        3 => multiply_blocks::<3>(product, a, b),
        4 => multiply_blocks::<4>(product, a, b),
        5 => multiply_blocks::<5>(product, a, b),
        6 => multiply_blocks::<6>(product, a, b),
        7 => multiply_blocks::<7>(product, a, b),
        8 => multiply_blocks::<8>(product, a, b),
        9 => multiply_blocks::<9>(product, a, b),
        _ => karatsuba::split(product, a, b, scratch, |p, a, b, s| multiply(p, a, b, s)),
    }
}

/// Multiplies `N` blocks of 128 bits, at most 9, with N(N+1)/2 block products: a_i·b_j + a_j·b_i
/// is (a_i + a_j)(b_i + b_j) + a_i·b_i + a_j·b_j.
#[target_feature(enable = "avx2,pclmulqdq")]
#[inline(never)]
fn multiply_blocks<const N: usize>(product: &mut [u64], a: &[u64], b: &[u64]) {
    let (a, b) = (&a.as_chunks().0[..N], &b.as_chunks().0[..N]);
    let product = &mut product.as_chunks_mut().0[..2 * N];
    let zero = _mm_setzero_si128();

    // A block of each factor, then the sums of their two words: all that Karatsuba multiplies.
    let (mut factors, mut diagonal) = ([[zero; 3]; N], [[zero; 3]; N]);
    for i in 0..N {
        let (a, b) = (cast!(a[i], [u64; 2] => __m128i), cast!(b[i], [u64; 2] => __m128i));
        factors[i] = [a, b, _mm_xor_si128(_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b))];
        diagonal[i] = partial_products(factors[i]);
    }

    // `shared` sums a_i·b_i over the i that take part in column k.
    let (mut shared, mut carry) = ([zero; 3], zero);
    let mut store = |k: usize, block| product[k] = cast!(block, __m128i => [u64; 2]);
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
            let middle = _mm_xor_si128(middle, _mm_xor_si128(low, high));
            store(k, _mm_xor_si128(_mm_xor_si128(low, carry), _mm_slli_si128::<8>(middle)));
            carry = _mm_xor_si128(high, _mm_srli_si128::<8>(middle));
        }
    });
    store(2 * N - 1, carry);
}

#[target_feature(enable = "avx2,pclmulqdq")]
#[inline]
fn partial_products([a, b, sums]: [__m128i; 3]) -> [__m128i; 3] {
    [
        _mm_clmulepi64_si128::<0x00>(a, b),
        _mm_clmulepi64_si128::<0x11>(a, b),
        _mm_clmulepi64_si128::<0x01>(sums, sums),
    ]
}

#[target_feature(enable = "avx2,pclmulqdq")]
#[inline]
fn add_three(a: [__m128i; 3], b: [__m128i; 3]) -> [__m128i; 3] {
    [_mm_xor_si128(a[0], b[0]), _mm_xor_si128(a[1], b[1]), _mm_xor_si128(a[2], b[2])]
}

#[target_feature(enable = "avx2")]
fn flip_bits(words: &mut [u64], positions: &[u32]) {
    let one = _mm256_set1_epi32(1);
    let lane_starts = _mm256_setr_epi32(0, 32, 64, 96, 128, 160, 192, 224);
    // Four positions fill the registers. A short last group is padded with one out of range.
    for group in positions.chunks(4) {
        let mut targets = [[one; 3]; 4];
        for (i, target) in targets.iter_mut().enumerate() {
            let position = _mm256_set1_epi32(group.get(i).map_or(-1, |&p| p as i32));
            let low =
                _mm256_sub_epi32(_mm256_and_si256(position, _mm256_set1_epi32(511)), lane_starts);
            let high = _mm256_sub_epi32(low, _mm256_set1_epi32(256));
            // A shift by a count outside 0..32 gives zero, so one lane of sixteen gets the bit.
            *target = [
                _mm256_srli_epi32::<9>(position),
                _mm256_sllv_epi32(one, low),
                _mm256_sllv_epi32(one, high),
            ];
        }
        // Hidden, or the compiler repeats each shift's range test inside the loop.
        let targets = black_box(targets);
        let mut index = _mm256_setzero_si256();
        for words in words.as_chunks_mut().0 {
            let [mut low, mut high] = cast!(*words, [u64; 8] => [__m256i; 2]);
            for [target, low_bit, high_bit] in targets {
                let here = _mm256_cmpeq_epi32(target, index);
                low = _mm256_xor_si256(low, _mm256_and_si256(here, low_bit));
                high = _mm256_xor_si256(high, _mm256_and_si256(here, high_bit));
            }
            *words = cast!([low, high], [__m256i; 2] => [u64; 8]);
            index = _mm256_add_epi32(index, one);
        }
    }
}

#[target_feature(enable = "avx2")]
fn multiply_elements(a: &Elements, b: &Elements) -> Elements {
    let (a, mut b) = (cast!(*a, Elements => __m256i), cast!(*b, Elements => __m256i));
    let (zero, modulus) = (_mm256_setzero_si256(), _mm256_set1_epi8(0x1B));
    let mut sum = zero;
    for _ in 0..8 {
        let overflow = _mm256_and_si256(_mm256_cmpgt_epi8(zero, sum), modulus);
        let term = _mm256_and_si256(_mm256_cmpgt_epi8(zero, b), a);
        sum = _mm256_xor_si256(_mm256_xor_si256(_mm256_add_epi8(sum, sum), term), overflow);
        b = _mm256_add_epi8(b, b);
    }
    cast!(sum, __m256i => Elements)
}

#[target_feature(enable = "avx2")]
fn decode_reed_muller(words: &[u64], copies: usize, bytes: &mut [u8]) {
    hadamard::decode(words, copies, bytes);
}

#[target_feature(enable = "avx2")]
fn count(counters: &mut [u64], window: &[u64], positions: &[u32]) {
    counters::count(
        counters,
        window,
        positions,
        |out, candidates, masks| choose(out, candidates, masks),
        |out, from, bits| shift_bits(out, from, bits),
    );
}

#[target_feature(enable = "avx2")]
#[inline]
fn choose(out: &mut [u64], [a, b, c, d]: [&[u64]; 4], masks: [u64; 4]) {
    let keep = |words: &[u64; 4], i: usize| {
        _mm256_and_si256(cast!(*words, [u64; 4] => __m256i), _mm256_set1_epi64x(masks[i] as i64))
    };
    let first = a.as_chunks().0.iter().zip(b.as_chunks().0);
    let second = c.as_chunks().0.iter().zip(d.as_chunks().0);
    for (out, ((a, b), (c, d))) in out.as_chunks_mut().0.iter_mut().zip(first.zip(second)) {
        let first = _mm256_or_si256(keep(a, 0), keep(b, 1));
        let second = _mm256_or_si256(keep(c, 2), keep(d, 3));
        *out = cast!(_mm256_or_si256(first, second), __m256i => [u64; 4]);
    }
}

#[target_feature(enable = "avx2")]
#[inline]
fn shift_bits(out: &mut [u64], from: &[u64], bits: u32) {
    // Hidden, so that each lane keeps a count of its own: valgrind cannot follow a shared one.
    let right = black_box(_mm256_set1_epi64x(bits.into()));
    let left = _mm256_sub_epi64(_mm256_set1_epi64x(64), right);
    let pairs = from.as_chunks().0.iter().zip(from[1..].as_chunks().0);
    for (out, (low, high)) in out.as_chunks_mut().0.iter_mut().zip(pairs) {
        let low = _mm256_srlv_epi64(cast!(*low, [u64; 4] => __m256i), right);
        let high = _mm256_sllv_epi64(cast!(*high, [u64; 4] => __m256i), left);
        *out = cast!(_mm256_or_si256(low, high), __m256i => [u64; 4]);
    }
}
