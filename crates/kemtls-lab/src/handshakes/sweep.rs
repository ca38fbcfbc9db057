//! Lines of the median and p95 against what a sweep varies, and the distributions behind them.

use super::{Row, contest::Contest, view::Moment};
use crate::{
    link::{Shape, units::show_rate},
    stats,
    view::{Axis, Figure, Line, Lines, Mark, number},
};

/// A distribution is drawn through so many of its samples at most.
const STEPS: usize = 200;

/// Something of a link that a sweep can vary.
struct Setting {
    name: &'static str,
    unit: &'static str,
    /// 1 if more of it slows a handshake, and -1 if less does.
    harm: f64,
    value: fn(&Shape) -> f64,
    words: fn(&Shape) -> String,
}

#[rustfmt::skip]
static SETTINGS: [Setting; 5] = [
    Setting { name: "Loss", unit: "%", harm: 1.0, value: |link| link.loss_percent, words: |link| format!("{}% loss", link.loss_percent) },
    Setting { name: "Round trip", unit: "ms", harm: 1.0, value: |link| link.rtt_ms, words: |link| format!("{} ms", link.rtt_ms) },
    Setting {
        name: "Rate", unit: "bit/s", harm: -1.0,
        value: |link| link.bits_per_second.unwrap_or(f64::INFINITY),
        words: |link| link.bits_per_second.map_or("unlimited rate".into(), show_rate),
    },
    Setting { name: "MTU", unit: "bytes", harm: -1.0, value: |link| link.mtu.into(), words: |link| format!("MTU {}", link.mtu) },
    Setting { name: "Initial window", unit: "packets", harm: -1.0, value: |link| link.initcwnd.into(), words: |link| format!("window {}", link.initcwnd) },
];

impl Setting {
    fn of(&self, row: &Row) -> f64 {
        row.link.as_ref().map_or(0.0, self.value)
    }
}

/// The rows of a run, and the settings in which their links differ. With one link there are none.
pub(super) struct Sweep<'a> {
    rows: &'a [Row],
    varied: Vec<&'static Setting>,
}

impl<'a> Sweep<'a> {
    pub(super) fn of(rows: &'a [Row]) -> Self {
        let varies = |setting: &&Setting| {
            rows.iter().zip(rows.iter().skip(1)).any(|(a, b)| setting.of(a) != setting.of(b))
        };
        Self { rows, varied: SETTINGS.iter().filter(varies).collect() }
    }

    pub(super) fn is_one_link(&self) -> bool {
        self.varied.is_empty()
    }

    /// What tells the row's link from the others, such as "5% loss".
    pub(super) fn label(&self, row: &Row) -> String {
        self.label_without(row, "")
    }

    fn label_without(&self, row: &Row, name: &str) -> String {
        let settings = self.varied.iter().filter(|setting| setting.name != name);
        let words = settings.filter_map(|setting| row.link.as_ref().map(setting.words));
        words.collect::<Vec<_>>().join(", ")
    }

    /// The first setting's two ends, for the set-up that leads at the worse one.
    pub(super) fn answer(&self, moment: Moment) -> Option<Vec<String>> {
        let setting = self.varied.first()?;
        let harm = |row: &Row| setting.harm * setting.of(row);
        let (_, rows) =
            grouped(self.rows, |row| self.label_without(row, setting.name)).into_iter().next()?;
        let most = rows.iter().map(|row| harm(row)).fold(f64::MIN, f64::max);
        let at_the_end: Vec<&Row> = rows.iter().copied().filter(|row| harm(row) == most).collect();
        let contest = Contest::among(&at_the_end, moment);
        let last = contest.map(|contest| contest.ahead).or(at_the_end.first().copied())?;
        let own = rows.iter().filter(|row| row.setup == last.setup);
        let first = own.min_by(|a, b| harm(a).total_cmp(&harm(b)))?;
        let (from, to) = (moment.of(first).0, moment.of(last).0);
        let step = |(from, to)| format!("from {} to {} ms", number(from), number(to));
        let tail = from.p95.zip(to.p95).map(|both| format!(", and {} at p95", step(both)));
        let mut sentences = vec![format!(
            "Between {} and {}, the time {} with {} goes {} at the median{}.",
            self.label(first),
            self.label(last),
            moment.phrase(),
            last.setup.brief(),
            step((from.median, to.median)),
            tail.unwrap_or_default()
        )];
        sentences.extend(contest.map(|it| format!("At {}, {}.", self.label(last), it.words())));
        sentences.extend(contest.and_then(|it| it.turning_point()).map(|it| it.sentence()));
        Some(sentences)
    }

    /// Against each setting that varies, for each value of the others.
    pub(super) fn lines(&self) -> Figure {
        let of_moment = |moment| {
            let against = self.varied.iter().map(|setting| {
                let families = grouped(self.rows, |row| self.label_without(row, setting.name));
                let families = families.into_iter().map(|(label, rows)| {
                    let figure = pages(&rows, |setups| against(setting, setups, moment, &label));
                    (label, figure)
                });
                (format!("By {}", setting.name.to_lowercase()), Figure::switched("Link", families))
            });
            Figure::switched("Against", against)
        };
        Figure { id: "sweep".into(), ..Moment::figure(of_moment) }
    }

    pub(super) fn distributions(&self) -> Figure {
        let of_moment = |moment| {
            let links =
                grouped(self.rows, |row| self.label(row)).into_iter().map(|(label, rows)| {
                    let figure = pages(&rows, |setups| distribution(setups, moment, &label));
                    (label, figure)
                });
            Figure::switched("Link", links)
        };
        Figure { id: "distribution".into(), ..Moment::figure(of_moment) }
    }
}

/// A name, and the rows that have it.
type Group<'a> = (String, Vec<&'a Row>);

/// In the order of first appearance.
pub(super) fn grouped<'a>(
    rows: impl IntoIterator<Item = &'a Row>,
    name: impl Fn(&Row) -> String,
) -> Vec<Group<'a>> {
    let mut groups: Vec<Group<'a>> = Vec::new();
    for (name, row) in rows.into_iter().map(|row| (name(row), row)) {
        match groups.iter_mut().find(|(known, _)| *known == name) {
            Some((_, rows)) => rows.push(row),
            None => groups.push((name, vec![row])),
        }
    }
    groups
}

/// One chart, or several if there are more set-ups than one can tell apart.
fn pages(rows: &[&Row], chart: impl Fn(&[Group<'_>]) -> Lines) -> Figure {
    let setups = grouped(rows.iter().copied(), |row| row.setup.title());
    let pages = setups.chunks(Lines::MOST).zip(1..);
    Figure::switched(
        "Page",
        pages.map(|(page, number)| (format!("Page {number}"), chart(page).into())),
    )
}

fn title(title: String, label: &str) -> String {
    if label.is_empty() { title } else { format!("{title}, at {label}") }
}

fn against(setting: &Setting, setups: &[Group<'_>], moment: Moment, label: &str) -> Lines {
    let words = format!("Time {}, by {}", moment.phrase(), setting.name.to_lowercase());
    let mut chart = Lines::new("", title(words, label), Axis::new(setting.name, setting.unit));
    let rows = || setups.iter().flat_map(|(_, rows)| rows);
    let values = stats::sorted(&rows().map(|row| setting.of(row)).collect::<Vec<_>>());
    let (least, most) = (stats::quantile(&values, 0.0), stats::quantile(&values, 1.0));
    let unlimited = 10.0 * most;
    let runs = rows().map(|row| row.send.samples).min().unwrap_or(0);
    chart.caption =
        format!("{runs} handshakes for each point. A whisker is the median's 95% interval.");
    chart.log_x = least > 0.0 && most / least >= 30.0;
    if rows().any(|row| setting.of(row).is_infinite()) {
        chart.log_x = true;
        chart.caption += &format!(" The unlimited rate is drawn at {}.", show_rate(unlimited));
    }
    if rows().any(|row| row.send.p95.is_none()) {
        chart.caption += " An interval needs 6 handshakes, and p95 needs 20.";
    }
    for (name, is_tail) in [("Median", false), ("p95", true)] {
        let lines = setups.iter().map(|(_, rows)| {
            let points = rows.iter().filter_map(|row| {
                Line::mark(setting.of(row).min(unlimited), moment.of(row).0, is_tail)
            });
            let mut points: Vec<_> = points.collect();
            points.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
            line(rows, points)
        });
        chart.panel(Axis::new(name, "ms"), lines);
    }
    chart
}

fn distribution(setups: &[Group<'_>], moment: Moment, label: &str) -> Lines {
    let words = format!("The distribution of the time {}", moment.phrase());
    let mut chart = Lines::new("", title(words, label), Axis::new("Time", "ms"));
    (chart.steps, chart.log_x) = (true, true);
    let lines = setups.iter().map(|(_, rows)| {
        let samples = rows.iter().flat_map(|row| moment.samples(row)).flatten();
        let sorted = stats::sorted(&samples.copied().collect::<Vec<_>>());
        let ranks = (0..sorted.len()).rev().step_by(sorted.len().div_ceil(STEPS).max(1)).rev();
        let share = |rank: usize| 100.0 * (rank + 1) as f64 / sorted.len() as f64;
        let points = ranks.filter_map(|rank| Some((*sorted.get(rank)?, share(rank))));
        let points = sorted.first().map(|least| (*least, 0.0)).into_iter().chain(points);
        line(rows, points.map(|at| (at, None)).collect())
    });
    chart.panel(Axis::new("Handshakes done", "%"), lines);
    chart
}

/// Of one set-up's rows.
fn line(rows: &[&Row], points: Vec<Mark>) -> Line {
    let (name, about) =
        rows.first().map(|row| (row.setup.brief(), row.setup.about())).unwrap_or_default();
    Line { name, about, points }
}
