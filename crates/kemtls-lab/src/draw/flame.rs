//! Flame graphs, plain and differential.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    canvas::{Align, Canvas, LEFT, RIGHT, Rect},
    font::Font,
    legend,
};
use crate::view::{Flame, number};

const ROOT: &str = "all";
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

/// A change counts only past so many standard errors of the sampling. A graph has hundreds of
/// functions, so two would shade a dozen by chance.
const STANDARD_ERRORS: f64 = 4.0;

#[derive(Default)]
struct Frame<'a> {
    time: f64,
    callees: BTreeMap<&'a str, Frame<'a>>,
}

impl<'a> Frame<'a> {
    fn add(&mut self, stack: &'a str, time: f64) {
        let mut frame = self;
        let mut names = stack.split(';').take(MAX_DEPTH);
        loop {
            frame.time += time.max(0.0);
            let Some(name) = names.next() else { return };
            frame = frame.callees.entry(name).or_default();
        }
    }

    fn depth(&self, scale: f64) -> usize {
        let drawn = self.callees.values().filter(|frame| frame.time * scale >= NARROWEST);
        1 + drawn.map(|frame| frame.depth(scale)).max().unwrap_or(0)
    }
}

/// Each function's time with its callees, whoever called it. A curve's code takes as long inside a
/// hybrid as alone, though its callers differ.
struct Totals<'a> {
    times: BTreeMap<&'a str, f64>,
    sample: f64,
}

impl<'a> Totals<'a> {
    fn of(chart: &'a Flame) -> Self {
        let mut times = BTreeMap::new();
        for (stack, time) in &chart.stacks {
            for name in stack.split(';').chain([ROOT]).collect::<BTreeSet<_>>() {
                *times.entry(name).or_default() += time.max(0.0);
            }
        }
        Self { times, sample: chart.sample }
    }

    fn time(&self, name: &str) -> f64 {
        self.times.get(name).copied().unwrap_or(0.0)
    }

    fn shade(&self, baseline: &Self, name: &str) -> Shade {
        let (now, before) = (self.time(name), baseline.time(name));
        // Were the function unchanged, each graph's count of it would vary as a Poisson's does.
        let variance = (now + before) * self.sample.max(baseline.sample);
        match now / before {
            _ if (now - before).abs() < STANDARD_ERRORS * variance.sqrt() => SAME,
            2.0.. => NEW,
            1.25.. => GROWN,
            ..0.75 => SHRUNK,
            _ => SAME,
        }
    }
}

struct Painter<'a> {
    /// Pixels for a microsecond.
    scale: f64,
    total: f64,
    /// Of a differential graph: its own, and its baseline's.
    totals: Option<[Totals<'a>; 2]>,
}

pub(super) fn draw(chart: &Flame, id: &str) -> String {
    let mut root = Frame::default();
    chart.stacks.iter().for_each(|(stack, &time)| root.add(stack, time));

    let mut canvas = Canvas::new(id, &chart.title);
    let totals = chart.baseline.as_deref().map(|baseline| [chart, baseline].map(Totals::of));
    if totals.is_some() {
        let shades = [NEW, GROWN, SAME, SHRUNK];
        legend::draw(&mut canvas, &shades.map(|shade| shade.2), |canvas, index, at| {
            let (class, pattern, _) = shades.get(index).unwrap_or(&SAME);
            canvas.rect(&format!("flame {class}"), Rect::around(at, 20.0, 14.0));
            canvas.hatch(*pattern, Rect::around(at, 20.0, 14.0));
        });
    }
    let painter = Painter { scale: (RIGHT - LEFT) / root.time, total: root.time, totals };
    canvas.y += root.depth(painter.scale) as f64 * ROW;
    let corner = (LEFT, canvas.y - ROW);
    painter.frame(&mut canvas, ROOT, &root, corner);
    canvas.y += 10.0;
    canvas.paragraph(&chart.caption);
    canvas.finish()
}

impl Painter<'_> {
    fn frame(&self, canvas: &mut Canvas, name: &str, frame: &Frame<'_>, (x, y): (f64, f64)) {
        let area = Rect { x, y, width: frame.time * self.scale, height: ROW - 1.0 };
        if !area.width.is_finite() || area.width < NARROWEST {
            return;
        }
        let share = 100.0 * frame.time / self.total;
        let mut tip = format!("{name}\n{} µs, {share:.1}%", number(frame.time));
        let (class, pattern) = if let Some([own, baseline]) = &self.totals {
            let [now, before] = [own, baseline].map(|totals| number(totals.time(name)));
            tip += &format!("\nFrom all callers: {now} µs, against {before} µs");
            let (class, pattern, _) = own.shade(baseline, name);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn flame(stacks: &[(&str, f64)]) -> Flame {
        let stacks = stacks.iter().map(|&(stack, time)| (stack.into(), time)).collect();
        let (title, caption, about) = Default::default();
        Flame { title, caption, about, stacks, sample: 1.0, baseline: None }
    }

    #[test]
    fn neither_noise_nor_a_new_caller_makes_a_function_new() {
        let before = flame(&[("client;curve", 300.0), ("client;rsa", 4.0)]);
        let after = flame(&[
            ("client;hybrid;curve", 310.0),
            ("client;hybrid;kyber", 90.0),
            ("client;rsa", 15.0),
        ]);
        let shade = |name| Totals::of(&after).shade(&Totals::of(&before), name);
        assert_eq!(["curve", "rsa", "kyber"].map(shade), [SAME, SAME, NEW]);
    }
}
