//! Eight 64-bit lanes. All the arithmetic is written against [`Lanes`], so that a test can run the
//! same code over intervals.

#![allow(unsafe_code, reason = "the intrinsics need features that the compiler cannot assume")]

use core::{arch::x86_64::*, mem::transmute};

use crate::Cpu;

/// Operations on each lane, none of which may wrap. A vector is made from another one, because
/// having one proves that the CPU has the instructions.
pub(super) trait Lanes: Copy {
    /// A vector that is the same in every run.
    fn constant(self, lanes: [u64; 8]) -> Self;
    /// A vector of data, each lane of which is below 2^`bits`.
    fn input(self, lanes: [u64; 8], bits: u32) -> Self;
    fn output(self) -> [u64; 8];

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn low_bits(self, count: u32) -> Self;
    fn shift_right<const COUNT: u32>(self) -> Self;

    /// Adds the low 52 bits of `a * b`. Both are below 2^52.
    fn add_low_product(self, a: Self, b: Self) -> Self;
    /// Adds the high 52 bits of `a * b`. Both are below 2^52.
    fn add_high_product(self, a: Self, b: Self) -> Self;
    /// Adds `a * b`, which is below 2^52.
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self.add_low_product(a, b)
    }
    /// The low 52 bits, for use only as a factor above: IFMA ignores the rest at no cost.
    fn as_factor(self) -> Self;

    /// Takes each lane from the lane that `sources` names, which may be secret.
    fn permute(self, sources: Self) -> Self;
    /// Takes the lanes whose bits are set in the public `lanes` from `other`.
    fn blend(self, lanes: u8, other: Self) -> Self;
    /// All ones in the lanes that equal `value`.
    fn equals(self, value: u64) -> Self;
    /// Takes the lanes that are all ones in the secret `mask` from `other`.
    fn select(self, mask: Self, other: Self) -> Self;

    /// Runs `work` as a function of its own, with the instructions enabled. See [`function`].
    fn call<T>(self, work: impl FnOnce() -> T) -> T;

    #[inline(always)]
    fn splat(self, value: u64) -> Self {
        self.constant([value; 8])
    }
}

/// Compiles a function's body once, with the instructions of the vector `$v` enabled. What the body
/// calls must do the same or be `#[inline(always)]`, or else every instruction becomes a call.
macro_rules! function {
    ($v:expr, $body:expr) => {
        $v.call(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use function;

/// An AVX-512 register. One exists only on a CPU for which there is a [`Cpu`].
#[derive(Clone, Copy)]
pub(super) struct Zmm(__m512i);

impl Zmm {
    #[inline(always)]
    pub(super) fn new(_: Cpu) -> Self {
        // SAFETY: any 64 bytes are a vector.
        Self(unsafe { transmute::<[u64; 8], __m512i>([0; 8]) })
    }
}

/// Defines methods that are one expression of intrinsics each.
macro_rules! instructions {
    ($(fn $name:ident $(<const $n:ident>)? ($($argument:tt)*) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name $(<const $n: u32>)? ($($argument)*) -> Self {
            // SAFETY: `self` proves AVX-512 F, DQ and IFMA, and any 64 bytes are a vector.
            Self(unsafe { $body })
        }
    )*};
}

impl Lanes for Zmm {
    instructions! {
        fn constant(self, lanes: [u64; 8]) = transmute::<[u64; 8], __m512i>(lanes);
        fn add(self, other: Self) = _mm512_add_epi64(self.0, other.0);
        fn sub(self, other: Self) = _mm512_sub_epi64(self.0, other.0);
        fn mul(self, other: Self) = _mm512_mullo_epi64(self.0, opaque(other.0));
        fn low_bits(self, count: u32) = _mm512_and_si512(self.0, self.splat((1 << count) - 1).0);
        fn shift_right<const COUNT>(self) = _mm512_srli_epi64::<COUNT>(self.0);
        fn add_low_product(self, a: Self, b: Self) = _mm512_madd52lo_epu64(self.0, a.0, b.0);
        fn add_high_product(self, a: Self, b: Self) = _mm512_madd52hi_epu64(self.0, a.0, b.0);
        fn permute(self, sources: Self) = _mm512_permutexvar_epi64(sources.0, self.0);
        fn blend(self, lanes: u8, other: Self) = _mm512_mask_blend_epi64(lanes, self.0, other.0);
        // Were it seen to be a mask, `select` could become a load of only the chosen lanes.
        fn equals(self, value: u64) =
            opaque(_mm512_movm_epi64(_mm512_cmpeq_epi64_mask(self.0, self.splat(value).0)));
        fn select(self, mask: Self, other: Self) =
            _mm512_ternarylogic_epi64::<0xd8>(self.0, other.0, mask.0);
    }

    #[inline(always)]
    fn call<T>(self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512dq,avx512vl,avx512ifma,bmi1,bmi2")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves these features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn input(self, lanes: [u64; 8], _: u32) -> Self {
        self.constant(lanes)
    }

    #[inline(always)]
    fn output(self) -> [u64; 8] {
        // SAFETY: any 64 bytes are eight words.
        unsafe { transmute::<__m512i, [u64; 8]>(self.0) }
    }

    #[inline(always)]
    fn as_factor(self) -> Self {
        self
    }
}

/// Hides a vector's value from the optimiser.
#[inline]
#[target_feature(enable = "avx512f")]
fn opaque(mut vector: __m512i) -> __m512i {
    // SAFETY: there is no instruction.
    unsafe {
        core::arch::asm!("/* {} */", inout(zmm_reg) vector, options(pure, nomem, nostack, preserves_flags));
    }
    vector
}

/// All ones if `word` is negative, made so that the optimiser cannot turn its uses into branches.
#[inline(always)]
pub(super) fn sign_mask(word: i64) -> i64 {
    let mut mask = word >> 63;
    // SAFETY: there is no instruction.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) mask, options(pure, nomem, nostack, preserves_flags));
    }
    mask
}

/// One divstep, for `zeta` = -δ - 1/2. Conditional moves make its chain of dependent instructions a
/// third shorter than masks do, and only assembly keeps them from becoming branches.
///
/// If δ > 0 and g is odd, (δ, f, g) becomes (1 - δ, g, (g - f) / 2). Otherwise it becomes
/// (1 + δ, f, (g + (g mod 2) f) / 2).
#[inline(always)]
pub(super) fn divstep(zeta: &mut i64, f: &mut i64, g: &mut i64) {
    let (old, mut next) = (*g, *g);
    let (is_positive, swapped_zeta) = ((*zeta as u64) >> 63, -2 - *zeta);
    *zeta -= 1;
    // SAFETY: the instructions use only these registers and the flags.
    unsafe {
        core::arch::asm!(
            "test {old:l}, 1",
            "cmovnz {next}, {sum}",
            "test {old}, {is_positive}",
            "cmovnz {zeta}, {swapped_zeta}",
            "cmovnz {next}, {difference}",
            "cmovnz {f}, {old}",
            old = in(reg) old,
            sum = in(reg) old + *f,
            difference = in(reg) old - *f,
            is_positive = in(reg) is_positive,
            swapped_zeta = in(reg) swapped_zeta,
            zeta = inout(reg) *zeta,
            next = inout(reg) next,
            f = inout(reg) *f,
            options(pure, nomem, nostack),
        );
    }
    *g = next >> 1;
}
