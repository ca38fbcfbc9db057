//! CSV: a table with the whole summary of each estimate, and the single samples of runs.

use anyhow::Result;
use csv::{QuoteStyle, WriterBuilder};

use crate::{
    samples::{Conditions, Series},
    stats::Summary,
    view::{Cell, Table, plain},
};

type Statistic = (&'static str, fn(&Summary) -> f64);

/// They follow the median, which has the column's own name.
const STATISTICS: [Statistic; 9] = [
    ("low", |summary| summary.low),
    ("high", |summary| summary.high),
    ("mean", |summary| summary.mean),
    ("deviation", |summary| summary.deviation),
    ("min", |summary| summary.min),
    ("max", |summary| summary.max),
    ("samples", |summary| summary.samples as f64),
    ("p95", |summary| summary.p95.unwrap_or(f64::NAN)),
    ("p99", |summary| summary.p99.unwrap_or(f64::NAN)),
];

pub(super) fn of(table: &Table) -> Result<String> {
    // Quotes keep a name in one cell even where a spreadsheet splits at semicolons.
    let mut writer =
        WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
    let extra = |column| {
        STATISTICS.iter().take(STATISTICS.len() * usize::from(table.holds_estimates(column)))
    };
    let extras: Vec<_> = (0..table.columns.len()).map(extra).collect();

    let mut header = Vec::new();
    for (column, extra) in table.columns.iter().zip(&extras) {
        let name = match column.unit.replace('µ', "u") {
            unit if unit.is_empty() => column.name.clone(),
            unit => format!("{} ({unit})", column.name),
        };
        header.push(inert(&name));
        header.extend(extra.clone().map(|(statistic, _)| inert(&format!("{name} {statistic}"))));
    }
    writer.write_record(header)?;

    for row in &table.rows {
        let mut record = Vec::new();
        for (cell, extra) in row.iter().zip(&extras) {
            record.push(match cell {
                Cell::Empty => String::new(),
                Cell::Text(text) | Cell::Verdict(_, text) => inert(text),
                Cell::Number(value) | Cell::Estimate(Summary { median: value, .. }) => {
                    exact(*value)
                }
            });
            record.extend(extra.clone().map(|(_, statistic)| match cell {
                Cell::Estimate(summary) => exact(statistic(summary)),
                _ => String::new(),
            }));
        }
        writer.write_record(record)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// One line for each value, as data frames like it. A failure has an empty value.
pub(super) fn of_samples(all: &[(String, Series)]) -> Result<String> {
    const COLUMNS: &str = "run experiment name kind rtt_ms loss bits_per_second mtu initcwnd \
                           offered_rate quantity unit sample value";
    let mut writer = WriterBuilder::new().from_writer(Vec::new());
    writer.write_record(COLUMNS.split(' '))?;
    let figure = |value: Option<f64>| value.map(exact).unwrap_or_default();
    for (run, Series { experiment, name, kind, conditions, quantity, unit, values }) in all {
        let Conditions { rtt_ms, loss, bits_per_second, mtu, initcwnd, offered_rate } = *conditions;
        let mut fixed = Vec::from([run, experiment, name, kind].map(|text| inert(text)));
        fixed.extend([rtt_ms, loss, bits_per_second].map(figure));
        fixed.extend([mtu, initcwnd, offered_rate].map(|whole| figure(whole.map(f64::from))));
        fixed.extend([inert(quantity), inert(unit)]);
        for (value, sample) in values.iter().zip(1_u64..) {
            writer.write_record(fixed.iter().chain(&[sample.to_string(), figure(*value)]))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// To a millionth.
fn exact(value: f64) -> String {
    let text = format!("{value:.6}");
    if value.is_finite() { text.trim_end_matches('0').trim_end_matches('.') } else { "" }.into()
}

/// Text that a spreadsheet will not run as a formula, even if it splits it at a semicolon.
fn inert(text: &str) -> String {
    let text = plain(text);
    let parts = text.split(';').map(|part| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    });
    parts.collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::cells;

    #[test]
    fn names_are_no_formulas_and_numbers_stay_numbers() {
        let mut table = Table::new("t", "").key("Name").number("Change", "µs");
        for name in ["=1+1", " @SUM(A1)", "\t-2", "a;=b", "x\"y,\nz", "ML-KEM"] {
            table.row([], cells![name, -1.5]);
        }
        let expected = r#""Name","Change (us)"
"'=1+1",-1.5
"' @SUM(A1)",-1.5
"' -2",-1.5
"a;'=b",-1.5
"x""y, z",-1.5
"ML-KEM",-1.5
"#;
        assert_eq!(of(&table).unwrap(), expected);
    }

    #[test]
    fn an_estimate_has_a_column_for_each_statistic() {
        let mut table = Table::new("t", "").number("Time", "ms");
        table.row([], cells![Summary::of(&[10.0, 20.0, 30.0])]);
        let text = of(&table).unwrap();
        assert!(text.starts_with(r#""Time (ms)","Time (ms) low","Time (ms) high""#));
        assert!(text.ends_with("\n20,10,30,20,10,10,30,3,\"\",\"\"\n"), "{text}");
    }
}
