//! What an experiment has to show, apart from how the terminal, CSV and HTML show it. Every string
//! here is plain text.

mod chart;
mod table;
mod text;

pub(crate) use self::{
    chart::{Axis, Bar, Bars, Chart, Figure, Flame, Line, Lines, Mark, Panel, Point, Scatter},
    table::{Cell, Column, Shown, Table, cells},
    text::{count, escape, letters, number, plain, slug, with_unit, wrap},
};

use crate::status::AlgorithmStatus;

/// The note for a section that speaks of PDK.
pub(crate) const PDK: &str = "KEMTLS authenticates with a KEM key in place of a signature. PDK is \
    KEMTLS with a pre-distributed key: the client has the server's key already, so no chain is sent.";

pub(crate) struct Section {
    pub(crate) id: String,
    pub(crate) title: String,
    pub(crate) blocks: Vec<Block>,
    /// The page shows only its title, until the reader opens it.
    pub(crate) folded: bool,
}

pub(crate) enum Block {
    /// What was found, in two or three sentences. It opens its section.
    Answer(String),
    Text(String),
    /// Explains a term. A report has each note once, where it comes first.
    Note(&'static str),
    /// The rest of the section folds away under this title.
    Fold(&'static str),
    Code(String),
    Table(Table),
    Figure(Figure),
    /// Names and values. The report alone shows them.
    Facts(Vec<(&'static str, String)>),
}

impl Section {
    pub(crate) fn new(id: impl Into<String>, title: impl Into<String>) -> Self {
        Self { id: id.into(), title: title.into(), blocks: Vec::new(), folded: false }
    }

    pub(crate) fn answer(self, sentences: impl IntoIterator<Item = String>) -> Self {
        let sentences: Vec<String> = sentences.into_iter().collect();
        if sentences.is_empty() { self } else { self.block(Block::Answer(sentences.join(" "))) }
    }

    pub(crate) fn note(self, note: impl Into<Option<&'static str>>) -> Self {
        note.into().map(Block::Note).into_iter().fold(self, Self::block)
    }

    pub(crate) fn fold(self, title: &'static str) -> Self {
        self.block(Block::Fold(title))
    }

    pub(crate) fn folded(self) -> Self {
        Self { folded: true, ..self }
    }

    pub(crate) fn text(self, paragraph: impl Into<String>) -> Self {
        self.block(Block::Text(paragraph.into()))
    }

    pub(crate) fn code(self, lines: impl Into<String>) -> Self {
        self.block(Block::Code(lines.into()))
    }

    /// Adds a table with the status of its algorithms, unless it has no rows.
    pub(crate) fn table(self, table: Table) -> Self {
        if table.rows.is_empty() { self } else { self.block(Block::Table(table.marked())) }
    }

    /// Adds a chart, unless it has nothing to draw.
    pub(crate) fn chart(self, chart: impl Into<Figure>) -> Self {
        let mut figure = chart.into();
        figure.views.retain(|view| !view.chart.is_empty());
        if figure.views.is_empty() { self } else { self.block(Block::Figure(figure)) }
    }

    pub(crate) fn block(mut self, block: Block) -> Self {
        self.blocks.push(block);
        self
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = &Table> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Table(table) => Some(table),
            _ => None,
        })
    }

    pub(crate) fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Figure(figure) => Some(figure),
            _ => None,
        })
    }

    /// Every algorithm of its tables and charts, most of them many times.
    pub(crate) fn algorithms(&self) -> impl Iterator<Item = &AlgorithmStatus> {
        let views = self.figures().flat_map(|figure| &figure.views);
        let tabled = self.tables().flat_map(|table| table.about.iter().flatten());
        tabled.chain(views.flat_map(|view| view.chart.algorithms()))
    }

    /// Replaces its own id, and those of its tables and figures.
    pub(crate) fn rename(&mut self, mut new_id: impl FnMut(&'static str, &str) -> String) {
        self.id = new_id("section", &self.id);
        for block in &mut self.blocks {
            match block {
                Block::Table(table) => table.id = new_id("table", &table.id),
                Block::Figure(figure) => figure.id = new_id("figure", &figure.id),
                _ => {}
            }
        }
    }
}
