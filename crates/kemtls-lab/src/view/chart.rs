//! Charts, as data. `crate::draw` lays them out.

use std::collections::BTreeMap;

use super::slug;
use crate::{stats::Summary, status::AlgorithmStatus};

/// One place in the report, where the reader switches between views.
pub(crate) struct Figure {
    pub(crate) id: String,
    pub(crate) views: Vec<View>,
}

pub(crate) struct View {
    /// The switches that lead to it, such as `("Axes", "Log")`.
    pub(crate) choices: Vec<(&'static str, String)>,
    pub(crate) chart: Chart,
}

pub(crate) enum Chart {
    Bars(Bars),
    Scatter { scatter: Scatter, log: bool },
    Lines(Lines),
    Flame(Flame),
}

impl Figure {
    pub(crate) fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), views: Vec::new() }
    }

    /// Adds the views of `other`, behind one more switch.
    pub(crate) fn add(&mut self, switch: &'static str, choice: &str, other: impl Into<Self>) {
        for mut view in other.into().views {
            view.choices.insert(0, (switch, choice.into()));
            self.views.push(view);
        }
    }

    /// The figures behind a switch, which a single one does without.
    pub(crate) fn switched(
        switch: &'static str,
        all: impl IntoIterator<Item = (String, Self)>,
    ) -> Self {
        match <[_; 1]>::try_from(Vec::from_iter(all)) {
            Ok([(_, only)]) => only,
            Err(all) => all.into_iter().fold(Self::new(""), |mut figure, (choice, one)| {
                figure.add(switch, &choice, one);
                figure
            }),
        }
    }

    /// It names the view's SVG file.
    pub(crate) fn id_of(&self, view: &View) -> String {
        let choices: Vec<&str> = view.choices.iter().map(|(_, choice)| choice.as_str()).collect();
        slug(&format!("{} {}", self.id, choices.join(" ")))
    }

    fn of(id: String, chart: Chart) -> Self {
        Self { id, views: vec![View { choices: Vec::new(), chart }] }
    }
}

impl Chart {
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Bars(bars) => bars.bars.is_empty(),
            Self::Scatter { scatter, .. } => scatter.points.is_empty(),
            Self::Lines(lines) => lines.panels.is_empty(),
            Self::Flame(flame) => flame.stacks.is_empty(),
        }
    }

    pub(crate) fn algorithms(&self) -> Vec<&AlgorithmStatus> {
        match self {
            Self::Bars(bars) => bars.bars.iter().flat_map(|bar| &bar.about).collect(),
            Self::Scatter { scatter, .. } => scatter.points.iter().flat_map(|p| &p.about).collect(),
            Self::Lines(lines) => lines.lines().flat_map(|line| &line.about).collect(),
            Self::Flame(flame) => flame.about.iter().collect(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Axis {
    pub(crate) name: String,
    pub(crate) unit: String,
    /// On linear axes, points beyond this are named below the chart and not drawn.
    pub(crate) limit: Option<f64>,
}

impl Axis {
    pub(crate) fn new(name: &str, unit: &str) -> Self {
        Self { name: name.into(), unit: unit.into(), limit: None }
    }

    pub(crate) fn title(&self) -> String {
        let Self { name, unit, .. } = self;
        if unit.is_empty() { name.clone() } else { format!("{name}, {unit}") }
    }
}

/// Grouped bars.
pub(crate) struct Bars {
    id: String,
    pub(crate) title: String,
    pub(crate) caption: String,
    pub(crate) axis: Axis,
    pub(crate) bars: Vec<Bar>,
    pub(crate) marks: Vec<(f64, String)>,
    pub(crate) order: &'static [&'static str],
}

#[derive(Default)]
pub(crate) struct Bar {
    pub(crate) group: String,
    pub(crate) label: String,
    pub(crate) series: String,
    pub(crate) value: f64,
    /// The ends of its whisker.
    pub(crate) interval: Option<[f64; 2]>,
    pub(crate) p95: Option<f64>,
    pub(crate) published: Option<f64>,
    pub(crate) about: Vec<AlgorithmStatus>,
    pub(crate) tip: String,
}

impl Bars {
    pub(crate) fn new(
        id: impl Into<String>,
        title: impl Into<String>,
        quantity: &str,
        unit: &str,
    ) -> Self {
        let (id, title, axis) = (id.into(), title.into(), Axis::new(quantity, unit));
        let (bars, marks) = (Vec::new(), Vec::new());
        Self { id, title, caption: String::new(), axis, bars, marks, order: &[] }
    }

    pub(crate) fn add(&mut self, bar: Bar) {
        if bar.value.is_finite() {
            self.bars.push(bar);
        }
    }

    /// Gives these series the same look in every chart, whichever of them it has.
    pub(crate) fn order(&mut self, series: &'static [&'static str]) {
        self.order = series;
    }

    /// Draws a named line across the bars.
    pub(crate) fn mark(&mut self, value: f64, label: impl Into<String>) {
        self.marks.push((value, label.into()));
    }

    pub(crate) fn caption(&mut self, caption: impl Into<String>) {
        self.caption = caption.into();
    }
}

impl Bar {
    /// Bars of one series share a colour, a pattern and an entry in the legend.
    pub(crate) fn new(
        group: impl Into<String>,
        label: impl Into<String>,
        series: impl Into<String>,
        value: f64,
        about: impl Into<Vec<AlgorithmStatus>>,
    ) -> Self {
        let (group, label, series) = (group.into(), label.into(), series.into());
        Self { group, label, series, value, about: about.into(), ..Self::default() }
    }

    /// A median, with its interval and the tail.
    pub(crate) fn of(
        group: impl Into<String>,
        label: impl Into<String>,
        series: impl Into<String>,
        summary: &Summary,
        about: impl Into<Vec<AlgorithmStatus>>,
    ) -> Self {
        let interval = (summary.samples > 1).then_some([summary.low, summary.high]);
        Self {
            interval,
            p95: summary.p95,
            ..Self::new(group, label, series, summary.median, about)
        }
    }

    pub(crate) fn interval(self, ends: [f64; 2]) -> Self {
        Self { interval: Some(ends), ..self }
    }

    pub(crate) fn published(self, published: impl Into<Option<f64>>) -> Self {
        Self { published: published.into(), ..self }
    }

    pub(crate) fn tip(self, tip: impl Into<String>) -> Self {
        Self { tip: tip.into(), ..self }
    }
}

/// Labelled points, on log and on linear axes. With `area` they are bubbles.
#[derive(Clone)]
pub(crate) struct Scatter {
    id: String,
    pub(crate) title: String,
    pub(crate) caption: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) area: Option<Axis>,
    /// Whether a line runs through each series, in the order of its points.
    pub(crate) joined: bool,
    /// It is low enough for a report's first screen.
    pub(crate) compact: bool,
    pub(crate) points: Vec<Point>,
    pub(crate) order: &'static [&'static str],
}

#[derive(Clone, Default)]
pub(crate) struct Point {
    pub(crate) label: String,
    pub(crate) series: String,
    pub(crate) x: f64,
    pub(crate) y: f64,
    pub(crate) area: f64,
    /// It is drawn as a line across the plot, and its `x` shows only in its tooltip.
    pub(crate) is_level: bool,
    pub(crate) about: Vec<AlgorithmStatus>,
    pub(crate) tip: String,
}

impl Scatter {
    pub(crate) fn new(id: impl Into<String>, title: impl Into<String>, x: Axis, y: Axis) -> Self {
        let (id, title, caption) = (id.into(), title.into(), String::new());
        Self {
            id,
            title,
            caption,
            x,
            y,
            area: None,
            joined: false,
            compact: false,
            points: Vec::new(),
            order: &[],
        }
    }

    /// As [`Bars::order`].
    pub(crate) fn order(&mut self, series: &'static [&'static str]) {
        self.order = series;
    }

    pub(crate) fn add(&mut self, point: Point) {
        if [point.x, point.y, point.area].iter().all(|value| value.is_finite()) {
            self.points.push(point);
        }
    }
}

impl Point {
    pub(crate) fn new(
        label: impl Into<String>,
        series: impl Into<String>,
        (x, y): (f64, f64),
        about: impl Into<Vec<AlgorithmStatus>>,
    ) -> Self {
        Self {
            label: label.into(),
            series: series.into(),
            x,
            y,
            about: about.into(),
            ..Self::default()
        }
    }
}

/// Panels of lines side by side, with one horizontal axis and one legend.
pub(crate) struct Lines {
    id: String,
    pub(crate) title: String,
    pub(crate) caption: String,
    pub(crate) x: Axis,
    pub(crate) log_x: bool,
    pub(crate) log_y: bool,
    /// Whether lines rise in steps, as distributions do, and have a mark only at their middle.
    pub(crate) steps: bool,
    pub(crate) panels: Vec<Panel>,
}

pub(crate) struct Panel {
    pub(crate) y: Axis,
    pub(crate) lines: Vec<Line>,
}

pub(crate) struct Line {
    pub(crate) name: String,
    pub(crate) about: Vec<AlgorithmStatus>,
    pub(crate) points: Vec<Mark>,
}

/// A point's place, and the ends of its whisker.
pub(crate) type Mark = ((f64, f64), Option<[f64; 2]>);

impl Line {
    /// A timing's median with its interval, or its p95 if it has one.
    pub(crate) fn mark(x: f64, time: &Summary, is_tail: bool) -> Option<Mark> {
        Some(if is_tail {
            ((x, time.p95?), None)
        } else {
            ((x, time.median), Some([time.low, time.high]))
        })
    }
}

impl Lines {
    /// As many as can be told apart without colour.
    pub(crate) const MOST: usize = 12;

    pub(crate) fn new(id: impl Into<String>, title: impl Into<String>, x: Axis) -> Self {
        let (id, title, caption, panels) = (id.into(), title.into(), String::new(), Vec::new());
        Self { id, title, caption, x, log_x: false, log_y: false, steps: false, panels }
    }

    /// Adds a panel, unless it has nothing to draw.
    pub(crate) fn panel(&mut self, y: Axis, lines: impl IntoIterator<Item = Line>) {
        let mut lines: Vec<Line> = lines.into_iter().collect();
        for line in &mut lines {
            line.points.retain(|((x, y), _)| x.is_finite() && y.is_finite());
        }
        lines.retain(|line| !line.points.is_empty());
        self.panels.extend((!lines.is_empty()).then_some(Panel { y, lines }));
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.panels.iter().flat_map(|panel| &panel.lines)
    }
}

impl From<Lines> for Figure {
    fn from(lines: Lines) -> Self {
        Self::of(lines.id.clone(), Chart::Lines(lines))
    }
}

/// A flame graph.
pub(crate) struct Flame {
    pub(crate) title: String,
    pub(crate) caption: String,
    pub(crate) about: Vec<AlgorithmStatus>,
    /// Microseconds for each stack, whose frames are joined by `;`, outermost first.
    pub(crate) stacks: BTreeMap<String, f64>,
    /// The microseconds that one sample stands for.
    pub(crate) sample: f64,
    /// With this, functions are shaded by how much they have grown over it.
    pub(crate) baseline: Option<Box<Flame>>,
}

impl From<Bars> for Figure {
    fn from(bars: Bars) -> Self {
        Self::of(bars.id.clone(), Chart::Bars(bars))
    }
}

impl From<Flame> for Figure {
    fn from(flame: Flame) -> Self {
        Self::of("flame".into(), Chart::Flame(flame))
    }
}

impl From<Scatter> for Figure {
    fn from(scatter: Scatter) -> Self {
        let mut figure = Self::new(&scatter.id);
        for (choice, log) in [("Log", true), ("Linear", false)] {
            let chart = Chart::Scatter { scatter: scatter.clone(), log };
            figure.add("Axes", choice, Self::of(String::new(), chart));
        }
        figure
    }
}
