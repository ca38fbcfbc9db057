//! HQC's samplers (section 2.6.2): a uniform polynomial, and two ways to choose the positions of a
//! sparse one.

use zeroize::Zeroizing;

use crate::{
    Error,
    hash::{Stream, hash_and_expand},
    ring::{Polynomial, Ring, to_distinct_positions},
    secret::{Buffer, contains_mask, declassify, less_mask, select, zeroed},
};

/// The uniform polynomial h, from its public seed.
pub(super) fn dense(ring: Ring, seed: &[u8]) -> Polynomial {
    let mut bytes = alloc::vec![0; ring.byte_len()];
    Stream::new(ring.kernel, &[seed]).fill(&mut bytes);
    ring.read(&bytes)
}

/// As [`dense`], but also gives SHA3-256 of a longer message in two parts, at no more cost.
pub(super) fn dense_and_hash(
    ring: Ring,
    seed: &[u8],
    message: (&[u8], &[u8]),
) -> Result<(Polynomial, [u8; 32]), Error> {
    let mut polynomial = ring.zero();
    let digest = hash_and_expand(ring.kernel, message, seed, &mut polynomial)?;
    ring.clear_spare_bits(&mut polynomial);
    Ok((polynomial, digest))
}

/// The positions of x or y, uniform by rejection (`vect_sample_fixed_weight1` in v5.0.0).
///
/// Whether a candidate is dropped becomes public. That tells nothing of the positions that are
/// kept, since every set of them is as likely to drop it.
#[allow(clippy::indexing_slicing, reason = "`kept` is public, and below `weight`")]
#[inline(never)] // The constant-time check excuses `declassify` only when this is its caller.
pub(super) fn key_positions(stream: &mut Stream, n: usize, weight: usize) -> Buffer<u32> {
    let n = n as u32;
    let (limit, reciprocal) = ((1 << 24) / n * n, (1 << 32) / u64::from(n));
    let (mut positions, mut kept) = (zeroed(weight), 0);
    let mut bytes = Zeroizing::new([0; 4]);
    while kept < weight {
        stream.fill(&mut bytes[..3]);
        let candidate = u32::from_le_bytes(*bytes);
        // Barrett's reduction, because the time of a division depends on its operands.
        let rest = candidate - n * ((u64::from(candidate) * reciprocal) >> 32) as u32;
        let position = select(less_mask(rest, n), rest, rest.wrapping_sub(n));
        if declassify(less_mask(candidate, limit) & !contains_mask(position, &positions[..kept])) {
            positions[kept] = position;
            kept += 1;
        }
    }
    positions
}

/// The positions of r1, r2 or e, by Algorithm 1. Decapsulation repeats this on a secret seed, so
/// its time must not vary, and it rejects nothing. Section 5.3 bounds the resulting bias.
pub(super) fn encryption_positions(stream: &mut Stream, ring: Ring, weight: usize) -> Buffer<u32> {
    let mut positions = stream.words(weight);
    to_distinct_positions(ring.kernel, &mut positions, ring.n);
    positions
}
