//! The inner steps of the cipher suite: SHA-256's compression, and Poly1305's multiplication.

#[cfg(armv6m)]
mod armv6m;
#[cfg(not(armv6m))]
mod portable;

#[cfg(armv6m)]
pub(crate) use armv6m::{absorb, compress};
#[cfg(not(armv6m))]
pub(crate) use portable::{absorb, compress};

/// Poly1305's state (RFC 8439, section 2.5).
#[repr(C)]
pub(crate) struct Accumulator {
    /// Below 5 × 2¹²⁸.
    pub(crate) sum: [u32; 5],
    /// Clamped, so each word is below 2²⁸.
    pub(crate) r: [u32; 4],
}

/// FIPS 180-4, section 4.2.2.
static ROUND_CONSTANTS: [u32; 64] = fractions_of_roots(3);

/// FIPS 180-4, section 5.3.3.
pub(crate) const INITIAL_HASH: [u32; 8] = fractions_of_roots(2);

/// The first 32 bits behind the point in a root of each of the first primes.
// This runs at compile time only, where a bad index stops the build.
#[allow(clippy::indexing_slicing)]
const fn fractions_of_roots<const LEN: usize>(degree: u32) -> [u32; LEN] {
    let (mut table, mut found, mut number) = ([0; LEN], 0, 2u128);
    while found < LEN {
        let mut divisor = 2;
        while number % divisor != 0 {
            divisor += 1;
        }
        if divisor == number {
            let (mut root, mut bit) = (0u128, 1 << 36);
            while bit > 0 {
                if (root | bit).pow(degree) <= number << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            (table[found], found) = (root as u32, found + 1);
        }
        number += 1;
    }
    table
}
