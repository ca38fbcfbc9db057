//! Flame graphs, plain and differential.

use std::collections::BTreeMap;

use super::{
    canvas::{Align, Canvas, LEFT, RIGHT, Rect},
    font::Font,
    legend,
};
use crate::view::{Flame, number};

const ROW: f64 = 19.0;
const MAX_DEPTH: usize = 64;
/// In pixels. A narrower frame counts towards its caller, but is not drawn.
const NARROWEST: f64 = 1.0;

/// A class, a pattern and its meaning.
type Shade = (&'static str, usize, &'static str);
const NEW: Shade = ("new", 1, "new, or more than doubled");
const GROWN: Shade = ("grown", 2, "grown by over a quarter");
const SAME: Shade = ("same", 0, "no clear change");
const SHRUNK: Shade = ("shrunk", 4, "shrunk by over a quarter");

#[derive(Default)]
struct Frame<'a> {
    time: f64,
    baseline: f64,
    callees: BTreeMap<&'a str, Frame<'a>>,
}

impl<'a> Frame<'a> {
    fn add(&mut self, stack: &'a str, time: f64, baseline: f64) {
        let mut frame = self;
        let mut names = stack.split(';').take(MAX_DEPTH);
        loop {
            frame.time += time.max(0.0);
            frame.baseline += baseline.max(0.0);
            let Some(name) = names.next() else { return };
            frame = frame.callees.entry(name).or_default();
        }
    }

    fn depth(&self, scale: f64) -> usize {
        let drawn = self.callees.values().filter(|frame| frame.time * scale >= NARROWEST);
        1 + drawn.map(|frame| frame.depth(scale)).max().unwrap_or(0)
    }

    /// A change within two standard errors of the sampling is none.
    fn shade(&self, sample: f64) -> Shade {
        if (self.time - self.baseline).powi(2) < 4.0 * (self.time + self.baseline) * sample {
            return SAME;
        }
        match self.time / self.baseline {
            2.0.. => NEW,
            1.25.. => GROWN,
            ..0.75 => SHRUNK,
            _ => SAME,
        }
    }
}

struct Painter {
    /// Pixels for a microsecond.
    scale: f64,
    total: f64,
    sample: f64,
    differential: bool,
}

pub(super) fn draw(chart: &Flame, id: &str) -> String {
    let mut root = Frame::default();
    chart.stacks.iter().for_each(|(stack, &time)| root.add(stack, time, 0.0));
    chart.baseline.iter().flatten().for_each(|(stack, &time)| root.add(stack, 0.0, time));

    let mut canvas = Canvas::new(id, &chart.title);
    let differential = chart.baseline.is_some();
    if differential {
        let shades = [NEW, GROWN, SAME, SHRUNK];
        legend::draw(&mut canvas, &shades.map(|shade| shade.2), |canvas, index, at| {
            let (class, pattern, _) = shades.get(index).unwrap_or(&SAME);
            canvas.rect(&format!("flame {class}"), Rect::around(at, 20.0, 14.0));
            canvas.hatch(*pattern, Rect::around(at, 20.0, 14.0));
        });
    }
    let painter = Painter {
        scale: (RIGHT - LEFT) / root.time,
        total: root.time,
        sample: chart.sample,
        differential,
    };
    canvas.y += root.depth(painter.scale) as f64 * ROW;
    let corner = (LEFT, canvas.y - ROW);
    painter.frame(&mut canvas, "all", &root, corner);
    canvas.y += 10.0;
    canvas.paragraph(&chart.caption);
    legend::algorithms(&mut canvas, &chart.about);
    canvas.finish()
}

impl Painter {
    fn frame(&self, canvas: &mut Canvas, name: &str, frame: &Frame<'_>, (x, y): (f64, f64)) {
        let area = Rect { x, y, width: frame.time * self.scale, height: ROW - 1.0 };
        if !area.width.is_finite() || area.width < NARROWEST {
            return;
        }
        let share = 100.0 * frame.time / self.total;
        let mut tip = format!("{name}\n{} µs, {share:.1}%", number(frame.time));
        let (class, pattern) = if self.differential {
            let change = frame.time - frame.baseline;
            tip += &format!("\n{change:+.1} µs over {} µs", number(frame.baseline));
            let (class, pattern, _) = frame.shade(self.sample);
            (class.into(), pattern)
        } else {
            // One tint for each crate or library.
            let owner = name.trim_start_matches('<').bytes().take_while(|byte| *byte != b':');
            (format!("tint-{}", owner.take(12).map(usize::from).sum::<usize>() % 4), 0)
        };
        canvas.with_tip(&tip, |canvas| {
            canvas.rect(&format!("flame {class}"), area);
            canvas.hatch(pattern, area);
            if area.width > 32.0 {
                let label = shortened(name, area.width - 8.0);
                canvas.text(Font::Label, (x + 4.0, area.middle().1), Align::Start, &label);
            }
        });
        let mut x = x;
        for (name, callee) in &frame.callees {
            self.frame(canvas, name, callee, (x, y - ROW));
            x += callee.time * self.scale;
        }
    }
}

/// As much of a path's end as fits, since that is what tells functions apart.
fn shortened(name: &str, room: f64) -> String {
    let mut rest = name;
    while let Some((_, end)) = rest.split_once("::").filter(|_| Font::Label.width(rest) > room) {
        rest = end;
    }
    Font::Label.fit(rest, room)
}
