//! Charts, as data. `crate::draw` lays them out.

use std::collections::BTreeMap;

use super::slug;
use crate::status::AlgorithmStatus;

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
            Self::Flame(flame) => flame.stacks.is_empty(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Axis {
    pub(crate) name: String,
    pub(crate) unit: String,
}

impl Axis {
    pub(crate) fn new(name: &str, unit: &str) -> Self {
        Self { name: name.into(), unit: unit.into() }
    }

    pub(crate) fn title(&self) -> String {
        let Self { name, unit } = self;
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
    pub(crate) deviation: Option<f64>,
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

    pub(crate) fn deviation(self, deviation: f64) -> Self {
        Self { deviation: Some(deviation), ..self }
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
        Self { id, title, caption, x, y, area: None, joined: false, points: Vec::new(), order: &[] }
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

/// A flame graph.
pub(crate) struct Flame {
    pub(crate) title: String,
    pub(crate) caption: String,
    pub(crate) about: Vec<AlgorithmStatus>,
    /// Microseconds for each stack, whose frames are joined by `;`, outermost first.
    pub(crate) stacks: BTreeMap<String, f64>,
    /// The microseconds that one sample stands for.
    pub(crate) sample: f64,
    /// With this, frames are shaded by how much they have grown over it.
    pub(crate) baseline: Option<BTreeMap<String, f64>>,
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
