//! Sets the timings of later runs beside those of the first run that has them.

use super::Run;
use crate::{
    stats::Summary,
    status::{self, AlgorithmStatus},
    view::{Bar, Bars, Cell, Figure, Section, Table, cells},
};

/// The same figure of the same row in several runs.
struct Entry<'a> {
    table: &'a Table,
    row: String,
    column: &'a str,
    unit: &'a str,
    values: Vec<(&'a str, Summary)>,
    /// Of all those runs, which may have had different revisions.
    about: Vec<AlgorithmStatus>,
}

/// What changes figures, if it is not the same in all runs.
const CONDITIONS: [(&str, Condition); 2] =
    [("links", |run| run.link.as_deref()), ("machines or builds", |run| Some(&run.machine))];
type Condition = fn(&Run) -> Option<&str>;

pub(super) fn section(runs: &[Run]) -> Option<Section> {
    if runs.len() < 2 {
        return None;
    }
    let mut entries = collect(runs);
    entries.retain(|entry| entry.values.len() > 1);
    let mut section = Section::new("comparison", "Comparison").text(if entries.is_empty() {
        "These runs have no timing in common."
    } else {
        "Each run against the first that has the figure. A figure is called higher or lower only \
         if the two 95% intervals are apart. Runs are not interleaved, so a difference can also \
         come from the state of the machine."
    });
    for (what, condition) in CONDITIONS {
        section = differences(runs, what, condition).into_iter().fold(section, Section::text);
    }
    while let Some(id) = entries.first().map(|entry| entry.table.id.as_str()) {
        let own: Vec<Entry<'_>>;
        (own, entries) = entries.into_iter().partition(|entry| entry.table.id == id);
        section = section.table(table(id, &own)).chart(chart(id, &own));
    }
    Some(section)
}

/// A paragraph that says so, and one for each run; or none.
fn differences(runs: &[Run], what: &str, condition: Condition) -> Vec<String> {
    let each: Vec<_> = runs.iter().filter_map(|run| Some((&run.name, condition(run)?))).collect();
    if each.iter().zip(each.iter().skip(1)).all(|(one, next)| one.1 == next.1) {
        return Vec::new();
    }
    let lead = format!("The runs' {what} differ, which by itself changes their figures.");
    let each = each.iter().map(|(name, condition)| format!("Run {name}: {condition}."));
    [lead].into_iter().chain(each).collect()
}

fn collect(runs: &[Run]) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry<'_>> = Vec::new();
    for run in runs {
        for table in run.sections.iter().flat_map(Section::tables) {
            for (cells, about) in table.rows.iter().zip(&table.about) {
                let keys = table.columns.iter().zip(cells).filter(|(column, _)| column.is_key());
                let row = keys.map(|(_, cell)| cell.to_string()).collect::<Vec<_>>().join(", ");
                for (column, cell) in table.columns.iter().zip(cells) {
                    let Cell::Estimate(summary) = cell else { continue };
                    let value = (run.name.as_str(), *summary);
                    let same = entries.iter_mut().find(|entry| {
                        (&entry.table.id, &entry.row, entry.column, entry.unit)
                            == (&table.id, &row, &column.name, &column.unit)
                            && entry.values.iter().all(|(name, _)| *name != run.name)
                    });
                    match same {
                        Some(entry) => {
                            entry.values.push(value);
                            entry.about = status::distinct([&entry.about[..], about].concat());
                        }
                        None => entries.push(Entry {
                            table,
                            row: row.clone(),
                            column: &column.name,
                            unit: &column.unit,
                            values: vec![value],
                            about: about.clone(),
                        }),
                    }
                }
            }
        }
    }
    entries
}

fn table(id: &str, entries: &[Entry<'_>]) -> Table {
    let caption = entries.first().map_or("", |entry| &entry.table.caption);
    let mut table = Table::new(format!("compare-{id}"), caption)
        .key("Name")
        .key("Figure")
        .text("Unit")
        .text("First run")
        .detail()
        .number("First", "")
        .key("Run")
        .number("This", "")
        .number("Change", "%")
        .text("Verdict");
    for Entry { row, column, unit, values, about, .. } in entries {
        let Some(((first_run, first), later)) = values.split_first() else { continue };
        for (run, this) in later {
            let change = 100.0 * (this.median - first.median) / first.median.abs();
            let verdict = verdict(first, this);
            table.row(
                about.clone(),
                cells![row, *column, *unit, *first_run, first, *run, this, change, verdict],
            );
        }
    }
    table
}

fn verdict(first: &Summary, this: &Summary) -> &'static str {
    if !first.has_interval() || !this.has_interval() {
        "too few samples"
    } else if this.low > first.high {
        "higher"
    } else if this.high < first.low {
        "lower"
    } else {
        "no clear difference"
    }
}

/// As ratios, since one table's times can span five powers of ten.
fn chart(id: &str, entries: &[Entry<'_>]) -> Figure {
    let mut figure = Figure::new(format!("compare-{id}"));
    let mut columns: Vec<&str> = Vec::new();
    for column in entries.iter().map(|entry| entry.column) {
        if columns.contains(&column) {
            continue;
        }
        columns.push(column);
        let mut bars = Bars::new("", format!("{column}, against the first run"), "Median", "%");
        bars.mark(100.0, "first run");
        for entry in entries.iter().filter(|entry| entry.column == column) {
            let Some(((_, first), later)) = entry.values.split_first() else { continue };
            for (run, this) in later {
                let bar = Bar::new(
                    "",
                    &entry.row,
                    *run,
                    100.0 * this.median / first.median,
                    entry.about.clone(),
                );
                bars.add(bar.tip(verdict(first, this)));
            }
        }
        figure.add("Figure", column, bars);
    }
    figure
}
