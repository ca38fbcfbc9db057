//! Tells valgrind's memcheck which bytes are secret. It calls them undefined, follows them through
//! every instruction, and reports a branch or an address that depends on one.

#![allow(unsafe_code, reason = "a client request is a sequence of instructions")]

// From valgrind's memcheck.h.
const MAKE_UNDEFINED: usize = 0x4D43_0001;
const MAKE_DEFINED: usize = 0x4D43_0002;
const GET_VALIDITY_BITS: usize = 0x4D43_0008;

pub(crate) fn mark_secret(bytes: &mut [u8]) {
    request([MAKE_UNDEFINED, bytes.as_mut_ptr() as usize, bytes.len(), 0, 0, 0]);
}

pub(crate) fn mark_public(bytes: &mut [u8]) {
    request([MAKE_DEFINED, bytes.as_mut_ptr() as usize, bytes.len(), 0, 0, 0]);
}

/// Whether every byte depends on a secret. Outside valgrind none does.
pub(crate) fn is_secret(bytes: &[u8]) -> bool {
    let mut undefined = vec![0u8; bytes.len()];
    let (from, to) = (bytes.as_ptr() as usize, undefined.as_mut_ptr() as usize);
    request([GET_VALIDITY_BITS, from, to, bytes.len(), 0, 0]);
    !undefined.contains(&0)
}

#[cfg(target_arch = "x86_64")]
fn request(arguments: [usize; 6]) {
    // SAFETY: the rotations add up to 128 bits and the exchange is of a register with itself, so a
    // CPU changes only its flags. Valgrind also sets rdx, and writes only to a buffer that the
    // caller holds mutably and whose length it gave.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(),
            inout("rdx") 0usize => _,
            options(nostack),
        );
    }
}

/// On other processors nothing is marked, so the check fails.
#[cfg(not(target_arch = "x86_64"))]
fn request(_: [usize; 6]) {}
