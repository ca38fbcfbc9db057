//! AES and SHA-2 that use no instruction made for them: PQClean's portable C
//! from `pqcrypto-internals`. Rust's crates choose their code when they are built, so one program cannot have both.

#![allow(unsafe_code, reason = "these are bindings to C")]

use kemtls_micro::study::Primitives;
use pqcrypto_internals as _;

/// `aes256ctx` of PQClean's `aes.h`. Cargo.toml pins the version that has this form.
#[repr(C)]
pub(super) struct Aes([u64; 120]);

unsafe extern "C" {
    fn aes256_ecb_keyexp(expanded: *mut Aes, key: *const u8);
    fn aes256_ecb(out: *mut u8, input: *const u8, blocks: usize, key: *const Aes);
    fn sha256(out: *mut u8, input: *const u8, len: usize);
    fn sha512(out: *mut u8, input: *const u8, len: usize);
}

pub(super) struct Software;

impl Primitives for Software {
    type Aes = Aes;

    fn aes(key: &[u8; 32]) -> Aes {
        let mut expanded = Aes([0; 120]);
        // SAFETY: it reads 32 bytes, and fills one context.
        unsafe { aes256_ecb_keyexp(&mut expanded, key.as_ptr()) };
        expanded
    }

    fn encrypt(aes: &Aes, blocks: &mut [[u8; 16]]) {
        let start = blocks.as_mut_ptr().cast::<u8>();
        // SAFETY: it stays within the blocks, and reads each before it writes that one.
        unsafe { aes256_ecb(start, start, blocks.len(), aes) };
    }

    fn sha256(parts: [&[u8]; 2], out: &mut [u8; 32]) {
        let message = parts.concat();
        // SAFETY: it reads the message, and writes 32 bytes.
        unsafe { sha256(out.as_mut_ptr(), message.as_ptr(), message.len()) };
    }

    fn sha512(parts: [&[u8]; 2], out: &mut [u8; 64]) {
        let message = parts.concat();
        // SAFETY: it reads the message, and writes 64 bytes.
        unsafe { sha512(out.as_mut_ptr(), message.as_ptr(), message.len()) };
    }
}
