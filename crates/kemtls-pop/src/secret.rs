//! Memory that is wiped, and the places where values become secret or public.

use std::ops::{Deref, DerefMut};

use crate::Error;

/// A slice that is wiped when dropped. It cannot grow, so no reallocation leaves a copy.
pub(crate) struct Buffer<T: Copy + Default>(Box<[T]>);

impl<T: Copy + Default> Buffer<T> {
    pub(crate) fn zeroed(len: usize) -> Self {
        Self(vec![T::default(); len].into_boxed_slice())
    }
}

impl Buffer<u8> {
    pub(crate) fn random(len: usize) -> Result<Self, Error> {
        let mut bytes = Self::zeroed(len);
        getrandom::fill(&mut bytes).map_err(|_| Error::NoRandomness)?;
        memcheck::mark(memcheck::SECRET, &mut *bytes);
        Ok(bytes)
    }

    pub(crate) fn concat(parts: &[&[u8]]) -> Self {
        Self(parts.concat().into_boxed_slice())
    }
}

impl<T: Copy + Default> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Copy + Default> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Copy + Default> Drop for Buffer<T> {
    fn drop(&mut self) {
        kemtls_simd::wipe(&mut self.0);
    }
}

/// Runs `work`, and then overwrites the stack that it used for seeds and spilled registers.
pub(crate) fn wiping_stack<T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn below<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let result = below(work);
    zeroize::zeroize_stack::<{ 32 << 10 }>();
    result
}

/// Says that branches and addresses may depend on `value` from here on. Each use gives its reason.
#[inline(always)]
pub(crate) fn declassify<T: ?Sized>(value: &mut T) {
    memcheck::mark(memcheck::PUBLIC, value);
}

/// Valgrind calls secret bytes undefined, and reports a branch or an address that depends on one.
mod memcheck {
    pub(super) const SECRET: usize = 0x4D43_0001;
    pub(super) const PUBLIC: usize = 0x4D43_0002;

    #[inline(always)]
    #[cfg(not(all(feature = "memcheck", target_arch = "x86_64")))]
    pub(super) fn mark<T: ?Sized>(_: usize, _: &mut T) {}

    #[inline(always)]
    #[cfg(all(feature = "memcheck", target_arch = "x86_64"))]
    #[allow(unsafe_code, reason = "a client request is a sequence of instructions")]
    pub(super) fn mark<T: ?Sized>(request: usize, value: &mut T) {
        let len = size_of_val(value);
        let arguments = [request, std::ptr::from_mut(value).cast::<u8>() as usize, len, 0, 0, 0];
        // SAFETY: the rotations add up to 128 bits and rbx is exchanged with itself, so only the
        // flags change, and rdx under valgrind.
        unsafe {
            std::arch::asm!(
                "rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51; xchg rbx, rbx",
                in("rax") &arguments,
                inout("rdx") 0usize => _,
                options(nostack),
            );
        }
    }
}
