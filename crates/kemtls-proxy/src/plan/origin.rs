//! Where an option came from, so that an error can name its flag, or its key and line.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use kemtls_util::text::printable;

use crate::{Error, problem::Naming};

/// How many characters of a line an error quotes.
const QUOTED: usize = 120;

/// A configuration file as it was read.
#[derive(PartialEq)]
pub struct Source {
    /// Its name.
    pub path: PathBuf,
    /// Its content.
    pub text: String,
}

/// Where a group of options was written.
#[derive(Clone, PartialEq)]
pub enum Origin {
    /// On the command line.
    Flags,
    /// In one table of a configuration file.
    Table {
        /// The file.
        source: Arc<Source>,
        /// The table's offset in the file's text.
        start: usize,
        /// For each key, the offset of its value, or of each value in its array.
        values: Arc<HashMap<String, Vec<usize>>>,
        /// The keys that flags on the command line replace.
        replaced: Arc<HashSet<String>>,
    },
}

impl Source {
    /// Puts `error` on the line that holds this offset, and quotes that line.
    pub fn blame(&self, offset: usize, error: Error) -> Error {
        let index = self.line_index(offset);
        let line = self.text.lines().nth(index).unwrap_or_default().trim();
        let quote = printable(&line.chars().take(QUOTED).collect::<String>());
        self.on_line(index, Some(quote).filter(|quote| !quote.is_empty()), error)
    }

    /// As [`blame`](Self::blame), for a line that is not known to be an option. It is not quoted,
    /// since it may hold a passphrase or be part of a key.
    pub fn blame_without_quote(&self, offset: usize, error: Error) -> Error {
        self.on_line(self.line_index(offset), None, error)
    }

    fn line_index(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }

    fn on_line(&self, index: usize, quote: Option<String>, error: Error) -> Error {
        Error::InFile { file: self.path.clone(), line: index + 1, quote, error: error.into() }
    }
}

impl Origin {
    /// The configuration file, if there is one.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Flags => None,
            Self::Table { source, .. } => Some(&source.path),
        }
    }

    /// Where the option `key` of this group was written.
    pub fn of(&self, key: &str) -> &Self {
        match self {
            Self::Table { replaced, .. } if replaced.contains(key) => &Self::Flags,
            _ => self,
        }
    }

    /// The value of an option cannot work. For a flag, that is a wrong call.
    pub fn wrong(&self, key: &str, problem: String) -> Error {
        self.blame(key, 0, Error::WrongCall(problem))
    }

    /// An option that is needed was not given.
    pub fn missing(&self, key: &str) -> Error {
        self.wrong(key, format!("{} is missing", self.name(key)))
    }

    pub(crate) fn naming(&self) -> Naming {
        if self.file().is_some() { Naming::Keys } else { Naming::Flags }
    }

    /// An option as its user would write it.
    pub(crate) fn name(&self, key: &str) -> String {
        if self.of(key).file().is_some() { format!("`{key}`") } else { format!("--{key}") }
    }

    /// Points at the option's value with this index or, if it was not given, at its table.
    pub(crate) fn blame(&self, key: &str, index: usize, error: impl Into<Error>) -> Error {
        let Self::Table { source, start, values, .. } = self.of(key) else { return error.into() };
        let offset = values.get(key).and_then(|offsets| offsets.get(index));
        source.blame(*offset.unwrap_or(start), error.into())
    }

    /// Points at the table, for a fault that lies in no single option.
    pub(crate) fn blame_table(&self, error: impl Into<Error>) -> Error {
        let Self::Table { source, start, .. } = self else { return error.into() };
        source.blame(*start, error.into())
    }
}
