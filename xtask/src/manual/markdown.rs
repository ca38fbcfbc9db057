//! Parses a page as GitHub does, and keeps the line numbers for messages.

use pulldown_cmark::{Event, Options, Parser};

/// The parser's events, each with the number of the line on which it starts.
pub(super) fn events(page: &str) -> impl Iterator<Item = (usize, Event<'_>)> {
    let line_ends: Vec<usize> = page.match_indices('\n').map(|(offset, _)| offset).collect();
    let events = Parser::new_ext(page, Options::ENABLE_TABLES).into_offset_iter();
    events.map(move |(event, at)| (1 + line_ends.partition_point(|end| *end < at.start), event))
}
