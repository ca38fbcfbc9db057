//! Grouped bars. They lie on their sides, so that each name has a line to itself.

use super::{
    canvas::{Align, Canvas, LEFT, LINE, RIGHT, Rect},
    font::Font,
    legend,
    scale::Scale,
};
use crate::view::{Bar, Bars, number, with_unit};

const ROW: f64 = 21.0;
const THICKNESS: f64 = 15.0;
const HEADING: f64 = 26.0;
const WIDEST_LABEL: f64 = 330.0;
const CIRCLE: usize = 0;
const DIAMOND: usize = 3;

pub(super) fn draw(chart: &Bars, id: &str) -> String {
    let mut canvas = Canvas::new(id, &chart.title);
    let series = legend::series(chart.order, chart.bars.iter().map(|bar| &bar.series));
    let groups = legend::distinct(chart.bars.iter().map(|bar| &bar.group));
    key(&mut canvas, chart, &series);

    let widest = |text: fn(&Bar) -> String| {
        chart.bars.iter().map(|bar| Font::Label.width(&text(bar))).fold(0.0, f64::max)
    };
    let headings = groups.iter().map(|group| Font::Heading.width(group).min(WIDEST_LABEL));
    let left = LEFT + headings.fold(widest(label), f64::max) + 14.0;
    let right = RIGHT - widest(figure) - 26.0;
    let ends = chart.bars.iter().flat_map(|bar| {
        bar.interval.into_iter().flatten().chain(bar.p95).chain(bar.published).chain([bar.value])
    });
    let scale = Scale::new(ends.chain(chart.marks.iter().map(|mark| mark.0)), false, (left, right));

    name_marks(&mut canvas, chart, &scale);
    let named = groups.iter().filter(|group| !group.is_empty()).count();
    let top = canvas.y;
    let bottom = top + chart.bars.len() as f64 * ROW + named as f64 * HEADING + 4.0;
    for (x, label) in scale.ticks(60.0) {
        canvas.line("grid", (x, top), (x, bottom));
        canvas.text(Font::Note, (x, bottom + 12.0), Align::Middle, &label);
    }
    for group in groups {
        if !group.is_empty() {
            let heading = Font::Heading.fit(group, WIDEST_LABEL);
            canvas.text(Font::Heading, (LEFT, canvas.y + HEADING - 10.0), Align::Start, &heading);
            canvas.y += HEADING;
        }
        for bar in chart.bars.iter().filter(|bar| bar.group == group) {
            let series = legend::position(&series, &bar.series);
            canvas.with_tip(&tip(chart, bar), |canvas| row(canvas, bar, series, &scale));
            canvas.y += ROW;
        }
    }
    let zero = scale.position(0.0);
    canvas.line("frame", (zero, top), (zero, bottom));
    for (value, _) in &chart.marks {
        canvas.line("rule", (scale.position(*value), top), (scale.position(*value), bottom));
    }
    let title = Font::Heading.fit(&chart.axis.title(), right - left);
    canvas.text(Font::Heading, ((left + right) / 2.0, bottom + 32.0), Align::Middle, &title);
    canvas.y = bottom + 48.0;
    legend::caption(&mut canvas, &chart.caption, chart.bars.iter().map(|bar| &bar.about));
    canvas.finish()
}

fn key(canvas: &mut Canvas, chart: &Bars, series: &[&str]) {
    let has = |mark: fn(&Bar) -> Option<f64>| chart.bars.iter().any(|bar| mark(bar).is_some());
    let p95 = if has(|bar| bar.p95) { "p95" } else { "" };
    let published = if has(|bar| bar.published) { "published" } else { "" };
    let names: Vec<&str> = series.iter().copied().chain([p95, published]).collect();
    legend::draw(canvas, &names, |canvas, index, at| match index.checked_sub(series.len()) {
        None => filled(canvas, index, Rect::around(at, 20.0, 12.0)),
        Some(0) => legend::shape(canvas, "hollow", CIRCLE, at),
        Some(_) => legend::shape(canvas, "hollow", DIAMOND, at),
    });
}

/// Above the plot, on as many lines as keep them apart.
fn name_marks(canvas: &mut Canvas, chart: &Bars, scale: &Scale) {
    let mut taken: Vec<Rect> = Vec::new();
    for (value, name) in &chart.marks {
        let name = Font::Note.fit(name, 200.0);
        let width = Font::Note.width(&name) + 8.0;
        let x = scale.position(*value).max(LEFT + width / 2.0).min(RIGHT - width / 2.0);
        let mut area = Rect::around((x, canvas.y + LINE / 2.0), width, LINE - 1.0);
        while taken.iter().any(|other| other.overlaps(&area)) {
            area.y += LINE;
        }
        canvas.text(Font::Note, area.middle(), Align::Middle, &name);
        taken.push(area);
    }
    canvas.y = taken.iter().map(Rect::bottom).fold(canvas.y, f64::max);
}

fn row(canvas: &mut Canvas, bar: &Bar, series: usize, scale: &Scale) {
    let y = canvas.y + ROW / 2.0;
    canvas.rect("row", Rect { x: LEFT - 4.0, y: canvas.y, width: RIGHT - LEFT + 8.0, height: ROW });
    canvas.text(Font::Label, (LEFT, y), Align::Start, &label(bar));
    canvas.text(Font::Label, (RIGHT, y), Align::End, &figure(bar));
    let (zero, end) = (scale.position(0.0), scale.position(bar.value));
    let middle = ((zero + end) / 2.0, y);
    filled(canvas, series, Rect::around(middle, (end - zero).abs().max(1.0), THICKNESS));
    if let Some(p95) = bar.p95 {
        legend::shape(canvas, "hollow", CIRCLE, (scale.position(p95), y));
    }
    if let Some(ends) = bar.interval {
        let [from, to] = ends.map(|end| scale.position(end));
        let top = y - 4.0;
        canvas.markup(format!(
            r#"<path class="whisker" d="M{from:.1} {top:.1}v8m0-4H{to:.1}m0-4v8"/>"#
        ));
    }
    if let Some(published) = bar.published {
        legend::shape(canvas, "hollow", DIAMOND, (scale.position(published), y));
    }
}

fn filled(canvas: &mut Canvas, series: usize, area: Rect) {
    canvas.rect(&format!("bar {}", legend::colour(series)), area);
    canvas.hatch(series, area);
}

fn label(bar: &Bar) -> String {
    legend::marked(&bar.label, &bar.about, WIDEST_LABEL)
}

fn figure(bar: &Bar) -> String {
    number(bar.value) + &bar.p95.map(|p95| format!(", p95 {}", number(p95))).unwrap_or_default()
}

fn tip(chart: &Bars, bar: &Bar) -> String {
    let about = [&bar.group, &bar.series].map(String::as_str);
    let about: Vec<&str> = about.into_iter().filter(|part| !part.is_empty()).collect();
    let mut lines = vec![bar.label.clone(), about.join(", "), legend::algorithm_status(&bar.about)];
    let figures = [
        (chart.axis.name.as_str(), Some(bar.value)),
        ("Whisker from", bar.interval.map(|ends| ends[0])),
        ("Whisker to", bar.interval.map(|ends| ends[1])),
        ("p95", bar.p95),
        ("Published", bar.published),
    ];
    for (name, value) in figures {
        lines.extend(value.map(|value| format!("{name}: {}", with_unit(value, &chart.axis.unit))));
    }
    lines.push(bar.tip.clone());
    lines.join("\n")
}
