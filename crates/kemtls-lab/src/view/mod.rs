//! What an experiment has to show, apart from how the terminal, CSV and HTML show it. Every string
//! here is plain text.

mod chart;
mod table;
mod text;

pub(crate) use self::{
    chart::{Axis, Bar, Bars, Chart, Figure, Flame, Point, Scatter},
    table::{Cell, Column, Table, cells},
    text::{escape, letters, number, plain, slug, with_unit, wrap},
};

pub(crate) struct Section {
    pub(crate) id: String,
    pub(crate) title: String,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) enum Block {
    Text(String),
    Code(String),
    Table(Table),
    Figure(Figure),
    /// Names and values. The report alone shows them.
    Facts(Vec<(&'static str, String)>),
}

impl Section {
    pub(crate) fn new(id: impl Into<String>, title: impl Into<String>) -> Self {
        Self { id: id.into(), title: title.into(), blocks: Vec::new() }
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
