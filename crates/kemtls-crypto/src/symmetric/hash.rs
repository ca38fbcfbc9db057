//! SHA-256, SHA-384 and HMAC, as padding around the `sha2` crate's compression functions.
//!
//! A handshake computes dozens of HMACs of less than a block. Keeping only the two chaining values
//! of a key makes each cost two compressions and one buffer.
//!
//! A compression waits on its own rounds for most of its time. Two independent ones that are called
//! back to back overlap, and take a quarter longer than one, provided that both blocks are written
//! before the first begins.

use core::{any::Any, marker::PhantomData};

use kemtls_traits::{Digest, Hash, HashState, HmacKey};
use sha2::block_api::{compress256, compress512};
use zeroize::Zeroize;

use crate::tuned::{self, PendingHash};

pub(crate) static SHA256: Sha2<Chain256, 64> = Sha2(PhantomData);
pub(crate) static SHA384: Sha2<Chain384, 128> = Sha2(PhantomData);

pub(crate) struct Sha2<C, const BLOCK: usize>(PhantomData<C>);

/// The chaining value of a hash with blocks of `BLOCK` bytes.
pub(crate) trait Chain<const BLOCK: usize>: Clone + Send + Sync + 'static {
    const NAME: &'static str;
    const OUTPUT_LEN: usize;
    const INITIAL: Self;

    fn compress(&mut self, blocks: &[[u8; BLOCK]]);

    /// Puts the digest at the start of `block`, and nothing after it.
    fn write(&self, block: &mut [u8; BLOCK]);
}

macro_rules! chain {
    ($chain:ident, $name:literal, $word:ty, $block:literal, $len:literal, $compress:ident, $initial:expr) => {
        #[derive(Clone)]
        pub(crate) struct $chain([$word; 8]);

        impl Chain<$block> for $chain {
            const NAME: &'static str = $name;
            const OUTPUT_LEN: usize = $len;
            const INITIAL: Self = Self($initial);

            #[inline]
            fn compress(&mut self, blocks: &[[u8; $block]]) {
                $compress(&mut self.0, blocks);
            }

            #[inline]
            fn write(&self, block: &mut [u8; $block]) {
                let words = self.0.iter().take($len / size_of::<$word>());
                for (bytes, word) in block.as_chunks_mut().0.iter_mut().zip(words) {
                    *bytes = word.to_be_bytes();
                }
            }
        }

        impl Drop for $chain {
            #[inline]
            fn drop(&mut self) {
                self.0.as_mut_slice().zeroize();
            }
        }
    };
}

// FIPS 180-4, sections 5.3.3 and 5.3.4.
chain! { Chain256, "SHA-256", u32, 64, 32, compress256, [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
]}
chain! { Chain384, "SHA-384", u64, 128, 48, compress512, [
    0xcbbb9d5dc1059ed8, 0x629a292a367cd507, 0x9159015a3070dd17, 0x152fecd8f70e5939,
    0x67332667ffc00b31, 0x8eb44a8768581511, 0xdb0c2e0d64f98fa7, 0x47b5481dbefa4fa4,
]}

impl<C: Chain<BLOCK>, const BLOCK: usize> Hash for Sha2<C, BLOCK> {
    fn name(&self) -> &'static str {
        C::NAME
    }

    fn output_len(&self) -> usize {
        C::OUTPUT_LEN
    }

    fn hash(&self, parts: &[&[u8]]) -> Digest {
        let mut state = State::resume(C::INITIAL, 0);
        parts.iter().for_each(|part| state.absorb(part));
        state.finish()
    }

    fn start(&self) -> Box<dyn HashState> {
        Box::new(State::resume(C::INITIAL, 0))
    }

    fn hmac_key(&self, key: &[u8]) -> Box<dyn HmacKey> {
        let mut block = [0; BLOCK];
        if key.len() > BLOCK {
            copy_prefix(&mut block, &self.hash(&[key]));
        } else {
            copy_prefix(&mut block, key);
        }
        let mut blocks = [[0x36; BLOCK], [0x5c; BLOCK]];
        for padded in &mut blocks {
            padded.iter_mut().zip(&block).for_each(|(pad, key)| *pad ^= key);
        }
        let mut hmac = Box::new(Hmac { inner: C::INITIAL, outer: C::INITIAL });
        hmac.inner.compress(core::slice::from_ref(&blocks[0]));
        hmac.outer.compress(core::slice::from_ref(&blocks[1]));
        block.as_mut_slice().zeroize();
        blocks.as_flattened_mut().zeroize();
        hmac
    }
}

#[derive(Clone)]
struct State<C, const BLOCK: usize> {
    chain: C,
    /// The last `len % BLOCK` bytes, and zeros after them.
    pending: [u8; BLOCK],
    len: u64,
}

impl<C: Chain<BLOCK>, const BLOCK: usize> State<C, BLOCK> {
    #[inline(always)]
    fn resume(chain: C, len: usize) -> Self {
        Self { chain, pending: [0; BLOCK], len: len as u64 }
    }

    #[inline(always)]
    fn used(&self) -> usize {
        (self.len % BLOCK as u64) as usize
    }

    #[inline(always)]
    fn absorb(&mut self, data: &[u8]) {
        let free = self.pending.get_mut((self.len % BLOCK as u64) as usize..).unwrap_or_default();
        self.len = self.len.wrapping_add(data.len() as u64);
        let rest = data.get(free.len()..);
        copy_prefix(free, data);
        if let Some(rest) = rest {
            self.flush();
            let (blocks, tail) = rest.as_chunks();
            if !blocks.is_empty() {
                self.chain.compress(blocks);
            }
            copy_prefix(&mut self.pending, tail);
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        self.chain.compress(core::slice::from_ref(&self.pending));
        self.pending = [0; BLOCK];
    }

    /// Pads (FIPS 180-4, section 5.1), which leaves the last block pending.
    #[inline(always)]
    fn pad(&mut self) {
        let used = self.used();
        if let Some(marker) = self.pending.get_mut(used) {
            *marker = 0x80;
        }
        // The length field takes an eighth of a block.
        if used >= BLOCK - BLOCK / 8 {
            self.flush();
        }
        if let Some(bits) = self.pending.last_chunk_mut() {
            *bits = self.len.wrapping_mul(8).to_be_bytes();
        }
    }

    /// Pads and compresses the last block of each, and leaves its digest as all that is pending.
    #[inline(always)]
    fn end<const N: usize>(states: &mut [Self; N]) {
        states.iter_mut().for_each(Self::pad);
        for state in &mut *states {
            state.chain.compress(core::slice::from_ref(&state.pending));
        }
        for state in states {
            state.pending = [0; BLOCK];
            state.chain.write(&mut state.pending);
        }
    }

    #[inline(always)]
    fn digest(&self) -> Digest {
        Digest::new(self.pending.get(..C::OUTPUT_LEN).unwrap_or_default())
    }

    #[inline(always)]
    fn finish(&mut self) -> Digest {
        Self::end(core::array::from_mut(self));
        self.digest()
    }
}

impl<C: Chain<BLOCK>, const BLOCK: usize> HashState for State<C, BLOCK> {
    fn update(&mut self, data: &[u8]) {
        self.absorb(data);
    }

    fn update_beside(&mut self, parts: &[&[u8]], work: &mut dyn FnMut(&mut dyn Any)) {
        if let Some(sha256) = (self as &mut dyn Any).downcast_mut::<State<Chain256, 64>>()
            && let Some(most) = tuned::bytes_hashed_in_ladder()
        {
            return sha256.absorb_beside(parts, most, work);
        }
        parts.iter().for_each(|part| self.update(part));
        work(&mut ());
    }

    fn current(&self) -> Digest {
        self.clone().finish()
    }
}

impl State<Chain256, 64> {
    /// Offers `work` the last bytes of the parts, at most `most` of them, as a [`PendingHash`].
    fn absorb_beside(&mut self, parts: &[&[u8]], most: usize, work: &mut dyn FnMut(&mut dyn Any)) {
        let total: usize = parts.iter().map(|part| part.len()).sum();
        // The bytes before those end a block, unless there are too few for that.
        let mut first =
            (self.used() + total.saturating_sub(most)).next_multiple_of(64) - self.used();
        let mut bytes = Vec::with_capacity(total.saturating_sub(first));
        for part in parts {
            let (now, later) = part.split_at(first.min(part.len()));
            self.update(now);
            first -= now.len();
            bytes.extend_from_slice(later);
        }
        let mut pending = PendingHash { chain: self.chain.0, bytes, hashed: 0 };
        work(&mut pending);
        self.chain.0 = pending.chain;
        self.len = self.len.wrapping_add(pending.hashed as u64);
        self.update(pending.bytes.get(pending.hashed..).unwrap_or_default());
    }
}

impl<C, const BLOCK: usize> Drop for State<C, BLOCK> {
    #[inline]
    fn drop(&mut self) {
        self.pending.as_mut_slice().zeroize();
    }
}

/// The chaining values after the key's two padded blocks (RFC 2104, section 4).
struct Hmac<C, const BLOCK: usize> {
    inner: C,
    outer: C,
}

impl<C: Chain<BLOCK>, const BLOCK: usize> Hmac<C, BLOCK> {
    #[inline(always)]
    fn sign_each<const N: usize>(&self, messages: [&[&[u8]]; N]) -> [Digest; N] {
        let mut states = [(); N].map(|()| State::resume(self.inner.clone(), BLOCK));
        for (state, parts) in states.iter_mut().zip(messages) {
            parts.iter().for_each(|part| state.absorb(part));
        }
        State::end(&mut states);
        for state in &mut states {
            // The inner digest already lies where the outer hash wants its input.
            state.chain = self.outer.clone();
            state.len = (BLOCK + C::OUTPUT_LEN) as u64;
        }
        State::end(&mut states);
        states.each_ref().map(State::digest)
    }
}

impl<C: Chain<BLOCK>, const BLOCK: usize> HmacKey for Hmac<C, BLOCK> {
    fn sign(&self, parts: &[&[u8]]) -> Digest {
        let [tag] = self.sign_each([parts]);
        tag
    }

    fn sign_two(&self, first: &[&[u8]], second: &[&[u8]]) -> [Digest; 2] {
        self.sign_each([first, second])
    }
}

/// Copies as much as both have room for.
#[inline(always)]
fn copy_prefix(to: &mut [u8], from: &[u8]) {
    let len = to.len().min(from.len());
    if let (Some(to), Some(from)) = (to.get_mut(..len), from.get(..len)) {
        to.copy_from_slice(from);
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::digest;

    use super::*;

    #[test]
    fn the_digest_is_the_same_however_much_of_a_pending_hash_is_done() {
        let random = &mut fastrand::Rng::with_seed(1);
        let data: Vec<u8> = (0..2000).map(|_| random.u8(..)).collect();
        for _ in 0..2000 {
            let mut rest = &data[..];
            let [before, first, second, after] = [130, 700, 700, 70]
                .map(|most| rest.split_off(..random.usize(..most) >> random.u8(..5)).unwrap());
            let (most, mut state) = (64 * random.usize(..12), State::resume(Chain256::INITIAL, 0));
            state.update(before);
            state.absorb_beside(&[first, &[], second], most, &mut |pending| {
                let PendingHash { chain, bytes, hashed } = pending.downcast_mut().unwrap();
                assert!(bytes.len() <= most);
                *hashed = 64 * random.usize(..=bytes.len() / 64);
                compress256(chain, bytes[..*hashed].as_chunks().0);
            });
            state.update(after);
            let whole = &data[..data.len() - rest.len()];
            assert_eq!(*state.current(), *digest::digest(&digest::SHA256, whole).as_ref());
        }
    }
}
