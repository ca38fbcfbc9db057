//! Counts a suite's cases, and the helpers with which they are written.

use std::{collections::BTreeSet, fmt};

use anyhow::{Result, ensure};
use kemtls_traits::{CryptoError, Random};

#[derive(Default)]
pub(super) struct Suite {
    passed: usize,
    failures: Vec<String>,
    passed_over: BTreeSet<String>,
}

impl Suite {
    /// A suite that stops early, or that checks nothing, has failed.
    pub(super) fn run(check: super::Check) -> Self {
        let mut suite = Self::default();
        match check(&mut suite) {
            Err(error) => suite.failures.push(format!("{error:#}")),
            Ok(()) if suite.passed + suite.failed() == 0 => {
                suite.failures.push("no case was checked".into());
            }
            Ok(()) => {}
        }
        suite
    }

    /// Runs one case. The suite goes on after a failure.
    pub(super) fn case(&mut self, name: impl fmt::Display, case: impl FnOnce() -> Result<()>) {
        match case() {
            Ok(()) => self.passed += 1,
            Err(error) => self.failures.push(format!("{name}: {error:#}")),
        }
    }

    /// Names something in the file that this project does not implement.
    pub(super) fn pass_over(&mut self, what: impl fmt::Display) {
        self.passed_over.insert(what.to_string());
    }

    pub(super) fn passed(&self) -> usize {
        self.passed
    }

    pub(super) fn failed(&self) -> usize {
        self.failures.len()
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>3} ok, {} bad", self.passed, self.failed())?;
        if !self.passed_over.is_empty() {
            let names: Vec<&str> = self.passed_over.iter().map(String::as_str).collect();
            write!(f, "; not ours: {}", names.join(", "))?;
        }
        self.failures.iter().try_for_each(|failure| write!(f, "\n  FAILED {failure}"))
    }
}

/// Fails unless the two are equal, and says where they part.
pub(super) fn same(what: &str, ours: &[u8], expected: &[u8]) -> Result<()> {
    let at = ours.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let (len, expected_len) = (ours.len(), expected.len());
    ensure!(ours == expected, "{what} differs at byte {at} ({len} bytes, {expected_len} expected)");
    Ok(())
}

/// Gives out a vector's random bytes in order, and fails past their end.
pub(super) struct Replay<'a>(pub(super) &'a [u8]);

impl Random for Replay<'_> {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        bytes.copy_from_slice(self.0.split_off(..bytes.len()).ok_or(CryptoError::NoRandomness)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vectors::load;

    #[test]
    fn a_suite_that_checks_nothing_fails() {
        assert_eq!(Suite::run(|_| Ok(())).failed(), 1);
    }

    #[test]
    fn a_missing_file_fails_its_suite() {
        assert_eq!(Suite::run(|_| load::json("absent.json").map(drop)).failed(), 1);
    }

    #[test]
    fn a_suite_goes_on_after_a_wrong_answer() {
        let suite = Suite::run(|suite| {
            suite.case("short", || same("secret", &[1], &[1, 2]));
            suite.case("right", || same("secret", &[1], &[1]));
            Ok(())
        });
        assert_eq!((suite.passed(), suite.failed()), (1, 1));
    }
}
