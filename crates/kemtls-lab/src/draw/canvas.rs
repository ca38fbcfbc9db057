//! An SVG element that is filled from the top down.

use super::font::Font;
use crate::view::{escape, wrap};

pub(super) const LEFT: f64 = 20.0;
pub(super) const RIGHT: f64 = WIDTH - 20.0;
/// The distance between two lines of text.
pub(super) const LINE: f64 = 18.0;
const WIDTH: f64 = 900.0;

#[derive(Clone, Copy)]
pub(super) enum Align {
    Start,
    Middle,
    End,
}

pub(super) struct Canvas {
    /// Where the free room starts.
    pub(super) y: f64,
    id: String,
    title: String,
    body: String,
}

impl Canvas {
    pub(super) fn new(id: &str, title: &str) -> Self {
        let mut canvas = Self { y: 46.0, id: id.into(), title: title.into(), body: String::new() };
        let title = Font::Title.fit(title, RIGHT - LEFT);
        canvas.text(Font::Title, (LEFT, 24.0), Align::Start, &title);
        canvas
    }

    /// Adds markup, in which any text has been escaped.
    pub(super) fn markup(&mut self, markup: impl AsRef<str>) {
        self.body += markup.as_ref();
        self.body.push('\n');
    }

    /// One line, whose middle is at `y`.
    pub(super) fn text(&mut self, font: Font, (x, y): (f64, f64), align: Align, text: &str) {
        let width = font.width(text);
        let x = match align {
            Align::Start => x,
            Align::Middle => x - width / 2.0,
            Align::End => x - width,
        };
        if !text.is_empty() {
            let (class, y, text) = (font.class(), y + 4.0, escape(text));
            self.markup(format!(
                r#"<text class="{class}" x="{x:.1}" y="{y:.1}" textLength="{width:.1}" lengthAdjust="spacingAndGlyphs">{text}</text>"#
            ));
        }
    }

    pub(super) fn line(&mut self, class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        self.markup(format!(r#"<path class="{class}" d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}"/>"#));
    }

    pub(super) fn circle(&mut self, class: &str, (x, y): (f64, f64), radius: f64) {
        self.markup(format!(
            r#"<circle class="{class}" cx="{x:.1}" cy="{y:.1}" r="{radius:.2}"/>"#
        ));
    }

    pub(super) fn rect(&mut self, class: &str, area: Rect) {
        self.markup(format!(r#"<rect class="{class}" {}/>"#, area.attributes()));
    }

    /// Lays one of [`PATTERNS`] over an area. Pattern 0 is none.
    pub(super) fn hatch(&mut self, pattern: usize, area: Rect) {
        if let pattern @ 1.. = pattern % (PATTERNS.len() + 1) {
            let fill = format!("url(#{}--{pattern})", self.id);
            self.markup(format!(r#"<rect fill="{fill}" {}/>"#, area.attributes()));
        }
    }

    /// Whatever `draw` draws has this tooltip.
    pub(super) fn with_tip(&mut self, tip: &str, draw: impl FnOnce(&mut Self)) {
        self.markup(format!(r#"<g class="mark"><title>{}</title>"#, escape(tip.trim())));
        draw(self);
        self.markup("</g>");
    }

    pub(super) fn paragraph(&mut self, text: &str) {
        for line in wrap(text, |line| Font::Note.width(line) <= RIGHT - LEFT) {
            let line = Font::Note.fit(&line, RIGHT - LEFT);
            self.text(Font::Note, (LEFT, self.y + LINE / 2.0), Align::Start, &line);
            self.y += LINE;
        }
    }

    pub(super) fn finish(self) -> String {
        let Self { id, body, .. } = &self;
        let (title, height) = (escape(&self.title), (self.y + 12.0).ceil());
        let used = (1..).zip(PATTERNS).filter(|(n, _)| body.contains(&format!("(#{id}--{n})")));
        let patterns = used.map(|(n, path)| {
            format!(
                r#"<pattern id="{id}--{n}" width="6" height="6" patternUnits="userSpaceOnUse"><path class="hatch" d="{path}"/></pattern>"#
            )
        });
        let patterns: String = patterns.collect();
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="figure" aria-label="{title}" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">
<defs>{patterns}</defs>
<rect class="paper" width="{WIDTH}" height="{height}"/>
{body}</svg>
"#
        )
    }
}

/// Rising lines, dots, falling lines, upright lines, a grid.
const PATTERNS: [&str; 5] = [
    "M-1 1L1-1M0 6L6 0M5 7L7 5",
    "M1.7 2.4h2.6M1.7 3.6h2.6",
    "M-1 5L1 7M0 0L6 6M5-1L7 1",
    "M3 0v6",
    "M3 0v6M0 3h6",
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Rect {
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

impl Rect {
    pub(super) fn around((x, y): (f64, f64), width: f64, height: f64) -> Self {
        Self { x: x - width / 2.0, y: y - height / 2.0, width, height }
    }

    pub(super) fn right(&self) -> f64 {
        self.x + self.width
    }

    pub(super) fn bottom(&self) -> f64 {
        self.y + self.height
    }

    pub(super) fn middle(&self) -> (f64, f64) {
        (self.x + self.width / 2.0, self.y + self.height / 2.0)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.x < other.right()
            && other.x < self.right()
            && self.y < other.bottom()
            && other.y < self.bottom()
    }

    pub(super) fn contains(&self, other: &Self) -> bool {
        self.x <= other.x
            && other.right() <= self.right()
            && self.y <= other.y
            && other.bottom() <= self.bottom()
    }

    /// Its point that is nearest to this one.
    pub(super) fn nearest(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (x.max(self.x).min(self.right()), y.max(self.y).min(self.bottom()))
    }

    fn attributes(&self) -> String {
        let Self { x, y, width, height } = self;
        format!(r#"x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}""#)
    }
}
