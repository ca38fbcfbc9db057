//! Lines against a quantity that varies, and distributions.

use super::{
    canvas::{Align, Canvas, LEFT, LINE, RIGHT, Rect},
    font::Font,
    legend,
    scale::Scale,
    scatter::grid,
};
use crate::view::{Axis, Line, Lines, Panel, with_unit};

const PLOT_HEIGHT: f64 = 260.0;
/// Room for the numbers of a vertical axis.
const GUTTER: f64 = 56.0;
/// Between the outermost points and the frame.
const INSET: f64 = 16.0;

pub(super) fn draw(chart: &Lines, id: &str) -> String {
    let mut canvas = Canvas::new(id, &chart.title);
    let names = legend::distinct(chart.lines().map(|line| &line.name));
    let labels = names.iter().filter_map(|name| chart.lines().find(|line| line.name == *name));
    let labels: Vec<_> =
        labels.map(|line| legend::marked(&line.name, &line.about, 390.0)).collect();
    let labels: Vec<&str> = labels.iter().map(String::as_str).collect();
    legend::draw(&mut canvas, &labels, |canvas, index, (x, y)| {
        let colour = legend::colour(index);
        canvas.line(&format!("joint {colour}"), (x - 10.0, y), (x + 10.0, y));
        legend::shape(canvas, &format!("point {colour}"), index, (x, y));
    });
    let (top, width) = (canvas.y + LINE + 4.0, (RIGHT - LEFT) / chart.panels.len() as f64);
    for (panel, place) in chart.panels.iter().zip(0_u8..) {
        let x = LEFT + f64::from(place) * width + GUTTER;
        let plot = Rect { x, y: top, width: width - GUTTER, height: PLOT_HEIGHT };
        draw_panel(&mut canvas, chart, panel, plot, &names);
    }
    canvas.y = top + PLOT_HEIGHT + 48.0;
    legend::caption(&mut canvas, &chart.caption, chart.lines().map(|line| &line.about));
    canvas.finish()
}

fn draw_panel(canvas: &mut Canvas, chart: &Lines, panel: &Panel, plot: Rect, names: &[&str]) {
    let points = || panel.lines.iter().flat_map(|line| &line.points);
    let across = (plot.x + INSET, plot.right() - INSET);
    let x = Scale::new(points().map(|((x, _), _)| *x), chart.log_x, across);
    let heights = points().flat_map(|((_, y), ends)| ends.iter().flatten().chain([y])).copied();
    let y = Scale::new(heights, chart.log_y, (plot.bottom() - INSET, plot.y + INSET));
    let title = |axis: &Axis, log| {
        Font::Heading.fit(&(axis.title() + if log { " (log)" } else { "" }), plot.width)
    };
    grid(canvas, plot, &x, &y);
    canvas.text(
        Font::Heading,
        (plot.x, plot.y - 13.0),
        Align::Start,
        &title(&panel.y, chart.log_y),
    );
    let below = (plot.middle().0, plot.bottom() + 32.0);
    canvas.text(Font::Heading, below, Align::Middle, &title(&chart.x, chart.log_x));

    for Line { name, points, .. } in &panel.lines {
        let index = legend::position(names, name);
        let colour = legend::colour(index);
        let mut path = String::new();
        for &((across, up), _) in points {
            let (across, up) = (x.position(across), y.position(up));
            path += &match (path.is_empty(), chart.steps) {
                (true, _) => format!("M{across:.1} {up:.1}"),
                (false, true) => format!("H{across:.1}V{up:.1}"),
                (false, false) => format!("L{across:.1} {up:.1}"),
            };
        }
        canvas.markup(format!(r#"<path class="joint {colour}" d="{path}"/>"#));
        let middle = points.len() / 2;
        let marked = points.iter().enumerate().filter(|(at, _)| !chart.steps || *at == middle);
        for (_, &((across, up), ends)) in marked {
            let figures = [(&chart.x, across), (&panel.y, up)];
            let [first, second] = figures
                .map(|(axis, value)| format!("{}: {}", axis.name, with_unit(value, &axis.unit)));
            canvas.with_tip(&format!("{name}\n{first}\n{second}"), |canvas| {
                if let Some([low, high]) = ends.map(|ends| ends.map(|end| y.position(end))) {
                    let across = x.position(across);
                    canvas.line(&format!("leader {colour}"), (across, low), (across, high));
                }
                let at = (x.position(across), y.position(up));
                legend::shape(canvas, &format!("point {colour}"), index, at);
            });
        }
    }
}
