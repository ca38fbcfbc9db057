//! For the targets in `fuzz/`: a line that an outside program might print. None is started.

use super::{Description, description, session};

/// Whether it greets, describes a KEM, or answers a request. No error can steer a terminal.
pub fn external_line(line: &str) -> bool {
    let answer = session::answer(line, [("ciphertext", 2), ("secret", 1)]).map(drop);
    let outcomes = [description::check_version(line), Description::parse(line).map(drop), answer];
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert!(!format!("{error:#}").contains(char::is_control), "{error:?}");
    }
    outcomes.iter().any(Result::is_ok)
}
