//! SHA-256 in the time that an X25519 ladder spends waiting (FIPS 180-4, section 6.2.2).
//!
//! The ladder and the hash's rounds each wait on their own last result, and use different units of
//! the CPU, so the two can share their time. The message schedule would compete with the ladder.
//! It is therefore made beforehand, for sixteen blocks at once with a block in each lane, which
//! leaves the ladder's steps nothing to run but `SHA256RNDS2`.

#![allow(unsafe_code, reason = "the instructions need features that the compiler cannot assume")]

use core::{
    arch::{asm, x86_64::*},
    mem::transmute,
};

use crate::Cpu;

cpufeatures::new!(sha, "sha");

/// The most blocks that one ladder hashes: 255 steps of three quarters of a block.
pub const MAX_BLOCKS: usize = 255 * QUARTERS_A_STEP / 4;

/// A whole block would take as long as a step, and each would then delay the other.
const QUARTERS_A_STEP: usize = 3;
const LANES: usize = 16;

/// The first 32 bits of the fractions of the first 64 primes' cube roots (section 4.2.2).
const K: [u32; 64] = {
    let (mut constants, mut count, mut number) = ([0; 64], 0, 2);
    while count < 64 {
        let mut divisor = 2;
        while number % divisor != 0 {
            divisor += 1;
        }
        if divisor == number {
            let (mut root, mut bit) = (0u128, 1 << 35);
            while bit > 0 {
                root += if (root + bit).pow(3) <= number << 96 { bit } else { 0 };
                bit >>= 1;
            }
            constants[count] = root as u32;
            count += 1;
        }
        number += 1;
    }
    constants
};

/// Proof that this CPU has the SHA extensions too.
#[derive(Clone, Copy, Debug)]
pub struct ShaCpu(());

impl ShaCpu {
    /// The proof, unless the CPU lacks them.
    pub fn new(_: Cpu) -> Option<Self> {
        sha::get().then_some(Self(()))
    }

    /// Whether hashing within a ladder is known to save time. The SHA instructions have only SSE
    /// encodings, and Intel's CPUs may stall on each of those amid AVX-512 code. This asks the CPU,
    /// which is slow in a virtual machine, so keep the answer.
    pub fn gains(self) -> bool {
        #[allow(unused_unsafe, reason = "the oldest Rust that kemtls supports needs it")]
        // SAFETY: every x86-64 CPU has this instruction.
        let vendor = unsafe { __cpuid(0) };
        [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes).as_flattened() == b"AuthenticAMD"
    }
}

/// Blocks for a ladder to compress.
pub struct Hashing<'a> {
    chain: &'a mut [u32; 8],
    blocks: &'a [[u8; 64]],
}

impl<'a> Hashing<'a> {
    /// Takes up to [`MAX_BLOCKS`] off the front of `blocks`. The ladder that is given this will
    /// compress those into the chaining value `chain`.
    pub fn take(_: ShaCpu, chain: &'a mut [u32; 8], blocks: &mut &'a [[u8; 64]]) -> Self {
        let taken;
        (taken, *blocks) = blocks.split_at(blocks.len().min(MAX_BLOCKS));
        Self { chain, blocks: taken }
    }
}

/// W + K for sixteen blocks. Row i holds the words of rounds 2i and 2i + 1, side by side for each
/// block in turn.
pub(crate) struct Schedule([[__m512i; 2]; 32]);

impl Schedule {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        // SAFETY: any bytes are a vector.
        Self(unsafe { core::mem::zeroed() })
    }
}

/// A [`Hashing`] under way.
pub(crate) struct Rounds<'a> {
    job: Hashing<'a>,
    schedule: &'a mut Schedule,
    /// The words (a, b, e, f) and (c, d, g, h), from the highest lane down.
    state: [__m128i; 2],
    /// The same, as they were when the present block began.
    before: [__m128i; 2],
    /// How many quarters of blocks are done.
    quarters: usize,
}

impl<'a> Rounds<'a> {
    #[inline(always)]
    pub(crate) fn new(job: Hashing<'a>, schedule: &'a mut Schedule) -> Self {
        let [a, b, c, d, e, f, g, h] = *job.chain;
        // SAFETY: any bytes are a vector.
        let state = unsafe { transmute::<[u32; 8], [__m128i; 2]>([f, e, b, a, h, g, d, c]) };
        Self { job, schedule, state, before: state, quarters: 0 }
    }

    /// The share of one of the ladder's steps.
    #[inline(always)]
    pub(crate) fn step(&mut self) {
        for _ in 0..QUARTERS_A_STEP {
            let (block, quarter) = (self.quarters / 4, self.quarters % 4);
            if block >= self.job.blocks.len() {
                return;
            }
            if self.quarters.is_multiple_of(4 * LANES) {
                // SAFETY: a `Hashing` comes of a `ShaCpu`, which proves AVX-512 F and BW.
                unsafe { expand(&self.job.blocks[block..], self.schedule) };
            }
            let rows = self.schedule.0[8 * quarter..][..8].as_ptr();
            let [abef, cdgh] = &mut self.state;
            // SAFETY: the `ShaCpu` proves the instructions. They read the block's 8 bytes in each of
            // the eight rows, which have 128 bytes.
            unsafe {
                asm!(
                    ".irp row, 0, 256, 512, 768",
                    r"vmovq xmm0, qword ptr [{words} + \row]",
                    "sha256rnds2 {cdgh}, {abef}",
                    r"vmovq xmm0, qword ptr [{words} + \row + 128]",
                    "sha256rnds2 {abef}, {cdgh}",
                    ".endr",
                    words = in(reg) rows.cast::<u64>().add(block % LANES),
                    abef = inout(xmm_reg) *abef,
                    cdgh = inout(xmm_reg) *cdgh,
                    out("xmm0") _,
                    options(readonly, nostack, preserves_flags),
                );
                if quarter == 3 {
                    *abef = _mm_add_epi32(*abef, self.before[0]);
                    *cdgh = _mm_add_epi32(*cdgh, self.before[1]);
                    self.before = self.state;
                }
            }
            self.quarters += 1;
        }
    }

    /// Hands back the chaining value, after all of the ladder's steps.
    #[inline(always)]
    pub(crate) fn finish(self) {
        // SAFETY: any bytes are words.
        let [f, e, b, a, h, g, d, c] = unsafe { transmute::<[__m128i; 2], [u32; 8]>(self.state) };
        *self.job.chain = [a, b, c, d, e, f, g, h];
    }
}

/// Makes the schedule of the first sixteen blocks, or of as many as there are.
#[inline(never)]
#[target_feature(enable = "avx512f,avx512bw")]
fn expand(blocks: &[[u8; 64]], schedule: &mut Schedule) {
    let big_endian = _mm512_set4_epi32(0x0c0d_0e0f, 0x0809_0a0b, 0x0405_0607, 0x0001_0203);
    // The last sixteen words of each block, which stay in registers.
    let mut w = [_mm512_setzero_si512(); 16];
    for (lane, vector) in w.iter_mut().enumerate() {
        // In this order of lanes, unpacking two vectors puts the blocks back in theirs.
        let block = blocks.get(lane / 4 * 2 + lane % 2 + (lane & 2) * 4).unwrap_or(&[0; 64]);
        // SAFETY: any 64 bytes are a vector.
        *vector =
            _mm512_shuffle_epi8(unsafe { transmute::<[u8; 64], __m512i>(*block) }, big_endian);
    }
    // Four perfect shuffles transpose 16 by 16 words.
    for _ in 0..4 {
        let before = w;
        for i in 0..8 {
            [w[2 * i], w[2 * i + 1]] = interleave(before[i], before[i + 8]);
        }
    }
    let quarters = schedule.0.as_chunks_mut::<8>().0.iter_mut().zip(K.as_chunks::<16>().0);
    for (quarter, (rows, constants)) in quarters.enumerate() {
        if quarter > 0 {
            // The compiler would not unroll a loop of this size.
            macro_rules! next_words {
                ($($t:literal)*) => {$(
                    let older = _mm512_add_epi32(w[$t], sigma::<7, 18, 3>(w[($t + 1) % 16]));
                    let newer = sigma::<17, 19, 10>(w[($t + 14) % 16]);
                    w[$t] = _mm512_add_epi32(_mm512_add_epi32(older, w[($t + 9) % 16]), newer);
                )*};
            }
            next_words!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        }
        let sum = |t: usize| _mm512_add_epi32(w[t], _mm512_set1_epi32(constants[t] as i32));
        for (i, row) in rows.iter_mut().enumerate() {
            let (even, odd) = (sum(2 * i), sum(2 * i + 1));
            *row = [_mm512_unpacklo_epi32(even, odd), _mm512_unpackhi_epi32(even, odd)];
        }
    }
}

/// The 32 words a0, b0, a1, b1 and so on.
#[inline]
#[target_feature(enable = "avx512f")]
fn interleave(a: __m512i, b: __m512i) -> [__m512i; 2] {
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    [_mm512_permutex2var_epi32(a, low, b), _mm512_permutex2var_epi32(a, high, b)]
}

/// σ0 or σ1 of section 4.1.2: the XOR of two rotations and a shift.
#[inline]
#[target_feature(enable = "avx512f")]
fn sigma<const A: i32, const B: i32, const SHIFT: u32>(x: __m512i) -> __m512i {
    let (a, b) = (_mm512_ror_epi32::<A>(x), _mm512_ror_epi32::<B>(x));
    _mm512_ternarylogic_epi32::<0x96>(a, b, _mm512_srli_epi32::<SHIFT>(x))
}
