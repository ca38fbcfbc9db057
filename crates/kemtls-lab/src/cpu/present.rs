//! The tables, bars and flame graphs of `cpu`.

use anyhow::Result;

use super::{
    KEY,
    profile::NOT_UNWOUND,
    study::{Candidate, Comparison, Part, Study},
};
use crate::{
    results::Results,
    view::{Bar, Bars, Cell, Figure, Flame, Section, Table, cells, number},
};

const SHADING: &str = " A function is shaded only if its time, from all its callers, has changed by \
                       four times what the sampling alone would explain.";
const INTEL: &str = "Intel, adding Kyber to ECDHE in s2n-tls on a Xeon 8280 at 2.7 GHz, found \
                     554,059 cycles, about 200 µs. That was other code on another machine.";

/// The first parts of a study are both sides together, the client and the server.
const SIDES: usize = 3;

pub(crate) fn present(results: &Results) -> Result<Vec<Section>> {
    let Some(study) = results.get::<Study>(KEY)? else { return Ok(Vec::new()) };
    let Some(whole) = study.parts.first() else { return Ok(Vec::new()) };
    let section = Section::new("cpu", "The CPU cost of hybrid key exchange")
        .answer([finding(&study, whole)].into_iter().chain(sides(&study)))
        .chart(bars("cpu-overview", &study, SIDES))
        .text(INTEL);
    Ok(vec![details(section, &study, "")])
}

/// Adds the study's tables and charts, whose ids end in `suffix`.
pub(crate) fn details(mut section: Section, study: &Study, suffix: &str) -> Section {
    let Some(whole) = study.parts.first() else { return section };
    if let Some(reason) = &study.why_no_cycles {
        section = section.text(format!("The cycle counter was not read: {reason}."));
    }
    let [time, cycles, flame] = ["cpu", "cpu-cycles", "flame"].map(|id| format!("{id}{suffix}"));
    section
        .table(table(study, (&time, "CPU time", "µs"), |part| Some(&part.us)))
        .table(table(study, (&cycles, "Cycles", "cycles"), |part| part.cycles.as_ref()))
        .chart(bars(&time, study, study.parts.len()))
        .chart(flames(&flame, study, &whole.us))
}

pub(crate) fn finding(study: &Study, whole: &Part) -> String {
    let (classical, hybrid) = (named(&study.classical), named(&study.hybrid));
    let handshake = format!("a full handshake with a certificate for {}", study.authentication);
    let extra = whole.us.extra;
    if whole.us.is_significant() == Some(false) {
        return format!("In {handshake}, {hybrid} and {classical} differ by nothing significant.");
    }
    let cycles = whole.cycles.as_ref().map(|cycles| number(cycles.extra.median.abs()));
    format!(
        "In {handshake}, {hybrid} takes the two sides {} µs{} {} than {classical}: {:+.1}%{}.",
        number(extra.median.abs()),
        cycles.map(|cycles| format!(", or {cycles} cycles,")).unwrap_or_default(),
        if extra.median < 0.0 { "less" } else { "more" },
        100.0 * extra.median / whole.us.classical.median,
        if whole.us.is_significant().is_some() {
            ""
        } else {
            ", in too few runs to rule out chance"
        },
    )
}

fn sides(study: &Study) -> Option<String> {
    let [_, client, server, ..] = study.parts.as_slice() else { return None };
    let [client, server] = [client, server].map(|part| part.us.extra.median);
    Some(format!(
        "The client's time changes by {client:+.1} µs, and the server's by {server:+.1} µs."
    ))
}

fn named(candidate: &Candidate) -> String {
    format!("{} ({})", candidate.group.name, candidate.group.status)
}

fn table(
    study: &Study,
    (id, quantity, unit): (&str, &str, &str),
    figures: fn(&Part) -> Option<&Comparison>,
) -> Table {
    let (classical, hybrid) = (&study.classical, &study.hybrid);
    let twice = if classical.group == hybrid.group { ", again" } else { "" };
    let confidence = study.parts.first().map_or(0, |part| part.us.extra.confidence_percent);
    let (over, under) = (named(hybrid), named(classical));
    let mut table = Table::new(
        id,
        format!("{quantity}: {over} over {under}, with the extra cost's {confidence}% interval"),
    )
    .key("Side")
    .key("Operation")
    .number(&classical.group.name, unit)
    .number(&format!("{}{twice}", hybrid.group.name), unit)
    .number("Extra", unit)
    .number("At least", unit)
    .number("At most", unit)
    .text("Significant");
    for part in &study.parts {
        if let Some(figures @ Comparison { classical, hybrid, extra }) = figures(part) {
            let (side, operation) = (&part.side, &part.operation);
            let (median, low, high, significant) =
                (extra.median, extra.low, extra.high, figures.is_significant());
            let significant = significant.map_or("too few runs".into(), Cell::from);
            table.row(
                study.about_both(),
                cells![side, operation, classical, hybrid, median, low, high, significant],
            );
        }
    }
    table
}

fn bars(id: &str, study: &Study, parts: usize) -> Bars {
    let mut bars = Bars::new(id, "CPU time of each side", "CPU time", "µs");
    let operations =
        if parts > SIDES { " The operations are part of their side's handshake." } else { "" };
    bars.caption(format!("The median, with its 95% interval.{operations}"));
    for Part { side, operation, us, .. } in study.parts.iter().take(parts) {
        for (candidate, time) in [(&study.classical, us.classical), (&study.hybrid, us.hybrid)] {
            let (name, about) = (&candidate.group.name, study.about(&[candidate]));
            bars.add(Bar::of(format!("{operation}, {side}"), name, name, &time, about));
        }
    }
    bars
}

fn flames(id: &str, study: &Study, whole: &Comparison) -> Figure {
    let classical = flame(study, &study.classical, whole.classical.median);
    let hybrid = || flame(study, &study.hybrid, whole.hybrid.median);
    let mut figure = Figure::new(id);
    if !classical.stacks.is_empty() {
        let title = format!("What {} adds to {}", named(&study.hybrid), named(&study.classical));
        let baseline = Some(Box::new(flame(study, &study.classical, whole.classical.median)));
        let caption = hybrid().caption + SHADING;
        figure.add(
            "Graph",
            "Difference",
            Flame { title, caption, baseline, about: study.about_both(), ..hybrid() },
        );
    }
    figure.add("Graph", "Classical", classical);
    figure.add("Graph", "Hybrid", hybrid());
    figure
}

/// The profiler gives the shares, and the measurement without it the total.
fn flame(study: &Study, candidate: &Candidate, total: f64) -> Flame {
    let samples: f64 = candidate.stacks.values().map(|&count| count as f64).sum();
    let sample = total / samples;
    let mut caption = format!(
        "Width is CPU time, from {} samples; a function stands on its caller.",
        number(samples)
    );
    if candidate.stacks.keys().any(|stack| stack.starts_with(NOT_UNWOUND)) {
        caption += &format!(" \"{NOT_UNWOUND}\" holds assembly that has no unwinding tables.");
    }
    let stacks =
        candidate.stacks.iter().map(|(stack, &count)| (stack.clone(), count as f64 * sample));
    let title = format!("A handshake with {}", named(candidate));
    Flame {
        title,
        caption,
        about: study.about(&[candidate]),
        stacks: stacks.collect(),
        sample,
        baseline: None,
    }
}
