//! Leaks that the checks must find.

use std::hint::black_box;

#[inline(never)]
pub(crate) fn planted_branch(secret: &[u8]) {
    black_box(secret.iter().position(|&byte| byte < 32));
}

#[inline(never)]
pub(crate) fn planted_address(secret: &[u8]) {
    let table = black_box([1u8; 256]);
    black_box(secret.first().and_then(|&byte| table.get(usize::from(byte)).copied()));
}

/// The classic fault in a KEM: comparing two ciphertexts only as far as they agree.
#[inline(never)]
pub(crate) fn planted_early_exit(received: &[u8], expected: &[u8]) {
    black_box(received.iter().zip(expected).position(|(a, b)| a != b));
}

/// The classic fault on a curve: an addition for each bit of the scalar that is set.
#[inline(never)]
#[cfg(target_arch = "x86_64")]
pub(crate) fn planted_double_and_add(scalar: &[u8]) {
    for bit in scalar.iter().flat_map(|byte| (0..8).map(move |at| byte >> at & 1)) {
        if bit == 1 {
            black_box(bit);
        }
    }
}
