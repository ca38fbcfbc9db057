//! For the targets in `fuzz/`: a line that a program might print. No program is started.

use crate::{Description, description, session};

/// Whether the line greets, describes a KEM, or answers a request. It panics if an error
/// message holds a character that could steer a terminal.
pub fn external_line(line: &str) -> bool {
    let answer = session::answer(line, [("ciphertext", 2), ("secret", 1)]).map(drop);
    let outcomes = [description::check_version(line), Description::parse(line).map(drop), answer];
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert!(!format!("{error:#}").contains(char::is_control), "{error:?}");
    }
    outcomes.iter().any(Result::is_ok)
}

#[test]
fn an_answer_is_taken_only_with_values_of_the_right_sizes() {
    assert!(external_line("ok 5 00ff 01") && !external_line("ok 5 00 01"));
}
