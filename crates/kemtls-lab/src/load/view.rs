//! The section of `load`.

use anyhow::Result;

use super::{KEY, Row};
use crate::{
    results::Results,
    setup,
    stats::Summary,
    view::{
        Axis, Bar, Bars, Cell, Figure, Line, Lines, Section, Shown, Table, cells, count, number,
    },
};

/// So many bars fit the first screen.
const OPENING_BARS: usize = 14;

pub(crate) fn present(results: &Results) -> Result<Option<Section>> {
    let rows: Vec<Row> = results.get(KEY)?.unwrap_or_default();
    let Some(first) = rows.first() else { return Ok(None) };
    let is_curve = rows.iter().any(|row| row.offered_rate != first.offered_rate);
    let has_cpu = rows.iter().any(|row| row.server_cpu_us_per_request.is_some());
    let (all, section) = (Vec::from_iter(&rows), Section::new("load", "Load"));
    let note = setup::note(rows.iter().map(|row| &row.setup));
    let rate = bars("load-rate", "Requests served", ("Rate", "1/s"), &all, |row| Some(row.rate));
    let latency =
        bars("load-latency", "The time for a request", ("Latency", "ms"), &all, |row| row.latency);
    let charts: [Figure; 3] = match (is_curve, has_cpu) {
        (true, _) => [curves(&rows), cpu("load-cpu", &all).into(), rate.into()],
        (_, true) => [cpu("load-cpu", &all).into(), latency.into(), rate.into()],
        (_, false) => [rate.into(), latency.into(), Figure::new("")],
    };
    let mut section =
        section.answer(if is_curve { capacities(&rows) } else { answer(&all) }).note(note);
    if !is_curve && has_cpu && rows.len() > OPENING_BARS {
        section = section.chart(cpu("load-overview", &extremes(&all, OPENING_BARS)));
    }
    let [opening, second, third] = charts;
    let section =
        section.chart(opening).table(table(&rows, is_curve)).text(method(first, is_curve));
    Ok(Some(section.chart(second).chart(third)))
}

fn method(first: &Row, is_curve: bool) -> String {
    let connections = if first.keep_alive { "kept connections" } else { "a new connection each" };
    let pace = match first.offered_rate {
        Some(rate) => format!(
            "{} requests a second, over {connections}. Latency counts from when a request was due",
            if is_curve { format!("From {rate}") } else { rate.to_string() }
        ),
        None => format!(
            "{} requests at a time, over {connections}. Latency includes the requests that a slow \
             answer kept from starting",
            first.concurrency
        ),
    };
    format!(
        "{pace}. The set-ups took turns, each for {} s in {}, and every handshake was checked \
         to be the one asked for.{}",
        number(first.seconds),
        count(first.rate.samples as u32, "slice"),
        first.link.as_ref().map(|link| format!(" They shared a link: {link}.")).unwrap_or_default(),
    )
}

fn cost(row: &Row) -> f64 {
    row.server_cpu_us_per_request.map_or(1e6 / row.rate.median, |cpu| cpu.median)
}

/// The classical row, the cheapest and the dearest: `count` in all, from the cheapest up.
fn extremes<'a>(rows: &[&'a Row], count: usize) -> Vec<&'a Row> {
    let mut rows = rows.to_vec();
    rows.sort_by(|a, b| {
        b.setup.classical.cmp(&a.setup.classical).then(cost(a).total_cmp(&cost(b)))
    });
    let kept = rows
        .iter()
        .enumerate()
        .filter(|(at, _)| *at < count - count / 2 || at + count / 2 >= rows.len());
    kept.map(|(_, row)| *row).collect()
}

fn answer(rows: &[&Row]) -> Vec<String> {
    let has_cpu = rows.iter().all(|row| row.server_cpu_us_per_request.is_some());
    let figure = |row: &Row| match has_cpu {
        true => format!("{} µs", number(cost(row))),
        false => format!("{} requests a second", number(row.rate.median)),
    };
    let by_cost = |a: &&&Row, b: &&&Row| cost(a).total_cmp(&cost(b));
    let rivals = || rows.iter().filter(|row| !row.setup.classical);
    let Some(best) = rivals().min_by(by_cost).or(rows.first()) else { return Vec::new() };
    let worst = rivals().max_by(by_cost).filter(|worst| worst.setup != best.setup);
    let classical = rows.iter().find(|row| row.setup.classical && row.setup != best.setup);
    let others = worst.into_iter().chain(classical);
    let others: Vec<_> =
        others.map(|row| format!("{} for {}", figure(row), row.setup.brief())).collect();
    let mut sentences = vec![format!(
        "{} {}, with {}{}{}.",
        best.setup.brief(),
        if has_cpu {
            "costs the server the least CPU time for a request"
        } else {
            "serves the most"
        },
        figure(best),
        if others.is_empty() { "" } else { " against " },
        others.join(" and ")
    )];
    let tail = best.latency.map_or(best.p99_ms, |latency| latency.p99);
    let tail = tail.map(|p99| format!(", and {} ms at p99", number(p99))).unwrap_or_default();
    sentences.extend(
        best.p50_ms.map(|p50| format!("Its latency is {} ms at the median{tail}.", number(p50))),
    );
    sentences.extend(generator(rows.iter().copied()));
    sentences
}

fn generator<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<String> {
    let busy = rows.filter(|row| row.has_busy_generator()).count();
    (busy > 0).then(|| {
        format!(
            "In {busy} of the rows the load generator itself was saturated, so it set their rate."
        )
    })
}

/// Each set-up's rows, from the least rate up.
fn by_setup(rows: &[Row]) -> Vec<Vec<&Row>> {
    let firsts = rows
        .iter()
        .enumerate()
        .filter(|(at, row)| rows.iter().take(*at).all(|it| it.setup != row.setup));
    firsts.map(|(_, first)| rows.iter().filter(|row| row.setup == first.setup).collect()).collect()
}

fn capacities(rows: &[Row]) -> Vec<String> {
    let mut tops: Vec<&Row> =
        by_setup(rows).into_iter().filter_map(|own| own.last().copied()).collect();
    tops.sort_by(|a, b| {
        a.is_saturated().cmp(&b.is_saturated()).then(b.rate.median.total_cmp(&a.rate.median))
    });
    let words = |row: &Row| match row.offered_rate.filter(|_| !row.is_saturated()) {
        Some(rate) => format!(
            "{} keeps up with all {} requests a second",
            row.setup.brief(),
            number(rate.into())
        ),
        None if row.is_capped() => format!(
            "{} is held to {} requests a second by --concurrency {}",
            row.setup.brief(),
            number(row.rate.median),
            row.concurrency
        ),
        None => format!(
            "{} is saturated at {} requests a second",
            row.setup.brief(),
            number(row.rate.median)
        ),
    };
    let (classical, rivals): (Vec<&Row>, Vec<&Row>) =
        tops.iter().partition(|row| row.setup.classical);
    let named = rivals
        .first()
        .into_iter()
        .chain(rivals.last().filter(|_| rivals.len() > 1))
        .chain(classical.first());
    let mut sentences =
        vec![format!("{}.", named.map(|row| words(row)).collect::<Vec<_>>().join("; "))];
    let saturated = tops.iter().filter(|row| row.is_saturated() && !row.is_capped()).count();
    sentences.push(format!(
        "{saturated} of the {} set-ups reached saturation, where latency is that of a queue.",
        tops.len()
    ));
    sentences.extend(generator(rows.iter()));
    sentences
}

fn curves(rows: &[Row]) -> Figure {
    let setups = by_setup(rows);
    let pages = setups.chunks(Lines::MOST).zip(1..).map(|(page, number)| {
        let mut chart =
            Lines::new("", "Latency against throughput", Axis::new("Requests served", "1/s"));
        chart.caption =
            "A line ends at the highest rate, or at the first that was not served.".into();
        chart.log_y = true;
        for (name, is_tail) in [("Median", false), ("p95", true)] {
            let lines = page.iter().filter_map(|own| {
                let points = own
                    .iter()
                    .filter_map(|row| Line::mark(row.rate.median, &row.latency?, is_tail));
                let setup = &own.first()?.setup;
                Some(Line { name: setup.brief(), about: setup.about(), points: points.collect() })
            });
            chart.panel(Axis::new(name, "ms"), lines);
        }
        (format!("Page {number}"), chart.into())
    });
    Figure { id: "load-curve".into(), ..Figure::switched("Page", pages) }
}

pub(crate) fn cpu(id: &str, rows: &[&Row]) -> Bars {
    bars(id, "The server's work", ("CPU time a request", "µs"), rows, |row| {
        row.server_cpu_us_per_request
    })
}

fn bars(
    id: &str,
    title: &str,
    (quantity, unit): (&str, &str),
    rows: &[&Row],
    figure: fn(&Row) -> Option<Summary>,
) -> Bars {
    let mut bars = Bars::new(id, title, quantity, unit);
    bars.order(setup::HANDSHAKES);
    bars.caption("The median, with its 95% interval.");
    for (Row { setup, offered_rate, .. }, figure) in
        rows.iter().filter_map(|row| Some((*row, figure(row)?)))
    {
        let who = setup::who_authenticates(setup.mutual);
        let group = offered_rate.map_or(who.clone(), |rate| format!("{who}, {rate} a second"));
        bars.add(Bar::of(group, &setup.name, setup.handshake(), &figure, setup.about()));
    }
    bars
}

#[rustfmt::skip]
fn table(rows: &[Row], is_curve: bool) -> Table {
    let has_slices = rows.iter().any(|row| row.p99.is_some());
    let mut table = Table::new("load", "Latency is of all requests; bytes and the server's CPU time are for one")
        .key("Set-up")
        .key("Handshake");
    if is_curve {
        table = table.key("Offered");
    }
    table = table
        .number("Rate", "1/s")
        .number("Median", "ms").number("p95", "ms").number("p99", "ms")
        .number("Slowest", "ms").detail()
        .number("Requests", "").detail()
        .number("Handshakes", "").detail()
        .number("Errors", "")
        .number("Sent", "bytes")
        .number("Received", "bytes")
        .number("Server CPU", "µs")
        .number("Memory", "MiB")
        .number("Generator", "% busy");
    if has_slices {
        table = table.number("p50 by slice", "ms").shown(Shown::InFile).number("p99 by slice", "ms").shown(Shown::InFile);
    }
    for row in rows {
        let each = |bytes: u64| bytes.checked_div(row.requests);
        let mut all = cells![&row.setup.name, row.setup.mode()];
        all.extend(is_curve.then(|| row.offered_rate.into()));
        all.extend(cells![
            row.rate, row.latency.map_or(Cell::from(row.p50_ms), Cell::from),
            row.latency.and_then(|it| it.p95), row.latency.map_or(row.p99_ms, |it| it.p99),
            row.max_ms, row.requests, row.handshakes, row.errors,
            each(row.bytes_sent), each(row.bytes_received), row.server_cpu_us_per_request,
            row.memory_mib(), row.generator_busy_percent,
        ]);
        all.extend(has_slices.then(|| cells![row.p50, row.p99]).into_iter().flatten());
        table.row(row.setup.about(), all);
        table.identify(row.setup.identity(row.conditions()));
    }
    table
}
