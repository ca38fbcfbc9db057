//! Bubble charts, and points joined by lines.

use super::{
    canvas::{Align, Canvas, LEFT, LINE, RIGHT, Rect},
    font::Font,
    labels::{self, Target},
    legend,
    scale::{Scale, round_up, short},
};
use crate::view::{Axis, Point, Scatter, with_unit};

const PLOT_HEIGHT: f64 = 430.0;
const COMPACT_HEIGHT: f64 = 330.0;
const LARGEST_RADIUS: f64 = 34.0;
/// Between the outermost points and the frame, so that no bubble passes it.
const INSET: f64 = LARGEST_RADIUS + 4.0;
const WIDEST_LABEL: f64 = 220.0;

pub(super) fn draw(chart: &Scatter, log: bool, id: &str) -> String {
    let mut canvas = Canvas::new(id, &chart.title);
    let series = legend::series(chart.order, chart.points.iter().map(|point| &point.series));
    legend::draw(&mut canvas, &series, |canvas, index, at| {
        legend::shape(canvas, &format!("point {}", legend::colour(index)), index, at);
    });
    let (points, left_out): (Vec<&Point>, Vec<&Point>) = chart.points.iter().partition(|point| {
        if log { point.x > 0.0 && point.y > 0.0 } else { beyond(chart, point).is_none() }
    });
    let (plot, x, y) = axes(&mut canvas, chart, &points, log);
    let at = |point: &Point| {
        (if point.is_level { plot.x + 10.0 } else { x.position(point.x) }, y.position(point.y))
    };
    let largest = points.iter().map(|point| point.area).fold(0.0, f64::max);

    for (index, name) in series.iter().enumerate().filter(|_| chart.joined) {
        let own: Vec<_> = points.iter().filter(|point| point.series == *name).collect();
        for (from, to) in own.iter().zip(own.iter().skip(1)) {
            canvas.line(&format!("joint {}", legend::colour(index)), at(from), at(to));
        }
    }

    let labels: Vec<String> =
        points.iter().map(|p| legend::marked(&p.label, &p.about, WIDEST_LABEL)).collect();
    let target = |(point, label): (&&Point, &String)| Target {
        at: at(point),
        radius: radius(point.area, largest),
        label_width: Font::Label.width(label),
    };
    let targets: Vec<Target> = points.iter().zip(&labels).map(target).collect();
    let places = labels::place(&targets, plot);

    for (point, place) in points.iter().zip(&places) {
        let colour = legend::colour(legend::position(&series, &point.series));
        if let Some((from, to)) = place.and_then(|place| place.leader) {
            canvas.line(&format!("leader {colour}"), from, to);
        }
        if point.is_level {
            canvas.line(
                &format!("level {colour}"),
                (plot.x, at(point).1),
                (plot.right(), at(point).1),
            );
        }
    }

    // Small bubbles lie on top, where the pointer can reach them.
    let mut marks: Vec<_> = points.iter().zip(&labels).zip(&places).collect();
    marks.sort_by(|a, b| b.0.0.area.total_cmp(&a.0.0.area));
    for ((point, label), place) in marks {
        let index = legend::position(&series, &point.series);
        let colour = legend::colour(index);
        canvas.with_tip(&tip(chart, point), |canvas| {
            if chart.area.is_some() {
                canvas.circle(&format!("bubble {colour}"), at(point), radius(point.area, largest));
            }
            legend::shape(canvas, &format!("point {colour}"), index, at(point));
            if let Some(place) = place {
                canvas.rect("backing", place.area);
                canvas.text(Font::Label, place.area.middle(), Align::Middle, label);
            }
        });
    }

    if let Some(axis) = chart.area.as_ref().filter(|_| largest > 0.0) {
        area_key(&mut canvas, axis, largest);
    }
    legend::caption(&mut canvas, &chart.caption, points.iter().map(|point| &point.about));
    if let unlabelled @ 1.. = places.iter().filter(|place| place.is_none()).count() {
        canvas.paragraph(&format!("{unlabelled} points have no room for a label; see tooltips."));
    }
    if log && !left_out.is_empty() {
        let missing = left_out.len();
        canvas.paragraph(&format!("{missing} points at or below zero are not on these axes."));
    } else if !left_out.is_empty() {
        let far: Vec<String> = left_out.iter().filter_map(|point| beyond(chart, point)).collect();
        canvas.paragraph(&format!("Beyond this region; see the log axes: {}.", far.join("; ")));
    }
    canvas.finish()
}

/// Each of a point's figures, with its axis.
fn figures<'a>(chart: &'a Scatter, point: &Point) -> impl Iterator<Item = (&'a Axis, f64)> {
    let area = chart.area.as_ref().map(|axis| (axis, point.area));
    [(&chart.x, point.x), (&chart.y, point.y)].into_iter().chain(area)
}

/// The point's name and the figure that passes its axis's limit, if one does.
fn beyond(chart: &Scatter, point: &Point) -> Option<String> {
    let (axis, value) = figures(chart, point)
        .find(|(axis, value)| axis.limit.is_some_and(|limit| *value > limit))?;
    let (quantity, value) = (axis.name.to_lowercase(), with_unit(value, &axis.unit));
    Some(format!("{} ({quantity}: {value})", point.label))
}

/// The area, not the radius, is in proportion to the value.
fn radius(value: f64, largest: f64) -> f64 {
    if value > 0.0 { LARGEST_RADIUS * (value / largest).sqrt() } else { 0.0 }
}

fn axes(
    canvas: &mut Canvas,
    chart: &Scatter,
    points: &[&Point],
    log: bool,
) -> (Rect, Scale, Scale) {
    let title = |axis: &Axis| {
        Font::Heading.fit(&(axis.title() + if log { " (log)" } else { "" }), RIGHT - LEFT - 60.0)
    };
    canvas.text(Font::Heading, (LEFT, canvas.y + LINE / 2.0), Align::Start, &title(&chart.y));
    let left = LEFT + 48.0;
    let height = if chart.compact { COMPACT_HEIGHT } else { PLOT_HEIGHT };
    let plot = Rect { x: left, y: canvas.y + LINE + 4.0, width: RIGHT - left, height };
    let across = points.iter().filter(|p| !p.is_level).map(|p| p.x);
    let x = Scale::new(across, log, (left + INSET, RIGHT - INSET));
    let y = Scale::new(points.iter().map(|p| p.y), log, (plot.bottom() - INSET, plot.y + INSET));
    grid(canvas, plot, &x, &y);
    let below = (plot.middle().0, plot.bottom() + 32.0);
    canvas.text(Font::Heading, below, Align::Middle, &title(&chart.x));
    canvas.y = plot.bottom() + 48.0;
    (plot, x, y)
}

/// A plot's frame, with the lines and numbers of both scales.
pub(super) fn grid(canvas: &mut Canvas, plot: Rect, x: &Scale, y: &Scale) {
    for (x, label) in x.ticks(if plot.width < 500.0 { 44.0 } else { 64.0 }) {
        canvas.line("grid", (x, plot.y), (x, plot.bottom()));
        canvas.text(Font::Note, (x, plot.bottom() + 12.0), Align::Middle, &label);
    }
    for (y, label) in y.ticks(32.0) {
        canvas.line("grid", (plot.x, y), (plot.right(), y));
        canvas.text(Font::Note, (plot.x - 6.0, y), Align::End, &label);
    }
    canvas.rect("frame", plot);
}

fn area_key(canvas: &mut Canvas, axis: &Axis, largest: f64) {
    let top = round_up(largest / 2.5).min(largest);
    let y = canvas.y + radius(top, largest).max(LINE / 2.0);
    let title = Font::Heading.fit(&format!("Area: {}", axis.title()), 450.0);
    canvas.text(Font::Heading, (LEFT, y), Align::Start, &title);
    let mut x = LEFT + Font::Heading.width(&title) + 16.0;
    for value in [top / 50.0, top / 5.0, top] {
        let (radius, label) = (radius(value, largest), short(value));
        canvas.circle("frame", (x + radius, y), radius);
        canvas.text(Font::Note, (x + 2.0 * radius + 6.0, y), Align::Start, &label);
        x += 2.0 * radius + Font::Note.width(&label) + 24.0;
    }
    canvas.y += 2.0 * (y - canvas.y) + 8.0;
}

fn tip(chart: &Scatter, point: &Point) -> String {
    let mut lines =
        vec![point.label.clone(), point.series.clone(), legend::algorithm_status(&point.about)];
    for (axis, value) in figures(chart, point) {
        lines.push(format!("{}: {}", axis.name, with_unit(value, &axis.unit)));
    }
    lines.push(point.tip.clone());
    lines.join("\n")
}
