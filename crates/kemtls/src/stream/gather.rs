//! Packs the slices of a vectored write into full records.

use std::io::IoSlice;

/// The most plaintext in a record (RFC 8446, section 5.1).
const RECORD: usize = 16 * 1024;

/// Passes up to `limit` bytes of `slices` to `encrypt`, and returns how many.
///
/// Each call of `encrypt` starts a new record, which costs 22 bytes and a call of the cipher. So
/// short slices are copied together first. Whole records within a slice need no copy.
pub(super) fn gather<E>(
    slices: &[IoSlice<'_>],
    limit: usize,
    mut encrypt: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<usize, E> {
    let mut filled = slices.iter().map(|slice| &**slice).filter(|slice| !slice.is_empty());
    let first = filled.next().unwrap_or_default();
    if first.len() >= limit || filled.next().is_none() {
        let (data, _) = first.split_at(first.len().min(limit));
        return encrypt(data).map(|()| data.len());
    }
    gather_several(slices, limit, encrypt)
}

/// This is a function of its own so that a plain write does not pay for the room on the stack.
#[inline(never)]
fn gather_several<E>(
    slices: &[IoSlice<'_>],
    limit: usize,
    mut encrypt: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<usize, E> {
    let (mut record, mut record_len, mut total) = ([0; RECORD], 0, 0);
    for slice in slices {
        let (mut rest, _) = slice.split_at(slice.len().min(limit - total));
        total += rest.len();
        while !rest.is_empty() {
            if record_len == 0 && rest.len() >= RECORD {
                let whole;
                (whole, rest) = rest.split_at(rest.len() - rest.len() % RECORD);
                encrypt(whole)?;
                continue;
            }
            let (piece, room) =
                (rest.len().min(RECORD - record_len), record.split_at_mut(record_len).1);
            let from;
            (from, rest) = rest.split_at(piece);
            room.split_at_mut(piece).0.copy_from_slice(from);
            record_len = (record_len + piece) % RECORD;
            if record_len == 0 {
                encrypt(&record)?;
            }
        }
    }
    if record_len > 0 {
        encrypt(record.split_at(record_len).0)?;
    }
    Ok(total)
}
