//! Printing that survives a closed pipe, which `println!` does not.

use std::{
    fmt::Display,
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

use crate::failure::Failure;

/// Writes to stdout. A reader that has seen enough, as `head` has, is no failure.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format_args!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints what was written to `file`. If that is stdout, the text goes to stderr, or it would be
/// mixed into the file, or even written over it.
pub(crate) fn print_beside(file: &Path, text: &str) -> Result<(), Failure> {
    let id = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    if id(file).is_some_and(|file| Some(file) == id(Path::new("/dev/stdout"))) {
        note(text.trim_end());
        return Ok(());
    }
    print(text)
}

pub(crate) fn print_json(value: &serde_json::Value) -> Result<(), Failure> {
    print(&format!("{value:#}\n"))
}

/// Writes a line to stderr. If that fails, there is nobody left to tell.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub(crate) fn warn(warning: impl Display) {
    note(format_args!("warning: {warning}"));
}

/// A heading over indented, aligned fields. Those with nothing to say are left out.
pub(crate) fn fields(heading: &str, fields: &[(&str, String)]) -> String {
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    let lines = fields.map(|(label, value)| format!("  {label:<13} {value}\n"));
    format!("{heading}\n{}", lines.collect::<String>())
}

/// Rows in aligned columns.
pub(crate) fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let mut widths = [0; COLUMNS];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let line = |row: &[String; COLUMNS]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

pub(crate) fn yes_or_no(fact: bool) -> String {
    if fact { "yes" } else { "no" }.into()
}

/// A path as one word of a command that the reader may paste into a shell.
pub(crate) fn word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let text = if text.starts_with('-') { format!("./{text}") } else { text.into_owned() };
    match text.chars().all(|c| c.is_alphanumeric() || "+,-./:@_".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
