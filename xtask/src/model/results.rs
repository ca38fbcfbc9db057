//! Reads the verdicts in ProVerif's output, and compares them with the expected ones.

use std::fmt;

use anyhow::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    True,
    /// The prover has a trace against it.
    False,
    /// It has neither a proof nor a trace. No run expects this.
    Unproved,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::True => "true",
            Self::False => "false",
            Self::Unproved => "unproved",
        })
    }
}

/// Fails unless the output has one result for each of these queries, and each is `expected`.
pub(super) fn compare(queries: &[&str], expected: Verdict, output: &str) -> Result<()> {
    let found = verdicts(output);
    let (results, named) = (found.len(), queries.len());
    ensure!(results == named, "there are {results} results for {named} named queries");
    let wrong = queries.iter().zip(found).filter(|(_, found)| *found != expected);
    let wrong: Vec<_> = wrong.map(|(name, found)| format!("{name} is {found}")).collect();
    ensure!(wrong.is_empty(), "{}, but should be {expected}", wrong.join(", "));
    Ok(())
}

fn verdicts(output: &str) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    let mut has_trace = false;
    for line in output.lines() {
        // A trace that rests on an assumption has a longer line.
        has_trace |= line == "A trace has been found.";
        // A result in brackets is a remark on the one before it.
        let Some(result) = line.strip_prefix("RESULT ").filter(|it| !it.starts_with('(')) else {
            continue;
        };
        // ProVerif never calls an equivalence false, but shows the step at which the worlds part.
        let worlds_part = has_trace && result.starts_with("Observational equivalence");
        verdicts.push(if result.ends_with(" is true.") {
            Verdict::True
        } else if result.ends_with(" is false.") || worlds_part {
            Verdict::False
        } else {
            Verdict::Unproved
        });
        has_trace = false;
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    const PROOF: &str = "RESULT event(A) ==> event(B) is true.\n";
    const ATTACK: &str = "A trace has been found.\nRESULT inj-event(A) ==> inj-event(B) is false.\n\
                          RESULT (but event(A) ==> event(B) is true.)\n";

    #[test]
    fn a_missing_extra_opposite_or_unproved_result_fails() {
        let check = |expected, parts: &[&str]| {
            compare(&["a", "b"], expected, &parts.concat()).map_err(|it| it.to_string())
        };
        check(True, &[PROOF, PROOF]).unwrap();
        check(False, &[ATTACK, ATTACK]).unwrap();
        assert!(check(True, &[PROOF]).unwrap_err().contains("1 results for 2"));
        assert!(check(True, &[PROOF; 3]).unwrap_err().contains("3 results for 2"));
        assert_eq!(check(True, &[PROOF, ATTACK]).unwrap_err(), "b is false, but should be true");
        assert_eq!(check(False, &[PROOF, ATTACK]).unwrap_err(), "a is true, but should be false");
        let unproved = "A trace has been found.\nRESULT event(A) ==> event(B) cannot be proved.\n";
        assert!(check(True, &[PROOF, unproved]).unwrap_err().starts_with("b is unproved"));
        assert!(check(False, &[ATTACK, unproved]).unwrap_err().starts_with("b is unproved"));
    }

    #[test]
    fn an_equivalence_is_false_only_with_a_trace_of_its_own_that_assumes_nothing() {
        let after = |text| {
            verdicts(&format!("{text}\nRESULT Observational equivalence cannot be proved.\n")).pop()
        };
        assert_eq!(after("A trace has been found."), Some(False));
        assert_eq!(
            after("A trace has been found, assuming the following hypothesis:"),
            Some(Unproved)
        );
        assert_eq!(after(ATTACK), Some(Unproved));
    }
}
