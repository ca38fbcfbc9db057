//! For the targets in `fuzz/`: what a lab server reads before TLS. No key is made.

use kemtls::ALGORITHMS;

use super::{control::Question, serving};

/// Whether this is the start of a ClientHello with a name, or a question that can be answered.
pub fn server_opening(bytes: &[u8]) -> bool {
    let is_question = serving::question(bytes)
        .is_ok_and(|Question::Prepare(setup)| setup.resolve(&ALGORITHMS).is_ok());
    is_question || serving::server_name(bytes).is_some()
}
