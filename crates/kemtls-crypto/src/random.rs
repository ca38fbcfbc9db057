use kemtls_traits::{CryptoError, Random};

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
