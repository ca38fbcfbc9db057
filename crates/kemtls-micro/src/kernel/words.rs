//! Numbers of several words, and the means to keep secrets out of branches and off the stack.

#![allow(unsafe_code)]

use core::hint::black_box;

/// The same word, of which the compiler knows nothing. Where LLVM sees that a word is a mask or a
/// bit, it makes a branch of it on cores without a conditional move.
#[inline(always)]
pub(crate) fn opaque(word: u32) -> u32 {
    #[cfg(any(target_arch = "arm", target_arch = "riscv32"))]
    {
        let mut word = word;
        // SAFETY: there is no instruction.
        unsafe {
            core::arch::asm!(
                "/* {} */",
                inout(reg) word,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        word
    }
    #[cfg(not(any(target_arch = "arm", target_arch = "riscv32")))]
    black_box(word)
}

/// All ones if the lowest bit is set, and zero if not.
#[inline(always)]
pub(crate) fn mask_of(word: u32) -> u32 {
    opaque(((word << 31) as i32 >> 31) as u32)
}

/// Adds `a × factor` to `sum`, and gives the word that is carried out. A product and two words are
/// at most 2⁶⁴ - 1.
#[cfg(not(armv6m))]
#[inline(always)]
pub(crate) fn add_product<const LEN: usize>(
    sum: &mut [u32; LEN],
    a: &[u32; LEN],
    factor: u32,
) -> u32 {
    sum.iter_mut().zip(a).fold(0, |carry, (sum, a)| {
        let wide = u64::from(*a) * u64::from(factor) + u64::from(*sum) + u64::from(carry);
        *sum = wide as u32;
        (wide >> 32) as u32
    })
}

/// Adds `a` to `sum` as far as both go, and drops the last carry.
#[inline(never)]
pub(crate) fn add(sum: &mut [u32], a: &[u32]) {
    let mut carry = 0;
    for (sum, a) in sum.iter_mut().zip(a) {
        let wide = u64::from(*sum) + u64::from(*a) + u64::from(carry);
        (*sum, carry) = (wide as u32, opaque((wide >> 32) as u32));
    }
}

/// Adds a number of either sign, and drops the last carry.
#[inline(never)]
pub(crate) fn add_small(sum: &mut [u32], mut small: i32) {
    for word in sum {
        let wide = i64::from(*word) + i64::from(small);
        (*word, small) = (wide as u32, (wide >> 32) as i32);
    }
}

/// Fills words from little-endian bytes, as far as both go.
#[inline(never)]
pub(crate) fn read(words: &mut [u32], bytes: &[u8]) {
    words
        .iter_mut()
        .zip(bytes.as_chunks().0)
        .for_each(|(to, from)| *to = u32::from_le_bytes(*from));
}

/// The reverse of [`read`].
#[inline(never)]
pub(crate) fn write(words: &[u32], bytes: &mut [u8]) {
    bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(to, from)| *to = from.to_le_bytes());
}

/// Overwrites the frames that the caller's last call has left, with all that the compiler spilled
/// there. That call must not be inlined. `cargo xtask firmware` checks that `WORDS` is enough.
#[inline(never)]
pub(crate) fn wipe_stack<const WORDS: usize>() {
    black_box(&mut [0u32; WORDS]);
}
