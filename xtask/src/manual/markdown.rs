//! Tells a page's prose from its fenced blocks.

use anyhow::{Result, ensure};

pub(super) enum Line<'a> {
    Prose(&'a str),
    Fence,
    Code { language: &'a str, text: &'a str },
}

/// Each line, with its number.
pub(super) fn lines(page: &str) -> Result<Vec<(usize, Line<'_>)>> {
    let (mut lines, mut open) = (Vec::new(), None);
    for (number, text) in (1..).zip(page.lines()) {
        let fence = ["```", "~~~"].iter().find_map(|marks| text.trim().strip_prefix(marks));
        let line = match (open, fence) {
            (None, None) => Line::Prose(text),
            (None, Some(language)) => {
                open = Some(language);
                Line::Fence
            }
            (Some(_), Some("")) => {
                open = None;
                Line::Fence
            }
            (Some(language), _) => Line::Code { language, text },
        };
        lines.push((number, line));
    }
    ensure!(open.is_none(), "its last block is not closed");
    Ok(lines)
}
