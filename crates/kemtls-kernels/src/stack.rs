//! Removing secrets from the stack, where the compiler spills them without a name.

/// Runs `work`, and then overwrites the `BYTES` of stack below the caller's frame.
///
/// The result passes through the caller's frame, so `work` should write a secret through a
/// reference. Each use needs a test that `BYTES` is enough.
#[inline(always)]
pub fn wiping_stack<const BYTES: usize, T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn below<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let result = below(work);
    zeroize::zeroize_stack::<BYTES>();
    result
}

/// What `work` leaves in the 256 KiB of stack below the caller's frame, the deepest byte first.
///
/// If two runs of one closure that differ only in their secrets leave the same bytes, then
/// nothing of the secrets is left.
#[cfg(test)]
#[inline(never)]
#[allow(unsafe_code, reason = "Rust cannot name the memory below the stack pointer")]
pub(crate) fn residue(work: &mut dyn FnMut()) -> std::vec::Vec<u8> {
    const DEPTH: usize = 256 << 10;
    let mut copy = std::vec![0; DEPTH];
    zeroize::zeroize_stack::<{ DEPTH + 4096 }>();
    core::hint::black_box(work)();
    // SAFETY: the source is this thread's stack, mapped since it was just written, and `copy` has
    // room for it. Without `nostack` the compiler keeps nothing below the stack pointer.
    unsafe {
        core::arch::asm!(
            "mov rsi, rsp; sub rsi, rcx; rep movsb",
            inout("rcx") DEPTH => _,
            inout("rdi") copy.as_mut_ptr() => _,
            out("rsi") _,
        );
    }
    copy
}

#[cfg(test)]
mod tests {
    use core::hint::black_box;

    use super::*;

    #[inline(never)]
    fn spill() {
        black_box(&mut [0xa5u8; 2000]);
    }

    #[test]
    fn what_is_spilled_stays_on_the_stack_unless_it_is_wiped() {
        let is_left = |work: &mut dyn FnMut()| residue(work).windows(8).any(|x| x == [0xa5; 8]);
        assert!(is_left(&mut spill));
        assert!(is_left(&mut || wiping_stack::<1024, _>(spill)));
        assert!(!is_left(&mut || wiping_stack::<4096, _>(spill)));
    }
}
