//! `report.html`: one file, which loads nothing else. All text passes through `escape`.

use std::collections::HashMap;

use crate::{
    draw,
    folder::MARKER,
    view::{Block, Cell, Figure, Section, Table, escape, number},
};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// Each view's `svg` element, by its id.
pub(super) type Charts = HashMap<String, String>;

pub(super) fn page(
    subject: &str,
    warnings: &[String],
    sections: &[Section],
    charts: &Charts,
) -> String {
    let title = escape(subject);
    let links = each(sections, |section| {
        format!("<a href=\"#{}\">{}</a>\n", escape(&section.id), escape(&section.title))
    });
    let warnings = each(warnings, |warning| {
        format!("<p class=\"warning\"><strong>Warning:</strong> {}</p>\n", escape(warning))
    });
    let sections = each(sections, |Section { id, title, blocks }| {
        let (id, title, blocks) = (escape(id), escape(title), each(blocks, |b| block(b, charts)));
        format!("<section id=\"{id}\">\n<h2>{title}</h2>\n{blocks}</section>\n")
    });
    let chart_style = draw::STYLE;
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
<p class="brand">kemtls-lab</p>
<button type="button" id="theme" class="needs-script">Light or dark</button>
<h1>{title}</h1>
<nav aria-label="Sections">
{links}</nav>
</header>
<main>
{warnings}{sections}</main>
<footer>A timing is a median, above its 95% interval. Point at one for its spread.</footer>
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

fn block(block: &Block, charts: &Charts) -> String {
    match block {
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
    let class = |numeric| if numeric { " class=\"number\"" } else { "" };
    let head = each(&table.columns, |column| {
        let (class, name, unit) =
            (class(column.is_numeric()), escape(&column.name), escape(&column.unit));
        format!(
            "<th scope=\"col\"{class}><button type=\"button\">{name}<small>{unit}</small></button></th>"
        )
    });
    let rows = each(&table.rows, |row| {
        let cells = each(table.columns.iter().zip(row), |(column, content)| {
            format!("<td{}{}</td>", class(column.is_numeric()), cell(content))
        });
        format!("<tr>{cells}</tr>\n")
    });
    let (id, caption) = (escape(&table.id), escape(&table.caption));
    let note = each(table.footnote(), |note| format!("<p class=\"note\">{}</p>\n", escape(&note)));
    format!(
        r#"<div class="card">
<h3 id="table--{id}">{caption}</h3>
<div class="scroller" tabindex="0"><table aria-labelledby="table--{id}">
<thead><tr>{head}</tr></thead>
<tbody>
{rows}</tbody>
</table></div>
{note}</div>
"#
    )
}

/// The rest of a `td`'s opening tag, and its content.
fn cell(cell: &Cell) -> String {
    let shown = escape(&cell.to_string());
    match cell {
        Cell::Empty => format!(" data-empty>{shown}"),
        Cell::Text(_) => format!(">{shown}"),
        Cell::Number(value) => format!(" data-value=\"{value}\">{shown}"),
        Cell::Estimate(s) if s.samples < 2 => {
            format!(" data-value=\"{}\">{shown}<small>one sample</small>", s.median)
        }
        Cell::Estimate(s) => {
            let [low, high, mean, deviation, min, q1, q3, max] =
                [s.low, s.high, s.mean, s.deviation, s.min, s.q1, s.q3, s.max].map(number);
            let interval = if s.has_interval() { "95% interval" } else { "Too few; range" };
            let tip = escape(&format!(
                "Median of {} samples: {shown}\n{interval}: {low} to {high}\nMean: {mean}\n\
                 Deviation: {deviation}\nQuartiles: {q1} and {q3}\nExtremes: {min} and {max}",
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
