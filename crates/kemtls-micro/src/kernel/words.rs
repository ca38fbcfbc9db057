//! Numbers of several words, and the means to keep secrets out of branches and off the stack.

#![allow(unsafe_code)]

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
    core::hint::black_box(word)
}

/// All ones if the lowest bit is set, and zero if not.
#[inline(always)]
pub(crate) fn mask_of(word: u32) -> u32 {
    opaque(((word << 31) as i32 >> 31) as u32)
}

/// The low word of `a × b + c + carry`, whose high word is the next carry. It is at most 2⁶⁴ - 1.
#[cfg(not(armv6m))]
#[inline(always)]
pub(crate) fn multiply_add(a: u32, b: u32, c: u32, carry: &mut u32) -> u32 {
    let wide = u64::from(a) * u64::from(b) + u64::from(c) + u64::from(*carry);
    *carry = (wide >> 32) as u32;
    wide as u32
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

/// Copies as far as both go, and gives that length. In a build for size, `copy_from_slice` would
/// link a panic even where the lengths are equal.
#[inline(always)]
pub(crate) fn copy(to: &mut [u8], from: &[u8]) -> usize {
    let len = to.len().min(from.len());
    // SAFETY: both are that long, and a unique reference overlaps no other.
    unsafe { core::ptr::copy_nonoverlapping(from.as_ptr(), to.as_mut_ptr(), len) };
    len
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
#[cfg(not(armv6m))]
#[inline(never)]
pub(crate) fn wipe_stack<const WORDS: usize>() {
    core::hint::black_box(&mut [0u32; WORDS]);
}

/// The same, five times as quick as `memset`.
#[cfg(armv6m)]
#[inline(always)]
pub(crate) fn wipe_stack<const WORDS: usize>() {
    /// It has no frame of its own, which would hide some of the old ones.
    #[unsafe(naked)]
    extern "C" fn wipe_dozens(dozens: usize) {
        core::arch::naked_asm!(
            "mov r12, sp",
            "movs r1, #0",
            "movs r2, #0",
            "movs r3, #0",
            "2:",
            ".rept 4",
            "push {{r1-r3}}",
            ".endr",
            "subs r0, #1",
            "bgt 2b",
            "mov sp, r12",
            "bx lr",
        );
    }
    wipe_dozens(WORDS.div_ceil(12));
}
