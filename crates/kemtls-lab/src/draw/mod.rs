//! Charts as SVG, laid out here so that they need no script, and are the same in the report as in
//! files of their own.

mod bars;
mod canvas;
mod flame;
mod font;
mod labels;
mod legend;
mod lines;
mod paint;
mod scale;
mod scatter;

pub(crate) use self::paint::style_sheet;
use crate::{
    folder::MARKER,
    status,
    view::{Chart, escape},
};

/// An `svg` element, which takes its colours from the [`style_sheet`]. `id` is a slug that no other
/// chart on the page has.
pub(crate) fn element(chart: &Chart, id: &str) -> String {
    match chart {
        Chart::Bars(bars) => bars::draw(bars, id),
        Chart::Scatter { scatter, log } => scatter::draw(scatter, *log, id),
        Chart::Lines(lines) => lines::draw(lines, id),
        Chart::Flame(flame) => flame::draw(flame, id),
    }
}

/// The chart's element as a file for a paper: on white, and with no style sheet, of which
/// converters know too little. Its description lists its algorithms.
pub(crate) fn standalone(chart: &Chart, element: &str) -> String {
    let painted = paint::with_attributes(element);
    let open = painted.trim_end().trim_end_matches("</svg>");
    let algorithms = escape(&status::summary(chart.algorithms()));
    format!("{MARKER}\n{open}<desc>Algorithms: {algorithms}.</desc>\n</svg>\n")
}
