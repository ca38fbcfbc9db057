//! Charts as SVG, laid out here so that they need no script, and are the same in the report as in
//! files of their own.

mod bars;
mod canvas;
mod flame;
mod font;
mod labels;
mod legend;
mod scale;
mod scatter;

use crate::{folder::MARKER, view::Chart};

/// The charts' colours and strokes. The report holds it once, a chart's file its own copy.
pub(crate) const STYLE: &str = include_str!("chart.css");

/// An `svg` element. `id` is a slug that no other chart on the page has.
pub(crate) fn element(chart: &Chart, id: &str) -> String {
    match chart {
        Chart::Bars(bars) => bars::draw(bars, id),
        Chart::Scatter { scatter, log } => scatter::draw(scatter, *log, id),
        Chart::Flame(flame) => flame::draw(flame, id),
    }
}

/// The same element as a file.
pub(crate) fn standalone(element: &str) -> String {
    let open = element.trim_end().trim_end_matches("</svg>");
    format!("{MARKER}\n{open}<style>\n{STYLE}</style>\n</svg>\n")
}
