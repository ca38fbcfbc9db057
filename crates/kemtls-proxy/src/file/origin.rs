//! Where an option came from, so that an error can point there.

use std::{collections::HashMap, fmt::Display, path::PathBuf, sync::Arc};

use crate::{Error, observe::printable};

/// How much of a line an error quotes.
const QUOTED: usize = 120;

#[derive(PartialEq)]
pub(super) struct Source {
    pub(super) path: PathBuf,
    pub(super) text: String,
}

/// A table of a file or, by default, the command line.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Origin(pub(super) Option<Place>);

/// Places are offsets into the text.
#[derive(Clone, PartialEq)]
pub(super) struct Place {
    pub(super) source: Arc<Source>,
    pub(super) table: usize,
    pub(super) values: HashMap<&'static str, Vec<usize>>,
}

impl Source {
    /// Quotes the line.
    pub(super) fn error(&self, offset: usize, problem: impl Display) -> Error {
        let index = self.line_index(offset);
        let line = self.text.lines().nth(index).unwrap_or_default().trim();
        let line = printable(&line.chars().take(QUOTED).collect::<String>());
        let (path, number) = (self.path.display(), index + 1);
        let quote = if line.is_empty() { line } else { format!("\n  line {number}: {line}") };
        Error::Failed(format!("{path}:{number}: {problem}{quote}"))
    }

    /// For a line that is no option's: it may hold a passphrase, or be part of a key.
    pub(super) fn error_without_quote(&self, offset: usize, problem: impl Display) -> Error {
        let (path, number) = (self.path.display(), self.line_index(offset) + 1);
        Error::Failed(format!("{path}:{number}: {problem}"))
    }

    fn line_index(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }
}

impl Origin {
    pub(crate) fn is_file(&self) -> bool {
        self.0.is_some()
    }

    /// An option as its user wrote it.
    pub(crate) fn name(&self, key: &str) -> String {
        if self.is_file() { format!("`{key}`") } else { format!("--{key}") }
    }

    /// Points at an option's value with this index, or else at its table.
    pub(crate) fn blame(&self, key: &str, index: usize, error: impl Into<Error>) -> Error {
        let Some(place) = &self.0 else { return error.into() };
        let offset = place.values.get(key).and_then(|offsets| offsets.get(index));
        place.source.error(*offset.unwrap_or(&place.table), error.into())
    }

    pub(crate) fn wrong(&self, key: &str, problem: String) -> Error {
        self.blame(key, 0, Error::WrongCall(problem))
    }

    pub(crate) fn missing(&self, key: &str) -> Error {
        self.wrong(key, format!("{} is missing", self.name(key)))
    }

    /// Points at the table, for a fault that no one option is known to have.
    pub(crate) fn blame_all(&self, error: impl Into<Error>) -> Error {
        self.blame("", 0, error)
    }
}
