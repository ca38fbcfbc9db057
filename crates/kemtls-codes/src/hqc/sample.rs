//! HQC's three samplers.

use zeroize::Zeroizing;

use crate::{
    hash::{Stream, hash_and_expand},
    ring::{Polynomial, Ring, spread},
    secret::{Buffer, declassify, held_mask, less_mask, select, zeroed},
};

pub(super) fn dense(ring: Ring, seed: &[u8]) -> Polynomial {
    let mut bytes = alloc::vec![0; ring.byte_len()];
    Stream::new(ring.kernel, &[seed]).fill(&mut bytes);
    ring.read(&bytes)
}

/// The same, and meanwhile SHA3-256 of a longer message in two parts.
pub(super) fn dense_and_hash(
    ring: Ring,
    seed: &[u8],
    message: (&[u8], &[u8]),
) -> (Polynomial, [u8; 32]) {
    let mut polynomial = ring.zero();
    let digest = hash_and_expand(ring.kernel, message, seed, &mut polynomial);
    ring.clear_spare_bits(&mut polynomial);
    (polynomial, digest)
}

/// Uniform positions, by rejection. Whether a candidate is dropped becomes public. That tells
/// nothing of the positions kept, since every set of them is as likely to drop it.
#[allow(clippy::indexing_slicing, reason = "`held` is public, and below `weight`")]
#[inline(never)] // The constant-time check excuses `declassify` only when this is its caller.
pub(super) fn key_positions(stream: &mut Stream, n: usize, weight: usize) -> Buffer<u32> {
    let n = n as u32;
    let (limit, reciprocal) = ((1 << 24) / n * n, (1 << 32) / u64::from(n));
    let (mut positions, mut held) = (zeroed(weight), 0);
    let mut bytes = Zeroizing::new([0; 4]);
    while held < weight {
        stream.fill(&mut bytes[..3]);
        let candidate = u32::from_le_bytes(*bytes);
        // Barrett's reduction, because the time of a division depends on its operands.
        let rest = candidate - n * ((u64::from(candidate) * reciprocal) >> 32) as u32;
        let position = select(less_mask(rest, n), rest, rest.wrapping_sub(n));
        if declassify(less_mask(candidate, limit) & !held_mask(position, &positions[..held])) {
            positions[held] = position;
            held += 1;
        }
    }
    positions
}

/// Decapsulation repeats this on a secret seed, so it rejects nothing.
pub(super) fn encryption_positions(stream: &mut Stream, ring: Ring, weight: usize) -> Buffer<u32> {
    let mut positions = stream.words(weight);
    spread(ring.kernel, &mut positions, ring.n);
    positions
}
