//! For the targets in `fuzz/`: what no input reaches through the encryption.

use super::tickets;
use crate::ALGORITHMS;

/// Whether this is the content of a ticket. If so, writing it and reading it again changes nothing.
pub fn ticket(content: &[u8]) -> bool {
    let rewritten = |content: &[u8]| {
        let (session, client) = tickets::decode(content, &ALGORITHMS)?;
        tickets::encode(&session, client.as_ref())
    };
    let Some(once) = rewritten(content) else { return false };
    assert_eq!(rewritten(&once).as_deref(), Some(&*once));
    assert_eq!(once.len(), content.len());
    true
}

#[test]
fn a_ticket_is_read_only_where_it_holds_its_session() {
    assert!(ticket(b"\0\x02ab") && !ticket(b"\0\x03ab") && !ticket(b"\0\x01ab"));
}
