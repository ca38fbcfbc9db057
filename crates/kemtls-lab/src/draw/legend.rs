//! How series and statuses are told apart, by more than colour, and the keys to that.

use super::{
    canvas::{Align, Canvas, LEFT, LINE, RIGHT},
    font::Font,
};
use crate::{
    status::{self, AlgorithmStatus},
    view::Lines,
};

/// `paint.rs` has this many colours.
const COLOURS: usize = 6;

/// Paths around the origin.
const SHAPES: [&str; Lines::MOST] = [
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-5l5 8.5h-10z",
    "m0-5l5 5l-5 5l-5-5z",
    "m0 5l5-8.5h-10z",
    "m-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
    "m-5 0l8.5-5v10z",
    "m5 0l-8.5-5v10z",
    "m-4.5-4.5h9l-9 9h9z",
    "m-4.5-4.5v9l9-9v9z",
    "m-5.5-2h11v4h-11z",
    "m-2-5.5h4v11h-4z",
];

/// Each distinct name, in the order of first appearance.
pub(super) fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = Vec::new();
    for name in names {
        if !seen.contains(&name.as_str()) {
            seen.push(name.as_str());
        }
    }
    seen
}

/// The series that are `used`, each at its index. One of `order` that is not leaves a blank.
pub(super) fn series<'a>(
    order: &[&'a str],
    used: impl Iterator<Item = &'a String>,
) -> Vec<&'a str> {
    let used = distinct(used);
    let fixed = order.iter().map(|name| if used.contains(name) { *name } else { "" });
    fixed.chain(used.iter().copied().filter(|name| !order.contains(name))).collect()
}

pub(super) fn position(names: &[&str], name: &str) -> usize {
    names.iter().position(|known| *known == name).unwrap_or(0)
}

pub(super) fn colour(series: usize) -> String {
    format!("series-{}", series % COLOURS)
}

pub(super) fn shape(canvas: &mut Canvas, class: &str, series: usize, (x, y): (f64, f64)) {
    let path = SHAPES.get(series % SHAPES.len()).copied().unwrap_or_default();
    canvas.markup(format!(r#"<path class="{class}" d="M{x:.1} {y:.1}{path}"/>"#));
}

/// Names in rows. `sample` draws the sample for each, around a point.
pub(super) fn draw(
    canvas: &mut Canvas,
    names: &[&str],
    sample: impl Fn(&mut Canvas, usize, (f64, f64)),
) {
    const SAMPLE: f64 = 26.0;
    let mut x = LEFT;
    for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        let name = Font::Label.fit(name, 400.0);
        let width = SAMPLE + Font::Label.width(&name);
        if x + width > RIGHT {
            (x, canvas.y) = (LEFT, canvas.y + LINE);
        }
        let y = canvas.y + LINE / 2.0;
        sample(canvas, index, (x + 10.0, y));
        canvas.text(Font::Label, (x + SAMPLE, y), Align::Start, &name);
        x += width + 20.0;
    }
    if x > LEFT {
        canvas.y += LINE + 8.0;
    }
}

/// A label that fits `room`, with the sign of its status.
pub(super) fn marked(label: &str, about: &[AlgorithmStatus], room: f64) -> String {
    match sign(status::least_settled(about)) {
        Some(sign) => format!("{} {sign}", Font::Label.fit(label, room - 12.0)),
        None => Font::Label.fit(label, room),
    }
}

/// A line of a tooltip.
pub(super) fn algorithm_status(about: &[AlgorithmStatus]) -> String {
    match about {
        [only] => only.words(),
        several => status::summary(several),
    }
}

/// The caption, and then what the signs in use mean.
pub(super) fn caption<'a>(
    canvas: &mut Canvas,
    caption: &str,
    marks: impl Iterator<Item = &'a Vec<AlgorithmStatus>>,
) {
    let marks: Vec<_> = marks.collect();
    let statuses: Vec<String> =
        marks.iter().map(|mark| status::least_settled(mark).into()).collect();
    let statuses = distinct(statuses.iter());
    let signs = statuses.iter().filter_map(|status| Some(format!("{} {status}", sign(status)?)));
    let mut key: Vec<String> = signs.collect();
    if key.is_empty() {
        canvas.paragraph(caption);
    } else {
        key.extend(statuses.contains(&"standard").then(|| "unmarked: standard".into()));
        canvas.paragraph(&format!("{caption} Status: {}.", key.join("; ")));
    }
}

fn sign(status: &str) -> Option<char> {
    match status {
        "" | "standard" => None,
        "candidate" => Some('*'),
        "withdrawn" => Some('†'),
        "broken" => Some('‡'),
        _ => Some('°'),
    }
}
