//! SHA-3 and SHAKE256 over several parts, into memory that is wiped.

pub(crate) use kemtls_simd::Function;
use kemtls_simd::Sponge;
use zeroize::Zeroizing;

use crate::{
    Error, Kernel,
    secret::{Buffer, zeroed},
};

/// The first `N` bytes of the digest.
pub(crate) fn hash<const N: usize>(
    kernel: Kernel,
    function: Function,
    parts: &[&[u8]],
) -> Zeroizing<[u8; N]> {
    let mut digest = Zeroizing::new([0; N]);
    absorb(kernel, function, parts).fill(&mut *digest);
    digest
}

fn absorb(kernel: Kernel, function: Function, parts: &[&[u8]]) -> kemtls_simd::Stream {
    let mut sponge = Sponge::new(kernel.keccak, function);
    parts.iter().for_each(|part| sponge.absorb(part));
    sponge.finish()
}

/// Gives SHA3-256 of `message` followed by `last`, and fills `output` with SHAKE256 of `seed`. The
/// two chains of permutations run side by side, so `output` may take no more blocks than the
/// message does. All inputs are public.
#[allow(clippy::indexing_slicing, reason = "the callers' lengths are fixed by their parameters")]
pub(crate) fn hash_and_expand(
    kernel: Kernel,
    (message, last): (&[u8], &[u8]),
    seed: &[u8],
    output: &mut [u64],
) -> Result<[u8; 32], Error> {
    const RATE: usize = Function::SHA3_256.rate();
    let padded = |parts: &[&[u8]], function: Function| {
        let mut bytes = parts.concat();
        bytes.push(function.suffix());
        let len = bytes.len().next_multiple_of(RATE);
        bytes.resize(len, 0);
        bytes[len - 1] |= 0x80;
        bytes
    };
    let mut states = [[0; 2]; 25];
    let add = |states: &mut [[u64; 2]; 25], lane: usize, block: &[u8]| {
        for (words, bytes) in states.iter_mut().zip(block.as_chunks().0) {
            words[lane] ^= u64::from_le_bytes(*bytes);
        }
    };

    add(&mut states, 1, &padded(&[seed], Function::SHAKE256));
    let mut outputs = output.chunks_mut(RATE / 8);
    for block in padded(&[message, last], Function::SHA3_256).chunks(RATE) {
        add(&mut states, 0, block);
        kernel.keccak.permute2(&mut states);
        for (word, words) in outputs.next().unwrap_or_default().iter_mut().zip(&states) {
            *word = words[1];
        }
    }
    if outputs.next().is_some() {
        return Err(Error::Internal);
    }
    Ok(core::array::from_fn(|i| states[i / 8][0].to_le_bytes()[i % 8]))
}

/// SHAKE256's output, read in order with nothing skipped.
pub(crate) struct Stream(kemtls_simd::Stream);

impl Stream {
    pub(crate) fn new(kernel: Kernel, parts: &[&[u8]]) -> Self {
        Self(absorb(kernel, Function::SHAKE256, parts))
    }

    pub(crate) fn fill(&mut self, bytes: &mut [u8]) {
        self.0.fill(bytes);
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Buffer<u8> {
        let mut bytes = zeroed(len);
        self.fill(&mut bytes);
        bytes
    }

    /// Little-endian words.
    pub(crate) fn words(&mut self, count: usize) -> Buffer<u32> {
        let (bytes, mut words) = (self.bytes(4 * count), zeroed(count));
        for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
            *word = u32::from_le_bytes(*bytes);
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded::portable;

    #[test]
    fn an_output_that_outlasts_the_message_is_refused_and_not_left_partly_zero() {
        let expand =
            |output: &mut [u64]| hash_and_expand(portable(), (b"a", b"b"), b"seed", output);
        assert!(expand(&mut [0; 17]).is_ok());
        assert_eq!(expand(&mut [0; 18]), Err(Error::Internal));
    }
}
