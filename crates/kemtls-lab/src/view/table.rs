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
    /// What each row is, whatever it is called: see [`Table::identify`].
    pub(crate) identities: Vec<Vec<String>>,
    statuses: Vec<Cell>,
}

pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) unit: String,
    pub(crate) shown: Shown,
    role: Role,
}

/// Where a column appears.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shown {
    Everywhere,
    /// In the CSV file, and on the page once the reader asks for all columns.
    OnRequest,
    /// In the CSV file alone.
    InFile,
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
    /// Whether a finding holds, if that is known, and the words for that.
    Verdict(Option<bool>, String),
}

impl Table {
    pub(crate) fn new(id: impl Into<String>, caption: impl Into<String>) -> Self {
        let (columns, rows, about, identities, statuses) = Default::default();
        Self { id: id.into(), caption: caption.into(), columns, rows, about, identities, statuses }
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

    /// Makes the last column a detail, which a narrow place leaves out.
    pub(crate) fn detail(self) -> Self {
        self.shown(Shown::OnRequest)
    }

    pub(crate) fn shown(mut self, shown: Shown) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.shown = shown;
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
        self.identities.push(Vec::new());
    }

    /// Says what the last row is, from the most exact description to the loosest. Rows of two runs
    /// are compared if they share one. Without any, their keys must be equal.
    pub(crate) fn identify(&mut self, descriptions: Vec<String>) {
        if let Some(identity) = self.identities.last_mut() {
            *identity = descriptions;
        }
    }

    /// Whether all of it is detail.
    pub(crate) fn is_detail(&self) -> bool {
        self.columns.iter().all(|column| column.shown != Shown::Everywhere)
    }

    /// The columns for a narrow place, with their indexes. A table of details keeps those.
    pub(crate) fn main_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        let main = if self.is_detail() { Shown::OnRequest } else { Shown::Everywhere };
        self.columns.iter().enumerate().filter(move |(_, column)| column.shown == main)
    }

    /// Adds algorithms that the last row is set against, and that do not count for its status.
    pub(crate) fn mention(&mut self, others: impl IntoIterator<Item = AlgorithmStatus>) {
        if let Some(about) = self.about.last_mut() {
            *about = status::distinct(about.drain(..).chain(others));
        }
    }

    /// Adds each row's status after its keys, and for the file its revision at the end. A table
    /// of verdicts is about findings, so the status is a detail there.
    pub(super) fn marked(mut self) -> Self {
        let has_verdicts = self.rows.iter().flatten().any(|cell| matches!(cell, Cell::Verdict(..)));
        let shown =
            if self.is_detail() || has_verdicts { Shown::OnRequest } else { Shown::Everywhere };
        let at = self.columns.iter().rposition(Column::is_key).map_or(0, |last| last + 1);
        let column = |name: &str, shown| Column {
            name: name.into(),
            unit: String::new(),
            shown,
            role: Role::Text,
        };
        self.columns.insert(at, column("Status", shown));
        self.columns.push(column("Revision", Shown::InFile));
        let has_several = self.about.iter().any(|about| about.len() > 1);
        for ((row, about), status) in self.rows.iter_mut().zip(&self.about).zip(&self.statuses) {
            row.insert(at.min(row.len()), status.clone());
            row.push(match has_several {
                true => status::summary(about).into(),
                false => about.first().and_then(|only| only.revision.as_ref()).into(),
            });
        }
        self
    }

    /// One column's cells, from the top.
    pub(crate) fn cells(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().map(move |row| row.get(column).unwrap_or(&Cell::Empty))
    }

    pub(crate) fn holds_estimates(&self, column: usize) -> bool {
        self.cells(column).any(|cell| matches!(cell, Cell::Estimate(_)))
    }

    fn column(mut self, name: &str, unit: &str, role: Role) -> Self {
        self.columns.push(Column {
            name: name.into(),
            unit: unit.into(),
            shown: Shown::Everywhere,
            role,
        });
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
            Self::Text(text) | Self::Verdict(_, text) => f.write_str(text),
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
