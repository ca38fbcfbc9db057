//! Vectors as bits: each entry in up to 16 bits, the least significant first, padded with zeros.

pub(crate) const fn packed_len(bits: usize, count: usize) -> usize {
    (bits * count).div_ceil(8)
}

/// `bytes` has [`packed_len`], and every value fits in `bits`.
pub(crate) fn pack(bits: usize, values: &[u16], bytes: &mut [u8]) {
    // Eight values are `bits` whole bytes.
    let group = |values: &[u16]| {
        let half = |values: &[u16]| values.iter().rfold(0, |all, &v| all << bits | u64::from(v));
        let (low, high) = values.split_at(values.len().min(4));
        (u128::from(half(high)) << (4 * bits) | u128::from(half(low))).to_le_bytes()
    };
    let wide = bytes.len().saturating_sub(16) / bits;
    for (i, values) in values.as_chunks::<8>().0[..wide].iter().enumerate() {
        bytes[i * bits..][..16].copy_from_slice(&group(values));
    }
    for (values, bytes) in values[8 * wide..].chunks(8).zip(bytes[bits * wide..].chunks_mut(bits)) {
        bytes.copy_from_slice(&group(values)[..bytes.len()]);
    }
}

/// `bytes` has [`packed_len`].
pub(crate) fn unpack(bits: usize, bytes: &[u8], count: usize) -> impl Iterator<Item = u16> {
    (0..count).map(move |i| {
        let rest = &bytes[i * bits / 8..];
        let word = match rest.first_chunk() {
            Some(word) => u32::from_le_bytes(*word),
            None => rest.iter().rfold(0, |all, &byte| all << 8 | u32::from(byte)),
        };
        (word >> (i * bits % 8) & ((1 << bits) - 1)) as u16
    })
}

pub(crate) fn has_zero_padding(bits: usize, bytes: &[u8], count: usize) -> bool {
    let used = bits * count % 8;
    used == 0 || bytes.last().is_some_and(|last| last >> used == 0)
}
