//! One set-up's figures under load, as the results hold them and as they are shown.

use std::collections::BTreeMap;

use anyhow::Result;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::{
    Args, KEY,
    drive::Tally,
    subject::{Label, Subject},
};
use crate::{
    results::Results,
    server::control::Usage,
    setup,
    stats::Summary,
    view::{Bar, Bars, Section, Table, cells, number},
};

pub(super) struct Slice {
    pub(super) tally: Tally,
    /// Before and after.
    pub(super) server: Option<(Usage, Usage)>,
}

/// Each summary is over the slices.
#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    #[serde(flatten)]
    pub(super) label: Label,
    keep_alive: bool,
    pub(super) offered_rate: Option<u32>,
    concurrency: u32,
    seconds: f64,
    /// Those that succeeded.
    pub(super) requests: u64,
    pub(super) errors: u64,
    pub(super) error_causes: BTreeMap<String, u64>,
    /// Each was checked to be the one asked for.
    handshakes: u64,
    bytes_sent: u64,
    bytes_received: u64,
    /// Over all requests.
    requests_per_second: f64,
    p50_ms: Option<f64>,
    p99_ms: Option<f64>,
    max_ms: Option<f64>,
    pub(super) rate: Summary,
    p50: Option<Summary>,
    p99: Option<Summary>,
    /// These three are null for a server that is not ours.
    server_cpu_seconds: Option<f64>,
    server_cpu_us_per_request: Option<Summary>,
    server_peak_memory_bytes: Option<u64>,
}

impl Row {
    pub(super) fn new(subject: &Subject, slices: &[Slice], args: &Args) -> Option<Self> {
        let tallies = || slices.iter().map(|slice| &slice.tally);
        let summary = |figure: &dyn Fn(&Slice) -> Option<f64>| {
            Summary::of(&slices.iter().filter_map(figure).collect::<Vec<_>>())
        };
        let (mut all, mut error_causes, mut counts) =
            (Histogram::new(3).ok()?, BTreeMap::new(), [0; 3]);
        for tally in tallies() {
            all.add(&tally.latency_ns).ok()?;
            for (cause, count) in &tally.errors {
                *error_causes.entry(cause.clone()).or_default() += count;
            }
            counts.iter_mut().zip(tally.counts).for_each(|(sum, count)| *sum += count);
        }
        let [handshakes, bytes_sent, bytes_received] = counts;
        let requests = tallies().map(|tally| tally.requests).sum();
        let seconds: f64 = tallies().map(|tally| tally.elapsed.as_secs_f64()).sum();
        let cpu = |slice: &Slice| {
            slice.server.map(|(before, after)| after.cpu.saturating_sub(before.cpu).as_secs_f64())
        };
        let peaks = slices.iter().filter_map(|slice| Some(slice.server?.1.peak_resident_bytes));
        Some(Self {
            label: subject.label.clone(),
            keep_alive: args.keep_alive,
            offered_rate: args.rate,
            concurrency: args.pace().concurrency,
            seconds,
            requests,
            errors: error_causes.values().sum(),
            error_causes,
            handshakes,
            bytes_sent,
            bytes_received,
            requests_per_second: requests as f64 / seconds,
            p50_ms: quantile(&all, 0.5),
            p99_ms: quantile(&all, 0.99),
            max_ms: quantile(&all, 1.0),
            rate: summary(&|slice| {
                Some(slice.tally.requests as f64 / slice.tally.elapsed.as_secs_f64())
            })?,
            p50: summary(&|slice| quantile(&slice.tally.latency_ns, 0.5)),
            p99: summary(&|slice| quantile(&slice.tally.latency_ns, 0.99)),
            server_cpu_seconds: slices.iter().map(cpu).sum(),
            server_cpu_us_per_request: summary(&|slice| {
                Some(cpu(slice)? * 1e6 / slice.tally.requests as f64)
            }),
            server_peak_memory_bytes: peaks.max(),
        })
    }
}

fn quantile(nanoseconds: &Histogram<u64>, share: f64) -> Option<f64> {
    (!nanoseconds.is_empty()).then(|| nanoseconds.value_at_quantile(share) as f64 / 1e6)
}

pub(crate) fn present(results: &Results) -> Result<Option<Section>> {
    let rows: Vec<Row> = results.get(KEY)?.unwrap_or_default();
    let Some(first) = rows.first() else { return Ok(None) };
    let connections = if first.keep_alive { "kept connections" } else { "a new connection each" };
    let pace = match first.offered_rate {
        Some(rate) => format!(
            "{rate} requests a second, over {connections}. Latency counts from when a request was due"
        ),
        None => format!(
            "{} requests at a time, over {connections}. Latency includes the requests that a slow \
             answer kept from starting",
            first.concurrency
        ),
    };
    let method = format!(
        "{pace}. The set-ups took turns, each for {} s in {} slices, and every handshake was checked \
         to be the one asked for.",
        number(first.seconds),
        first.rate.samples
    );
    let chart = |id, title, quantity, unit, figure: fn(&Row) -> Option<Summary>| {
        let mut bars = Bars::new(id, title, quantity, unit);
        bars.order(setup::HANDSHAKES);
        for (Row { label, .. }, figure) in rows.iter().filter_map(|row| Some((row, figure(row)?))) {
            let series = setup::mode(&label.protocol, label.cached, false);
            let bar = Bar::new(
                setup::who_authenticates(label.mutual),
                &label.name,
                series,
                figure.mean,
                label.algorithms.clone(),
            );
            bars.add(bar.deviation(figure.deviation));
        }
        bars.caption("Mean and standard deviation of the slices.");
        bars
    };
    let section = Section::new("load", "Load")
        .text(method)
        .table(table(&rows))
        .chart(chart("load-rate", "Requests served", "Rate", "1/s", |row| Some(row.rate)))
        .chart(chart("load-latency", "The slowest request in a hundred", "p99", "ms", |row| {
            row.p99
        }))
        .chart(chart("load-cpu", "The server's work", "CPU time a request", "µs", |row| {
            row.server_cpu_us_per_request
        }));
    Ok(Some(section))
}

#[rustfmt::skip]
fn table(rows: &[Row]) -> Table {
    let mut table = Table::new("load", "Percentiles are of all requests; bytes and CPU time are for one")
        .key("Set-up")
        .key("Handshake")
        .number("Rate", "1/s")
        .number("p50", "ms")
        .number("p99", "ms")
        .number("p50 by slice", "ms").detail()
        .number("p99 by slice", "ms").detail()
        .number("Slowest", "ms").detail()
        .number("Requests", "").detail()
        .number("Handshakes", "").detail()
        .number("Errors", "")
        .number("Sent", "bytes")
        .number("Received", "bytes")
        .number("Server CPU", "µs")
        .number("Memory", "MiB");
    for row in rows {
        let each = |bytes: u64| bytes.checked_div(row.requests);
        table.row(row.label.algorithms.clone(), cells![
            &row.label.name, row.label.mode(), row.rate, row.p50_ms, row.p99_ms, row.p50, row.p99,
            row.max_ms, row.requests, row.handshakes, row.errors,
            each(row.bytes_sent), each(row.bytes_received), row.server_cpu_us_per_request,
            row.server_peak_memory_bytes.map(|bytes| bytes as f64 / f64::from(1 << 20)),
        ]);
    }
    table
}
