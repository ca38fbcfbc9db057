//! One set-up's figures at one pace, as the results hold them.

use std::{collections::BTreeMap, time::Duration};

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::{
    KEY, Plan,
    drive::{Pace, Tally},
    subject::Subject,
};
use crate::{
    link::Shape,
    samples::{Conditions, Series},
    server::Usage,
    setup::Description,
    stats::Summary,
};

/// A server that answers less than this share of what it is offered is saturated.
const KEEPING_UP: f64 = 0.9;
/// A shortfall of fewer requests may be one stall of the machine.
const FEWEST_BEHIND: f64 = 10.0;
/// Past this share of its threads' time, the generator holds requests up itself.
const BUSY_PERCENT: f64 = 85.0;

pub(super) struct Slice {
    pub(super) tally: Tally,
    /// Before and after.
    pub(super) server: Option<(Usage, Usage)>,
    pub(super) generator_cpu: Duration,
    pub(super) wall: Duration,
}

impl Slice {
    fn rate(&self) -> Option<f64> {
        Some(self.tally.requests as f64 / self.tally.elapsed.as_secs_f64())
    }

    fn server_cpu_seconds(&self) -> Option<f64> {
        self.server.map(|(before, after)| after.cpu.saturating_sub(before.cpu).as_secs_f64())
    }

    fn server_cpu_us_per_request(&self) -> Option<f64> {
        Some(self.server_cpu_seconds()? * 1e6 / self.tally.requests as f64)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub(crate) setup: Description,
    /// Null without emulation.
    pub(super) link: Option<Shape>,
    pub(super) keep_alive: bool,
    pub(super) offered_rate: Option<u32>,
    pub(super) concurrency: u32,
    pub(super) seconds: f64,
    /// Those that succeeded.
    pub(super) requests: u64,
    pub(super) errors: u64,
    pub(super) error_causes: BTreeMap<String, u64>,
    /// Each was checked to be the one asked for.
    pub(super) handshakes: u64,
    pub(super) bytes_sent: u64,
    pub(super) bytes_received: u64,
    /// These five are over all requests. The first results had no `latency`.
    requests_per_second: f64,
    pub(super) latency: Option<Summary>,
    pub(super) p50_ms: Option<f64>,
    pub(super) p99_ms: Option<f64>,
    pub(super) max_ms: Option<f64>,
    /// Over the slices.
    pub(super) rate: Summary,
    /// The first results had each slice's percentiles too, which only their CSV file keeps.
    #[serde(skip_serializing)]
    pub(super) p50: Option<Summary>,
    #[serde(skip_serializing)]
    pub(super) p99: Option<Summary>,
    /// These three are null for a server that the lab did not start.
    server_cpu_seconds: Option<f64>,
    pub(crate) server_cpu_us_per_request: Option<Summary>,
    server_peak_memory_bytes: Option<u64>,
    /// The lab's own, without the emulator's, and its share of what its threads could have used.
    generator_cpu_seconds: Option<f64>,
    pub(super) generator_busy_percent: Option<f64>,
}

impl Row {
    pub(super) fn new(
        subject: &Subject,
        slices: &[Slice],
        pace: Pace,
        plan: &Plan,
    ) -> Option<Self> {
        let tallies = || slices.iter().map(|slice| &slice.tally);
        let summary = |figure: fn(&Slice) -> Option<f64>| {
            Summary::of(&slices.iter().filter_map(figure).collect::<Vec<_>>())
        };
        let (mut all, mut error_causes, mut counts) =
            (Histogram::<u64>::new(3).ok()?, BTreeMap::new(), [0; 3]);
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
        let peaks = slices.iter().filter_map(|slice| Some(slice.server?.1.peak_resident_bytes));
        let ms = |share| all.value_at_quantile(share) as f64 / 1e6;
        let latency =
            Summary::of_quantiles(all.len() as usize, [all.mean() / 1e6, all.stdev() / 1e6], ms);
        let [generator, wall] = [|slice: &Slice| slice.generator_cpu, |slice: &Slice| slice.wall]
            .map(|time| slices.iter().map(time).sum::<Duration>().as_secs_f64());
        Some(Self {
            setup: subject.setup.clone(),
            link: subject.client.path.shape.clone(),
            keep_alive: plan.keep_alive,
            offered_rate: pace.rate,
            concurrency: pace.concurrency,
            seconds,
            requests,
            errors: error_causes.values().sum(),
            error_causes,
            handshakes,
            bytes_sent,
            bytes_received,
            requests_per_second: requests as f64 / seconds,
            latency,
            p50_ms: latency.map(|latency| latency.median),
            p99_ms: latency.map(|_| ms(0.99)),
            max_ms: latency.map(|latency| latency.max),
            rate: summary(Slice::rate)?,
            p50: None,
            p99: None,
            server_cpu_seconds: slices.iter().map(Slice::server_cpu_seconds).sum(),
            server_cpu_us_per_request: summary(Slice::server_cpu_us_per_request),
            server_peak_memory_bytes: peaks.max(),
            generator_cpu_seconds: Some(generator),
            generator_busy_percent: Some(100.0 * generator / wall / plan.threads as f64),
        })
    }

    pub(super) fn is_saturated(&self) -> bool {
        self.offered_rate.map(f64::from).is_some_and(|offered| {
            let behind = (offered - self.rate.median) * self.seconds;
            self.rate.median < KEEPING_UP * offered && behind >= FEWEST_BEHIND
        })
    }

    /// Whether even its quickest requests last too long for the rate, with so few at a time.
    pub(super) fn is_capped(&self) -> bool {
        let at_a_time = self.offered_rate.zip(self.latency.as_ref());
        at_a_time.is_some_and(|(rate, it)| f64::from(rate) * it.min / 1e3 > self.concurrency.into())
    }

    pub(super) fn has_busy_generator(&self) -> bool {
        self.generator_busy_percent.is_some_and(|busy| busy > BUSY_PERCENT)
    }

    pub(crate) fn memory_mib(&self) -> Option<f64> {
        self.server_peak_memory_bytes.map(|bytes| bytes as f64 / f64::from(1 << 20))
    }

    /// Both ways.
    pub(crate) fn bytes_per_request(&self) -> Option<u64> {
        self.bytes_sent.saturating_add(self.bytes_received).checked_div(self.requests)
    }

    pub(super) fn conditions(&self) -> Conditions {
        conditions(self.link.as_ref(), self.offered_rate)
    }
}

fn conditions(link: Option<&Shape>, offered_rate: Option<u32>) -> Conditions {
    Conditions { offered_rate, ..link.map(Shape::conditions).unwrap_or_default() }
}

/// Each slice's figures. Single requests are too many to keep.
pub(super) fn series(subject: &Subject, slices: &[Slice], pace: Pace) -> [Series; 3] {
    let conditions = conditions(subject.client.path.shape.as_ref(), pace.rate);
    let of = Series { conditions, ..Series::new(KEY, &subject.setup.name, &subject.setup.mode()) };
    let medians =
        slices.iter().map(|slice| slice.tally.latency_ns.value_at_quantile(0.5) as f64 / 1e6);
    [
        of.with(("rate", "1/s"), slices.iter().map(Slice::rate)),
        of.with(("median_latency", "ms"), medians),
        of.with(("server_cpu", "us"), slices.iter().map(Slice::server_cpu_us_per_request)),
    ]
}
