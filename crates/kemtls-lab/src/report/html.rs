//! `report.html`: one file, which loads nothing else. All text passes through `escape`.

use std::collections::HashMap;

use crate::{
    draw,
    folder::MARKER,
    view::{Block, Cell, Figure, Section, Shown, Table, count, escape, number},
};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

const ALL_COLUMNS: &str = r#"<label class="more"><input type="checkbox"> All columns</label>"#;

/// Each view's `svg` element, by its id.
pub(super) type Charts = HashMap<String, String>;

pub(super) fn page(
    subject: &str,
    warnings: &[String],
    sections: &[Section],
    charts: &Charts,
) -> String {
    let title = escape(subject);
    let (warnings, sections) = (warning_box(warnings), each(sections, |one| section(one, charts)));
    let chart_style = draw::style_sheet();
    format!(
        r#"<!doctype html>
{MARKER}
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title} · kemtls-lab</title>
<style id="chart-style">
{chart_style}</style>
<style>
{STYLE}</style>
</head>
<body>
<header>
<h1><span class="brand">kemtls-lab</span> {title}</h1>
<button type="button" id="theme" class="needs-script">Light or dark</button>
</header>
<main>
{warnings}{sections}</main>
<footer>A timing is a median, above its 95% interval. Point at one for its spread. Beside this page are
each table as CSV, <code>tables/*.tex</code>, <code>charts/*.svg</code> and <code>samples.csv</code>.</footer>
<div id="tooltip" role="tooltip" hidden></div>
<script>
{SCRIPT}</script>
</body>
</html>
"#
    )
}

fn each<T>(items: impl IntoIterator<Item = T>, markup: impl FnMut(T) -> String) -> String {
    items.into_iter().map(markup).collect()
}

/// They take one line until they are opened, so that the answer stays on the first screen.
fn warning_box(warnings: &[String]) -> String {
    let Some(first) = warnings.first() else { return String::new() };
    let (title, first) = (count(warnings.len() as u32, "warning"), escape(first));
    let all = each(warnings, |warning| format!("<li>{}</li>\n", escape(warning)));
    format!(
        "<details class=\"warning\"><summary><strong>{title}:</strong> {first}</summary>\n\
         <ul>\n{all}</ul></details>\n"
    )
}

fn section(section: &Section, charts: &Charts) -> String {
    let (id, title) = (escape(&section.id), escape(&section.title));
    let folds = section.blocks.iter().filter(|block| matches!(block, Block::Fold(_))).count();
    let blocks = each(&section.blocks, |one| block(one, charts)) + &"</details>\n".repeat(folds);
    let content = match section.folded {
        true => format!("<details><summary><h2>{title}</h2></summary>\n{blocks}</details>\n"),
        false => format!("<h2>{title}</h2>\n{blocks}"),
    };
    format!("<section id=\"{id}\">\n{content}</section>\n")
}

fn block(block: &Block, charts: &Charts) -> String {
    match block {
        Block::Answer(text) => format!("<p class=\"answer\">{}</p>\n", escape(text)),
        Block::Note(text) => format!("<p class=\"term\">{}</p>\n", escape(text)),
        Block::Fold(title) => format!("<details><summary>{}</summary>\n", escape(title)),
        Block::Text(text) => format!("<p>{}</p>\n", escape(text)),
        Block::Code(code) => format!("<pre>{}</pre>\n", escape(code)),
        Block::Table(content) => table(content),
        Block::Figure(content) => figure(content, charts),
        Block::Facts(facts) => {
            let fact = |(name, value): &(&str, String)| {
                format!("<dt>{}</dt><dd>{}</dd>\n", escape(name), escape(value))
            };
            format!("<dl>\n{}</dl>\n", each(facts, fact))
        }
    }
}

fn table(table: &Table) -> String {
    let main: Vec<usize> = table.main_columns().map(|(at, _)| at).collect();
    let columns = table.columns.iter().enumerate();
    let columns =
        columns.filter(|(_, column)| column.shown != Shown::InFile).map(|(at, column)| {
            let kind = if column.is_numeric() { "number" } else { "text" };
            (
                at,
                column,
                format!(" class=\"{kind}{}\"", if main.contains(&at) { "" } else { " detail" }),
            )
        });
    let columns: Vec<_> = columns.collect();
    let head = each(&columns, |(_, column, class)| {
        let (name, unit) = (escape(&column.name), escape(&column.unit));
        format!(
            "<th scope=\"col\"{class}><button type=\"button\">{name}<small>{unit}</small></button></th>"
        )
    });
    let rows = each(&table.rows, |row| {
        let cells = each(&columns, |(at, _, class)| {
            format!("<td{class}{}</td>", cell(row.get(*at).unwrap_or(&Cell::Empty)))
        });
        format!("<tr>{cells}</tr>\n")
    });
    let (id, caption) = (escape(&table.id), escape(&table.caption));
    let more = if columns.len() > main.len() { ALL_COLUMNS } else { "" };
    format!(
        r#"<div class="card">
{more}<h3 id="table--{id}">{caption}</h3>
<div class="scroller" tabindex="0"><table aria-labelledby="table--{id}">
<thead><tr>{head}</tr></thead>
<tbody>
{rows}</tbody>
</table></div>
</div>
"#
    )
}

/// The rest of a `td`'s opening tag, and its content.
fn cell(cell: &Cell) -> String {
    let shown = escape(&cell.to_string());
    match cell {
        Cell::Empty => format!(" data-empty>{shown}"),
        Cell::Text(_) => format!(">{shown}"),
        Cell::Verdict(holds, _) => {
            format!(
                " data-holds=\"{}\">{shown}",
                holds.map_or("unknown".into(), |it| it.to_string())
            )
        }
        Cell::Number(value) => format!(" data-value=\"{value}\">{shown}"),
        Cell::Estimate(s) if s.samples < 2 => {
            format!(" data-value=\"{}\">{shown}<small>one sample</small>", s.median)
        }
        Cell::Estimate(s) => {
            let [low, high, min, q1, q3, max] =
                [s.low, s.high, s.min, s.q1, s.q3, s.max].map(number);
            let interval = if s.has_interval() { "95% interval" } else { "Too few; range" };
            let [p95, p99] =
                [s.p95, s.p99].map(|tail| tail.map_or("too few samples".into(), number));
            let tip = escape(&format!(
                "Median of {} samples: {shown}\n{interval}: {low} to {high}\np95: {p95}\n\
                 p99: {p99}\nQuartiles: {q1} and {q3}\nExtremes: {min} and {max}",
                s.samples
            ));
            let value = s.median;
            format!(" data-value=\"{value}\" title=\"{tip}\">{shown}<small>{low} – {high}</small>")
        }
    }
}

/// Without the script, all its views show, one below the other.
fn figure(figure: &Figure, charts: &Charts) -> String {
    let mut switches: Vec<(&str, Vec<&str>)> = Vec::new();
    for (switch, choice) in figure.views.iter().flat_map(|view| &view.choices) {
        match switches.iter_mut().find(|(name, _)| name == switch) {
            Some((_, choices)) if choices.contains(&choice.as_str()) => {}
            Some((_, choices)) => choices.push(choice),
            None => switches.push((switch, vec![choice])),
        }
    }
    let switches = each(switches, |(switch, choices)| {
        let buttons =
            each(choices, |choice| format!("<button type=\"button\">{}</button>", escape(choice)));
        let switch = escape(switch);
        format!("<span class=\"switch\" role=\"group\" aria-label=\"{switch}\">{buttons}</span>")
    });
    let views = each(&figure.views, |view| {
        let id = figure.id_of(view);
        let choices = escape(&each(&view.choices, |(_, choice)| format!("{choice}\n")));
        let chart = charts.get(&id).map_or("", String::as_str);
        format!(
            "<div class=\"view\" data-name=\"{id}\" data-choices=\"{choices}\">\n{chart}</div>\n"
        )
    });
    format!(
        r#"<figure class="card">
<div class="tools needs-script">{switches}<button type="button" class="export">Save as SVG</button></div>
{views}</figure>
"#
    )
}
