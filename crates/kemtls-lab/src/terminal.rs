//! Results as text. Printing here survives a closed pipe, which `println!` does not.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anyhow::{Context, Result};

use crate::view::{Block, Cell, Column, Section, Table, number, plain, wrap};

const LINE_WIDTH: usize = 100;

/// Writes to stdout. A reader that has seen enough, as `head` has, is no failure.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Writes a line to stderr. If that fails, there is nobody left to tell.
pub(crate) fn note(line: impl Display) {
    let _ = io::stderr().write_all(lines(&line.to_string(), "").as_bytes());
}

/// Prints everything, and then the opening answer again, since a terminal shows the end.
pub(crate) fn show(sections: &[Section]) -> Result<()> {
    let mut text = String::new();
    for section in sections {
        text += &titled(&section.title, section.blocks.iter());
    }
    let opening = sections.iter().take(1).flat_map(|section| &section.blocks);
    text +=
        &titled("In short", opening.filter(|it| matches!(it, Block::Answer(_) | Block::Code(_))));
    print(&text)
}

fn titled<'a>(title: &str, blocks: impl Iterator<Item = &'a Block>) -> String {
    let blocks = blocks.filter_map(|block| match block {
        Block::Answer(words) | Block::Text(words) => Some(paragraph(words, "")),
        Block::Note(words) => Some(paragraph(words, "")),
        Block::Code(code) => Some(lines(code, "    ")),
        Block::Table(table) if !table.is_detail() => Some(aligned(table)),
        _ => None,
    });
    let (blocks, title) = (blocks.collect::<Vec<_>>().join("\n"), plain(title));
    let rule = "=".repeat(title.chars().count());
    if blocks.is_empty() { blocks } else { format!("{title}\n{rule}\n\n{blocks}\n") }
}

fn paragraph(words: &str, indent: &str) -> String {
    let fits = |line: &str| indent.len() + line.chars().count() <= LINE_WIDTH;
    lines(&wrap(words, fits).join("\n"), indent)
}

fn lines(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{}\n", plain(line))).collect()
}

fn aligned(table: &Table) -> String {
    let shown = table.main_columns();
    let columns: Vec<_> = shown.map(|(at, column)| padded(column, table.cells(at))).collect();
    let has_units = table.main_columns().any(|(_, column)| !column.unit.is_empty());
    let mut text = format!("{}\n", plain(&table.caption));
    for line in (0..table.rows.len() + 2).filter(|&line| line != 1 || has_units) {
        let cells: Vec<&str> =
            columns.iter().filter_map(|column| column.get(line)).map(String::as_str).collect();
        text += &format!("  {}\n", cells.join("  ").trim_end());
    }
    text
}

/// A column's name, unit and cells, all of one width.
fn padded<'a>(column: &Column, cells: impl Iterator<Item = &'a Cell>) -> Vec<String> {
    let cells = cells.map(|cell| match cell {
        Cell::Estimate(summary) => {
            let margin = summary.margin().map(|margin| format!("±{:.0}%", (margin * 100.0).ceil()));
            format!("{} {:>4}", number(summary.median), margin.unwrap_or_default())
        }
        other => plain(&other.to_string()),
    });
    let texts: Vec<_> =
        [plain(&column.name), plain(&column.unit)].into_iter().chain(cells).collect();
    let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
    let pad = |text: &String| {
        let gap = " ".repeat(width - text.chars().count());
        if column.is_numeric() { gap + text } else { format!("{text}{gap}") }
    };
    texts.iter().map(pad).collect()
}
