use kemtls_traits::{CryptoError, Random};
use zeroize::Zeroize;

/// The operating system's random source.
///
/// It keeps no state in the process, so a fork cannot repeat its output, and it has no start-up
/// cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemRandom;

impl Random for SystemRandom {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        getrandom::fill(bytes).map_err(|_| CryptoError::NoRandomness)
    }
}

/// A source for one connection, which asks another for `LEN` bytes at a time. Each system call costs
/// about as much as 250 bytes do, and a first flight makes up to five small draws.
#[derive(Default)]
pub struct BatchedRandom<const LEN: usize, R = SystemRandom> {
    source: R,
    batch: Option<Box<Batch<LEN>>>,
}

struct Batch<const LEN: usize> {
    bytes: [u8; LEN],
    used: usize,
}

impl<const LEN: usize> Drop for Batch<LEN> {
    fn drop(&mut self) {
        self.bytes.as_mut_slice().zeroize();
    }
}

impl<const LEN: usize, R: Random> Random for BatchedRandom<LEN, R> {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        if self.batch.is_none() && bytes.len() < LEN {
            let mut batch = Box::new(Batch { bytes: [0; LEN], used: 0 });
            self.source.fill(&mut batch.bytes)?;
            self.batch = Some(batch);
        }
        if let Some(batch) = &mut self.batch
            && let Some(drawn) = batch.bytes.get(batch.used..batch.used + bytes.len())
        {
            bytes.copy_from_slice(drawn);
            batch.used += bytes.len();
            return Ok(());
        }
        self.source.fill(bytes)
    }

    fn discard_unused(&mut self) {
        self.batch = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives 1, 2, 3 and so on, and fails if asked for more than 255 bytes in all.
    #[derive(Default)]
    struct Counting {
        last: u8,
        draws: usize,
    }

    impl Random for Counting {
        fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
            self.draws += 1;
            for byte in bytes {
                self.last = self.last.checked_add(1).ok_or(CryptoError::NoRandomness)?;
                *byte = self.last;
            }
            Ok(())
        }
    }

    /// The bytes, and how often the source has been asked so far.
    fn draw<const LEN: usize>(
        from: &mut BatchedRandom<LEN, Counting>,
        len: usize,
    ) -> (Vec<u8>, usize) {
        let mut bytes = vec![0; len];
        from.fill(&mut bytes).unwrap();
        (bytes, from.source.draws)
    }

    #[test]
    fn small_draws_share_a_batch_and_no_byte_is_given_twice_or_after_it_was_discarded() {
        let random = &mut BatchedRandom::<6, Counting>::default();
        assert_eq!(draw(random, 2), (vec![1, 2], 1));
        assert_eq!(draw(random, 2), (vec![3, 4], 1));
        assert_eq!(draw(random, 3), (vec![7, 8, 9], 2));
        assert_eq!(draw(random, 1), (vec![5], 2));
        random.discard_unused();
        assert_eq!(draw(random, 1), (vec![10], 3));
    }

    #[test]
    fn a_batch_that_could_not_be_filled_is_never_used() {
        let mut random = BatchedRandom::<300, Counting>::default();
        for _ in 0..2 {
            assert_eq!(random.fill(&mut [0]), Err(CryptoError::NoRandomness));
        }
    }
}
