//! What the tests that compare a kernel with a library share.

use std::{io::Write, ops::Range};

use kemtls_kernels::Cpu;
use kemtls_traits::{CryptoError, Random};

/// The proof that the kernels run. Without one it says, past the harness's capture, that the test
/// is skipped.
#[allow(clippy::explicit_write, reason = "the harness captures `eprintln!`")]
pub(crate) fn cpu() -> Option<Cpu> {
    let cpu = Cpu::enabled();
    if cpu.is_none() {
        assert!(number("KEMTLS_CASES").is_none(), "the kernels cannot run here");
        writeln!(std::io::stderr(), "skipped without AVX-512 IFMA: a comparison of kernels")
            .unwrap();
    }
    cpu
}

/// The seeds of the random cases: `KEMTLS_CASES` of them, from `KEMTLS_FIRST_CASE` on.
pub(crate) fn cases(usual: u64) -> Range<u64> {
    let first = number("KEMTLS_FIRST_CASE").unwrap_or(0);
    first..first + number("KEMTLS_CASES").unwrap_or(usual)
}

fn number(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().expect(variable))
}

/// Repeatable bytes.
pub(crate) struct Seeded(pub(crate) fastrand::Rng);

impl Seeded {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.fill(&mut bytes);
        bytes
    }
}

impl Random for Seeded {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        self.0.fill(bytes);
        Ok(())
    }
}
