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

pub(crate) fn show(sections: &[Section]) -> Result<()> {
    let mut text = String::new();
    for section in sections {
        let mut blocks = Vec::new();
        for block in &section.blocks {
            blocks.push(match block {
                Block::Text(words) => paragraph(words, ""),
                Block::Code(code) => lines(code, "    "),
                Block::Table(table) if table.columns.iter().any(|column| !column.detail) => {
                    aligned(table)
                }
                _ => continue,
            });
        }
        if !blocks.is_empty() {
            let title = plain(&section.title);
            let rule = "=".repeat(title.chars().count());
            text += &format!("{title}\n{rule}\n\n{}\n", blocks.join("\n"));
        }
    }
    print(&text)
}

fn paragraph(words: &str, indent: &str) -> String {
    let fits = |line: &str| indent.len() + line.chars().count() <= LINE_WIDTH;
    lines(&wrap(words, fits).join("\n"), indent)
}

fn lines(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{}\n", plain(line))).collect()
}

fn aligned(table: &Table) -> String {
    let shown = table.columns.iter().enumerate().filter(|(_, column)| !column.detail);
    let columns: Vec<_> = shown.map(|(at, column)| padded(column, table.cells(at))).collect();
    let has_units = table.columns.iter().any(|column| !column.detail && !column.unit.is_empty());
    let mut text = format!("{}\n", plain(&table.caption));
    for line in (0..table.rows.len() + 2).filter(|&line| line != 1 || has_units) {
        let cells: Vec<&str> =
            columns.iter().filter_map(|column| column.get(line)).map(String::as_str).collect();
        text += &format!("  {}\n", cells.join("  ").trim_end());
    }
    text + &paragraph(&table.footnote().unwrap_or_default(), "  ")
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
