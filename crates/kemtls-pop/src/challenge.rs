//! The Fiat-Shamir transform: the two digests of the transcript, and the challenge that each gives.

use kemtls_simd::Stream;

use crate::{
    oracle::{Oracle, Tag, length_of},
    secret::declassify,
};

/// h1, over every repetition's commitment (Algorithm 1, line 7).
pub(crate) fn first_digest(
    oracle: &Oracle,
    rho: &[u8],
    ctx1: &[u8],
    commitments: &[u8],
) -> Vec<u8> {
    let parts = [&oracle.salt, rho, &length_of(ctx1), ctx1, commitments];
    let mut digest = oracle.hash(Tag::FirstDigest, &parts);
    // The digest is part of the proof.
    declassify(&mut *digest);
    digest
}

/// h2, over every view's digest (Algorithm 1, line 15).
pub(crate) fn second_digest(
    oracle: &Oracle,
    h1: &[u8],
    public_key: &[u8],
    ctx2: &[u8],
    opened: &[u8],
    views: &[u8],
) -> Vec<u8> {
    let (key_len, ctx2_len) = (length_of(public_key), length_of(ctx2));
    let parts = [&oracle.salt, h1, &key_len, public_key, &ctx2_len, ctx2, opened, views];
    let mut digest = oracle.hash(Tag::SecondDigest, &parts);
    // The digest is part of the proof.
    declassify(&mut *digest);
    digest
}

/// The first challenge (Algorithm 1, line 8): the indices of the values that make the key, and then
/// those of the values to open. Each part is in rising order.
pub(crate) fn opening_order(oracle: &Oracle, h1: &[u8]) -> Vec<u16> {
    let lattice = oracle.parameters.lattice();
    let mut stream = oracle.start(Tag::Opening, &[h1]).finish();
    // A partial Fisher-Yates shuffle, whose first entries are opened.
    let mut shuffled: Vec<u16> = (0..lattice.committed as u16).collect();
    let mut is_opened = vec![false; lattice.committed];
    for t in 0..lattice.opened_count() {
        let left = lattice.committed - t;
        let step = loop {
            let candidate = usize::from(next(&mut stream)) & (left.next_power_of_two() - 1);
            if candidate < left {
                break candidate;
            }
        };
        shuffled.swap(t, t + step);
        is_opened[usize::from(shuffled[t])] = true;
    }

    let (mut order, mut ends) = (shuffled, [0, lattice.values()]);
    for (index, is_opened) in is_opened.into_iter().enumerate() {
        let end = &mut ends[usize::from(is_opened)];
        order[*end] = index as u16;
        *end += 1;
    }
    order
}

/// The second challenge (Algorithm 1, line 16): each repetition's party whose seed stays hidden.
pub(crate) fn hidden_parties(oracle: &Oracle, h2: &[u8]) -> Vec<u32> {
    let (mut stream, parameters) =
        (oracle.start(Tag::HiddenParties, &[h2]).finish(), oracle.parameters);
    (0..parameters.repetitions())
        .map(|_| u32::from(next(&mut stream)) % parameters.parties())
        .collect()
}

fn next(stream: &mut Stream) -> u16 {
    let mut bytes = [0; 2];
    stream.fill(&mut bytes);
    u16::from_le_bytes(bytes)
}
