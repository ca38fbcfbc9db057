//! `handshakes`: how long each set-up takes over a link, and why.

pub(crate) mod client;
mod flights;
pub(crate) mod path;
mod row;
#[cfg(test)]
mod tests;
pub(crate) mod view;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use kemtls_traits::Algorithms;

pub(crate) use client::Client;
use client::Sample;
pub(crate) use flights::{RoundTrips, Side};
use path::{Path, Record, Route};
pub(crate) use row::Row;
use row::difference;

use crate::{
    interrupt,
    progress::Progress,
    run::{Finished, Lab, Options},
    setup::{self, Setup, Switch},
    view::number,
};

pub(crate) const KEY: &str = "handshakes";
/// Where a study keeps its classical rows, apart from its own set-ups.
pub(crate) const BASELINES_KEY: &str = "baselines";
pub(crate) const LINK_KEY: &str = "link";
const BETWEEN_SAVES: Duration = Duration::from_secs(2);
/// A set-up that fails this often in a row is measured no further.
const MAX_FAILURES: usize = 3;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Handshakes for each set-up
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = runs())]
    runs: u32,
    #[command(flatten)]
    setups: setup::Flags,
    #[command(flatten)]
    path: path::Flags,
    #[command(flatten)]
    output: Options,
}

pub(crate) fn runs() -> impl clap::builder::TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(1..=100_000)
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let setups = args.setups.setups(table, Switch::Both)?;
    Lab::run(table, &args.output, |lab| {
        let path = Path::open(&args.path, table, lab.seed())?;
        let clients = prepare(&path, &setups, table)?;
        measure(
            lab,
            &path,
            &clients,
            |done| done < args.runs,
            args.runs,
            |lab, rows| lab.put(KEY, rows),
        )
    })
}

/// Makes the keys, and warms each set-up up. An interrupt leaves the rest out.
pub(crate) fn prepare(path: &Path, setups: &[Setup], table: &Algorithms) -> Result<Vec<Client>> {
    let progress = Progress::new("keys", setups.len());
    let each = setups.iter().take_while(|_| !interrupt::requested()).map(|setup| {
        let title = setup.describe().title();
        progress.step(&title);
        let client = Client::prepare(path, setup, table)?;
        client.measure(path, Route::Direct).context(title).map(|_| client)
    });
    each.collect()
}

/// Runs rounds while `go_on` says so of the number done, which is about `expected`. In each, every
/// client has a turn, in a new order. `store` gets the rows now and then, and at the end.
pub(crate) fn measure(
    lab: &mut Lab,
    path: &Path,
    clients: &[Client],
    go_on: impl Fn(u32) -> bool,
    expected: u32,
    mut store: impl FnMut(&mut Lab, &[Row]) -> Result<()>,
) -> Result<()> {
    let Some(first) = clients.first() else { return Ok(()) };
    let mut save = |lab: &mut Lab, measurement: &Measurement<'_>| {
        let (rows, link) = (measurement.rows(), path.record(&first.credentials.congestion));
        if !rows.is_empty() {
            store(lab, &rows).and_then(|()| lab.put(LINK_KEY, &link))?;
        }
        anyhow::Ok((rows, link))
    };
    let mut measurement = Measurement::new(path, clients, lab.rng());
    let progress = Progress::new("handshakes", u64::from(expected) * clients.len() as u64);
    let mut saved = Instant::now();
    for _ in (0..).take_while(|done| go_on(*done) && !interrupt::requested()) {
        measurement.round(&progress);
        if saved.elapsed() >= BETWEEN_SAVES {
            saved = save(lab, &measurement).map(|_| Instant::now())?;
        }
    }
    drop(progress);
    let (rows, link) = save(lab, &measurement)?;
    check_figures(lab, &rows, &link);
    measurement.report_failures(lab)
}

/// The rounds so far of all set-ups.
struct Measurement<'a> {
    path: &'a Path,
    random: fastrand::Rng,
    series: Vec<Series<'a>>,
}

/// One set-up's samples, with `None` for a round that failed.
struct Series<'a> {
    client: &'a Client,
    rounds: Vec<Option<Sample>>,
    last_failure: Option<anyhow::Error>,
}

impl<'a> Measurement<'a> {
    fn new(path: &'a Path, clients: &'a [Client], random: fastrand::Rng) -> Self {
        let series =
            clients.iter().map(|client| Series { client, rounds: Vec::new(), last_failure: None });
        Self { path, random, series: series.collect() }
    }

    fn round(&mut self, progress: &Progress) {
        let mut order: Vec<_> = self.series.iter_mut().filter(|one| !one.has_given_up()).collect();
        self.random.shuffle(&mut order);
        for series in order.into_iter().take_while(|_| !interrupt::requested()) {
            progress.step(&series.client.setup.describe().title());
            let outcome = series.client.measure(self.path, Route::Measured).map_err(|failure| {
                series.last_failure = Some(failure);
                // Should this fail too, so will its next turn.
                let _ = series.client.fill_cache(self.path);
            });
            series.rounds.push(outcome.ok());
        }
    }

    fn rows(&self) -> Vec<Row> {
        let rtt_ms = self.path.shape.as_ref().map(|shape| shape.rtt_ms);
        let rows = self.series.iter().filter_map(|one| Row::new(one.client, &one.rounds, rtt_ms));
        let mut rows: Vec<Row> = rows.collect();
        if let Some(classical) = rows.iter().find(|row| row.setup.classical).cloned() {
            for row in rows.iter_mut().filter(|row| row.setup != classical.setup) {
                row.over_classical = difference(&classical.samples.send, &row.samples.send);
            }
        }
        rows
    }

    fn report_failures(&self, lab: &mut Lab) -> Result<()> {
        let mut lost = Vec::new();
        for series in &self.series {
            let Some(cause) = &series.last_failure else { continue };
            let (title, all) = (series.client.setup.describe().title(), series.rounds.len());
            let failed = series.rounds.iter().filter(|round| round.is_none()).count();
            lab.warn(format!(
                "{title}: {failed} of {all} handshakes failed, and are left out of its times: {cause:#}"
            ));
            lost.extend((failed == all || series.has_given_up()).then_some(title));
        }
        if lost.is_empty() { Ok(()) } else { bail!("gave up on {}", lost.join(", ")) }
    }
}

impl Series<'_> {
    fn has_given_up(&self) -> bool {
        self.rounds
            .last_chunk::<MAX_FAILURES>()
            .is_some_and(|last| last.iter().all(Option::is_none))
    }
}

fn check_figures(lab: &mut Lab, rows: &[Row], link: &Record) {
    let is_steady =
        link.emulated.as_ref().is_none_or(|shape| shape.jitter_ms + shape.loss_percent == 0.0);
    if is_steady {
        lab.check_noise(rows.iter().map(|row| (row.setup.title(), &row.send)));
    }
    let Some((shape, emulator)) = link.emulated.as_ref().zip(link.emulator.as_ref()) else {
        return;
    };
    if emulator.late_us_p99 / 1000.0 > (shape.rtt_ms * 0.02).max(0.25) {
        lab.warn(format!(
            "the emulator was late: by {} ms or more for one packet in a hundred, on a round trip \
             of {} ms; measure on an idle machine, or at a lower rate",
            number(emulator.late_us_p99 / 1000.0),
            shape.rtt_ms
        ));
    }
    if emulator.overruns > 0 {
        let count = emulator.overruns;
        lab.warn(format!(
            "the emulator fell behind and lost {count} packets; raise net.core.rmem_max"
        ));
    }
    if let Some(cause) = &emulator.failure {
        lab.warn(format!("the emulator stopped: {cause}"));
    }
}
