//! Sets the timings of later runs beside those of the first run that has them.

use super::Run;
use crate::{
    stats::Summary,
    status::{self, AlgorithmStatus},
    view::{Bar, Bars, Block, Cell, Figure, Section, Table, cells, with_unit},
};

/// The opening chart has so many of the main changes.
const LARGEST: usize = 8;
/// A p95 that has grown or shrunk by this factor is pointed out, even if it may be chance.
const NOTABLE: f64 = 1.5;
const ALIKE: &str = "no clear difference";
const TOO_FEW: &str = "too few samples";

/// One row of one run.
struct Row<'a> {
    run: &'a str,
    table: &'a Table,
    label: String,
    /// As for [`Table::identify`].
    identity: Vec<String>,
    cells: &'a [Cell],
    about: &'a [AlgorithmStatus],
}

/// A figure of a later run, and the same one in the first run that has it.
struct Change<'a> {
    table: &'a Table,
    row: String,
    column: &'a str,
    unit: &'a str,
    first: (&'a str, Summary),
    this: (&'a str, Summary),
    /// Of both runs, which may have had different revisions.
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
    let mut changes = changes(runs);
    let mut largest: Vec<&Change<'_>> = changes.iter().collect();
    // A run's first table has its main figures.
    let rank = |change: &Change<'_>| {
        (change.is_clear(), changes.first().is_some_and(|first| first.table.id == change.table.id))
    };
    largest.sort_by(|a, b| rank(b).cmp(&rank(a)).then(b.size().total_cmp(&a.size())));
    let notes = runs.iter().flat_map(|run| &run.sections).flat_map(|section| &section.blocks);
    let note = notes.into_iter().find_map(|block| match block {
        Block::Note(note) => Some(*note),
        _ => None,
    });
    let mut section = Section::new("comparison", "Comparison")
        .answer(answer(&largest))
        .note(note)
        .chart(bars("comparison", "The main changes", largest.iter().copied().take(LARGEST), true))
        .text(
            "Each run stands against the first that has the figure. Rows match by their algorithms \
             and handshake, not by their names. A median, or with 20 samples a tail, is called \
             higher or lower only if the two 95% intervals are apart. Runs are not interleaved, so \
             a difference can also come from the state of the machine.",
        );
    for (what, condition) in CONDITIONS {
        section = differences(runs, what, condition).into_iter().fold(section, Section::text);
    }
    while let Some(id) = changes.first().map(|change| change.table.id.as_str()) {
        let own: Vec<Change<'_>>;
        (own, changes) = changes.into_iter().partition(|change| change.table.id == id);
        section = section.table(table(id, &own)).chart(chart(id, &own));
    }
    Some(section)
}

/// `changes` has the most telling one first.
fn answer(changes: &[&Change<'_>]) -> Vec<String> {
    let Some(top) = changes.first() else {
        return vec!["These runs have no timing in common.".into()];
    };
    let with = |test: fn(&Change<'_>) -> bool| changes.iter().filter(|change| test(change)).count();
    let mut tally = format!(
        "Of the {} timings that these runs share, {} differ clearly at the median or in the tail",
        changes.len(),
        with(|change| change.is_clear())
    );
    if let unjudged @ 1.. = with(|change| change.verdict() == TOO_FEW) {
        tally += &format!(", and {unjudged} have too few samples to tell");
    }
    let Change { row, column, unit, first: (_, first), this: (run, this), .. } = top;
    let step = |from, to| format!("from {} to {}", with_unit(from, unit), with_unit(to, unit));
    let tail = first.p95.zip(this.p95).map(|(from, to)| format!(", and p95 {}", step(from, to)));
    let largest = format!(
        "The main change is in \"{column}\" of {row}: in run \"{run}\" the median goes {}{} ({}).",
        step(first.median, this.median),
        tail.unwrap_or_default(),
        top.verdict(),
    );
    vec![tally + ".", largest]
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

fn rows(run: &Run) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for table in run.sections.iter().flat_map(Section::tables) {
        for ((cells, about), identity) in table.rows.iter().zip(&table.about).zip(&table.identities)
        {
            let keys = table.columns.iter().zip(cells).filter(|(column, _)| column.is_key());
            let label = keys.map(|(_, cell)| cell.to_string()).collect::<Vec<_>>().join(", ");
            let identity = if identity.is_empty() { vec![label.clone()] } else { identity.clone() };
            rows.push(Row { run: &run.name, table, label, identity, cells, about });
        }
    }
    rows
}

fn changes(runs: &[Run]) -> Vec<Change<'_>> {
    let all: Vec<Vec<Row<'_>>> = runs.iter().map(rows).collect();
    let mut changes = Vec::new();
    for (place, own) in all.iter().enumerate() {
        for row in own.iter().filter(|row| row.estimates().next().is_some()) {
            let first = all.iter().take(place).find_map(|earlier| row.twin(own, earlier));
            changes.extend(first.into_iter().flat_map(|first| row.against(first)));
        }
    }
    changes
}

impl<'a> Row<'a> {
    /// The one row of another run that is the same thing. A looser description counts only if it
    /// fits a single row of the other run, and unless that has a better match here.
    fn twin<'b>(&self, own: &[Self], others: &'b [Self]) -> Option<&'b Self> {
        let closeness = |a: &Self, b: &Self| {
            let mut pairs = a.identity.iter().zip(&b.identity);
            (a.table.id == b.table.id).then(|| pairs.position(|(a, b)| a == b)).flatten()
        };
        let best = others.iter().filter_map(|other| closeness(self, other)).min()?;
        let mut alike = others.iter().filter(|other| closeness(self, other) == Some(best));
        let twin = alike.next().filter(|_| best == 0 || alike.next().is_none())?;
        let is_taken = own.iter().filter_map(|rival| closeness(rival, twin)).any(|it| it < best);
        (!is_taken).then_some(twin)
    }

    fn estimates(&self) -> impl Iterator<Item = (&'a str, &'a str, Summary)> {
        self.table.columns.iter().zip(self.cells).filter_map(|(column, cell)| match cell {
            Cell::Estimate(summary) => Some((column.name.as_str(), column.unit.as_str(), *summary)),
            _ => None,
        })
    }

    fn against(&self, first: &Self) -> Vec<Change<'a>> {
        let row = match first.label == self.label {
            true => self.label.clone(),
            false => format!("{} (there: {})", self.label, first.label),
        };
        let changes = self.estimates().filter_map(|(column, unit, this)| {
            let (.., before) =
                first.estimates().find(|other| (other.0, other.1) == (column, unit))?;
            Some(Change {
                table: first.table,
                row: row.clone(),
                column,
                unit,
                first: (first.run, before),
                this: (self.run, this),
                about: status::distinct([first.about, self.about].concat()),
            })
        });
        changes.collect()
    }
}

impl Change<'_> {
    fn verdict(&self) -> String {
        verdict(&self.first.1, &self.this.1)
    }

    fn is_clear(&self) -> bool {
        let (first, this) = (&self.first.1, &self.this.1);
        first.is_clearly_below(this) || this.is_clearly_below(first) || tails(first, this).is_some()
    }

    /// The larger of the median's and the tail's change, on a log scale.
    fn size(&self) -> f64 {
        let (first, this) = (&self.first.1, &self.this.1);
        let ratios = first.p95.zip(this.p95).into_iter().chain([(first.median, this.median)]);
        ratios.map(|(from, to)| (to / from).ln().abs()).fold(0.0, f64::max)
    }
}

/// How this tail stands to the first, if their intervals are apart.
fn tails(first: &Summary, this: &Summary) -> Option<&'static str> {
    let ([first_low, first_high], [low, high]) = first.p95_interval.zip(this.p95_interval)?;
    (low > first_high).then_some("higher").or((high < first_low).then_some("lower"))
}

fn verdict(first: &Summary, this: &Summary) -> String {
    if !first.has_interval() || !this.has_interval() {
        return TOO_FEW.into();
    }
    let median = first.is_clearly_below(this).then_some("higher");
    let median = median.or(this.is_clearly_below(first).then_some("lower"));
    let ratio = first.p95.zip(this.p95).map_or(1.0, |(from, to)| to / from);
    let doubtful =
        (ratio > NOTABLE).then_some("higher").or((ratio < 1.0 / NOTABLE).then_some("lower"));
    let tail = match (tails(first, this), doubtful) {
        (Some(way), _) | (None, Some(way)) if Some(way) == median => None,
        (Some(way), _) => Some(format!("tail {way}")),
        (None, way) => way.map(|way| format!("tail may be {way}")),
    };
    let parts: Vec<String> = median.map(Into::into).into_iter().chain(tail).collect();
    if parts.is_empty() { ALIKE.into() } else { parts.join("; ") }
}

#[rustfmt::skip]
fn table(id: &str, changes: &[Change<'_>]) -> Table {
    let caption = changes.first().map_or("", |change| &change.table.caption);
    let mut table = Table::new(format!("compare-{id}"), caption)
        .key("Name").key("Figure").text("Unit")
        .text("First run").detail()
        .key("Run")
        .number("First", "")
        .number("This", "")
        .number("First p95", "").number("This p95", "")
        .number("Change", "%")
        .text("Verdict");
    for change @ Change { row, column, unit, first: (first_run, first), this: (run, this), .. } in changes {
        let percent = 100.0 * (this.median - first.median) / first.median.abs();
        table.row(change.about.clone(), cells![
            row, *column, *unit, *first_run, *run, first, this, first.p95, this.p95, percent, change.verdict(),
        ]);
    }
    table
}

fn chart(id: &str, changes: &[Change<'_>]) -> Figure {
    let mut figure = Figure::new(format!("compare-{id}"));
    let mut columns: Vec<&str> = Vec::new();
    for column in changes.iter().map(|change| change.column) {
        if !columns.contains(&column) {
            columns.push(column);
            let own = changes.iter().filter(|change| change.column == column);
            let title = format!("{column}, against the first run");
            figure.add("Figure", column, bars("", &title, own, false));
        }
    }
    figure
}

/// As ratios, since one table's times can span five powers of ten.
fn bars<'a>(
    id: &str,
    title: &str,
    changes: impl Iterator<Item = &'a Change<'a>>,
    has_headings: bool,
) -> Bars {
    let mut bars = Bars::new(id, title, "Share of the first run's figure", "%");
    bars.mark(100.0, "first run");
    bars.caption("A bar is the median over the first run's, and a circle the same for p95.");
    for change @ Change { first: (_, first), this: (run, this), about, .. } in changes {
        let heading = if has_headings { change.column } else { "" };
        let bar =
            Bar::of(heading, &change.row, *run, &this.scaled(100.0 / first.median), about.clone());
        let p95 = first.p95.zip(this.p95).map(|(from, to)| 100.0 * to / from);
        bars.add(Bar { p95, ..bar }.tip(change.verdict()));
    }
    bars
}

#[cfg(test)]
mod tests {
    use super::*;

    /// So many handshakes of 33 ms, of which `slow` take 255.
    fn handshakes(count: u32, slow: u32) -> Summary {
        let ms =
            (0..count).map(|at| f64::from(at % 7) / 100.0 + if at < slow { 255.0 } else { 33.0 });
        Summary::of(&ms.collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_tail_that_grows_is_a_difference_though_the_median_stays() {
        assert_eq!(verdict(&handshakes(40, 0), &handshakes(40, 10)), "tail higher");
        assert_eq!(verdict(&handshakes(40, 10), &handshakes(40, 0)), "tail lower");
        assert_eq!(verdict(&handshakes(40, 0), &handshakes(40, 3)), "tail may be higher");
        assert_eq!(verdict(&handshakes(40, 0), &handshakes(40, 40)), "higher");
        assert_eq!(verdict(&handshakes(40, 10), &handshakes(40, 10)), ALIKE);
    }
}
