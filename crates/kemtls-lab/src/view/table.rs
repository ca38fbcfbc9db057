//! Tables, as data: columns, cells, and the status of the algorithms in each row.

use std::fmt;

use super::number;
use crate::{
    stats::Summary,
    status::{self, AlgorithmStatus},
};

/// A row, from values of any types that make a [`Cell`].
macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$($crate::view::Cell::from($value)),*] };
}
pub(crate) use cells;

pub(crate) struct Table {
    /// It names the CSV file, and finds the same table in another run.
    pub(crate) id: String,
    pub(crate) caption: String,
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Vec<Cell>>,
    /// The algorithms that each row is about.
    pub(crate) about: Vec<Vec<AlgorithmStatus>>,
    statuses: Vec<Cell>,
}

pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) unit: String,
    /// Left out of the terminal, which is narrow.
    pub(crate) detail: bool,
    role: Role,
}

#[derive(PartialEq)]
enum Role {
    Key,
    Text,
    Number,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    Empty,
    Text(String),
    Number(f64),
    Estimate(Summary),
}

impl Table {
    pub(crate) fn new(id: impl Into<String>, caption: impl Into<String>) -> Self {
        let (columns, rows, about, statuses) = Default::default();
        Self { id: id.into(), caption: caption.into(), columns, rows, about, statuses }
    }

    /// Adds a column that, with any others of its kind, says which row is which.
    pub(crate) fn key(self, name: &str) -> Self {
        self.column(name, "", Role::Key)
    }

    pub(crate) fn text(self, name: &str) -> Self {
        self.column(name, "", Role::Text)
    }

    pub(crate) fn number(self, name: &str, unit: &str) -> Self {
        self.column(name, unit, Role::Number)
    }

    /// Leaves the last column out of the terminal.
    pub(crate) fn detail(mut self) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.detail = true;
        }
        self
    }

    pub(crate) fn row(&mut self, about: impl Into<Vec<AlgorithmStatus>>, cells: Vec<Cell>) {
        debug_assert_eq!(cells.len(), self.columns.len(), "a row of {}", self.id);
        self.rows.push(cells);
        let about = about.into();
        self.statuses
            .push(Some(status::least_settled(&about)).filter(|word| !word.is_empty()).into());
        self.about.push(about);
    }

    /// Adds algorithms that the last row is set against, and that do not count for its status.
    pub(crate) fn mention(&mut self, others: impl IntoIterator<Item = AlgorithmStatus>) {
        if let Some(about) = self.about.last_mut() {
            *about = status::distinct(about.drain(..).chain(others));
        }
    }

    /// Adds each row's status after its keys. Its revision comes last, or else in the footnote.
    pub(super) fn marked(mut self) -> Self {
        let detail = self.columns.iter().all(|column| column.detail);
        let at = self.columns.iter().rposition(Column::is_key).map_or(0, |last| last + 1);
        let column = |name: &str| Column {
            name: name.into(),
            unit: String::new(),
            detail,
            role: Role::Text,
        };
        let has_revisions = self.footnote().is_none();
        self.columns.insert(at, column("Status"));
        self.columns.extend(has_revisions.then(|| column("Revision")));
        for ((row, about), status) in self.rows.iter_mut().zip(&self.about).zip(&self.statuses) {
            row.insert(at.min(row.len()), status.clone());
            let revision = about.first().and_then(|only| only.revision.as_ref());
            row.extend(has_revisions.then(|| revision.into()));
        }
        self
    }

    /// Each algorithm's status and revision, if a row has too many of them for a column.
    pub(crate) fn footnote(&self) -> Option<String> {
        let has_several = self.about.iter().any(|about| about.len() > 1);
        has_several
            .then(|| format!("Algorithms: {}.", status::summary(self.about.iter().flatten())))
    }

    /// One column's cells, from the top.
    pub(crate) fn cells(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().map(move |row| row.get(column).unwrap_or(&Cell::Empty))
    }

    pub(crate) fn holds_estimates(&self, column: usize) -> bool {
        self.cells(column).any(|cell| matches!(cell, Cell::Estimate(_)))
    }

    fn column(mut self, name: &str, unit: &str, role: Role) -> Self {
        self.columns.push(Column { name: name.into(), unit: unit.into(), detail: false, role });
        self
    }
}

impl Column {
    pub(crate) fn is_key(&self) -> bool {
        self.role == Role::Key
    }

    pub(crate) fn is_numeric(&self) -> bool {
        self.role == Role::Number
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("–"),
            Self::Text(text) => f.write_str(text),
            Self::Number(value) | Self::Estimate(Summary { median: value, .. }) => {
                f.write_str(&number(*value))
            }
        }
    }
}

macro_rules! cell_from {
    ($($($source:ty),+ => |$value:ident| $cell:expr;)+) => {$($(
        impl From<$source> for Cell {
            fn from($value: $source) -> Self {
                $cell
            }
        }
    )+)+};
}

cell_from! {
    &str, &String, String => |text| Self::Text(text.to_string());
    bool => |fact| Self::from(if fact { "yes" } else { "no" });
    f64 => |value| Self::Number(value);
    u8, u16, u32, i32 => |value| Self::Number(value.into());
    u64, i64, usize => |value| Self::Number(value as f64);
    Summary => |summary| Self::Estimate(summary);
    &Summary => |summary| Self::Estimate(*summary);
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}
