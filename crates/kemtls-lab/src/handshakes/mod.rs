//! `handshakes`: how long each set-up takes over a link or a sweep of links, and why.

pub(crate) mod client;
pub(crate) mod contest;
mod flights;
pub(crate) mod path;
mod rounds;
mod row;
mod slowdown;
mod sweep;
mod tables;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod view;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use kemtls_traits::Algorithms;

pub(crate) use client::Client;
pub(crate) use flights::{HEADERS, RoundTrips, Side};
use path::{Path, Record};
use rounds::Series;
pub(crate) use row::Row;
use row::difference;

use crate::{
    failure::usage,
    interrupt,
    link::sys,
    progress::Progress,
    run::{Finished, Lab, Options},
    server::{Registry, other},
    setup::{self, MAX_SETUPS, Setup, Switch},
};

pub(crate) const KEY: &str = "handshakes";
/// Where a study keeps its classical rows, apart from its own set-ups.
pub(crate) const BASELINES_KEY: &str = "baselines";
/// The first link, and then all those of a sweep.
pub(crate) const LINK_KEY: &str = "link";
pub(crate) const LINKS_KEY: &str = "links";
/// The fewest that give a median its interval.
pub(crate) const QUICK_RUNS: u32 = 6;
/// Saving competes with the handshakes that are under way, so it soon becomes rare.
const FIRST_SAVE: Duration = Duration::from_secs(2);
const BETWEEN_SAVES: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(mut_arg("server", |server| server.conflicts_with("target")))]
pub(crate) struct Args {
    /// Handshakes for each set-up on each link; p95 needs 20, and p99 100 [default: 20]
    #[arg(long, value_name = "N", value_parser = runs())]
    runs: Option<u32>,
    /// Make 6 handshakes of each
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    setups: setup::Flags,
    #[command(flatten)]
    path: path::Flags,
    #[command(flatten)]
    others: other::Flags,
    #[command(flatten)]
    output: Options,
}

pub(crate) fn runs() -> impl clap::builder::TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(1..=100_000)
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let setups = args.setups.setups(table, Switch::Both)?;
    let stacks = args.others.stacks(&setups)?;
    let runs = args.runs.unwrap_or(if args.quick { QUICK_RUNS } else { 20 });
    sys::raise_file_limit();
    Lab::run(table, &args.output, |lab| {
        let registry = Registry::new(table, &args.path.congestion);
        let paths = args.path.open_all(&registry, lab.seed())?;
        let others: usize = stacks.iter().map(|(_, setups)| setups.len()).sum();
        let rows = paths.len() * (setups.len() + others);
        if rows > MAX_SETUPS {
            return Err(usage(format!("that is {rows} rows; a run takes up to {MAX_SETUPS}")));
        }
        let mut clients = Vec::new();
        for path in &paths {
            clients.extend(prepare(path, &setups, table)?);
            for stack in &stacks {
                let start = |setup: &Setup| Client::of_other(path, stack.0, setup, &registry);
                clients.extend(other::with_each(stack, |warning| lab.warn(warning), start)?);
            }
        }
        measure(
            lab,
            &clients,
            |begun| begun < runs,
            runs,
            |lab, rows, links| lab.put(KEY, rows).and_then(|()| store_links(lab, links)),
        )
    })
}

pub(crate) fn store_links(lab: &mut Lab, links: &[Record]) -> Result<()> {
    if links.len() > 1 {
        lab.put(LINKS_KEY, links)?;
    }
    links.first().map_or(Ok(()), |first| lab.put(LINK_KEY, first))
}

/// Makes the keys. An interrupt leaves the rest out.
pub(crate) fn prepare(path: &Path, setups: &[Setup], table: &Algorithms) -> Result<Vec<Client>> {
    let progress = Progress::new("keys", setups.len());
    let each = setups.iter().take_while(|_| !interrupt::requested()).map(|setup| {
        progress.step(&setup.describe().title());
        Client::prepare(path, setup, table)
    });
    each.collect()
}

/// Warms the clients up, and runs rounds while `go_on` says so of the number begun, which is about
/// `expected`. `store` gets the rows and their links now and then, and at the end.
pub(crate) fn measure(
    lab: &mut Lab,
    clients: &[Client],
    go_on: impl Fn(u32) -> bool,
    expected: u32,
    mut store: impl FnMut(&mut Lab, &[Row], &[Record]) -> Result<()>,
) -> Result<()> {
    let mut series: Vec<Series<'_>> = clients.iter().map(Series::new).collect();
    series.iter_mut().take_while(|_| !interrupt::requested()).try_for_each(Series::warm_up)?;
    let mut save = |lab: &mut Lab, series: &[Series<'_>]| {
        let (rows, links) = (rows(series), links(clients));
        if !rows.is_empty() {
            store(lab, &rows, &links)?;
        }
        anyhow::Ok((rows, links))
    };
    let progress = Progress::new("handshakes", u64::from(expected) * clients.len() as u64);
    let (mut random, mut next_save) = (lab.rng(), Instant::now() + FIRST_SAVE);
    rounds::run(&mut series, (&mut random, &progress), go_on, |series| {
        // Rows are compared, so none is stored before each of those under way has a figure.
        let is_fair = |side_by_side| {
            let alike = series.iter().filter(|one| one.client.path.side_by_side == side_by_side);
            alike.clone().all(|one| one.rounds.is_empty())
                || alike.clone().all(|one| !one.rounds.is_empty())
        };
        if Instant::now() >= next_save && is_fair(false) && is_fair(true) {
            next_save = save(lab, series).map(|_| Instant::now() + BETWEEN_SAVES)?;
        }
        Ok(())
    })?;
    drop(progress);
    let (rows, links) = save(lab, &series)?;
    let is_steady = |row: &&Row| {
        row.link.as_ref().is_none_or(|shape| shape.jitter_ms + shape.loss_percent == 0.0)
    };
    lab.check_noise(rows.iter().filter(is_steady).map(|row| (row.setup.title(), &row.send)));
    let lateness = |link: &&Record| link.emulator.as_ref().map_or(0, |it| it.late_us_p99 as u64);
    let worst = links.iter().filter(|link| !link.warnings().is_empty()).max_by_key(lateness);
    worst.into_iter().flat_map(Record::warnings).for_each(|warning| lab.warn(warning));
    report_failures(lab, &series)
}

fn links(clients: &[Client]) -> Vec<Record> {
    let on_one_link = clients.chunk_by(|a, b| a.path.shape == b.path.shape);
    let firsts = on_one_link.filter_map(<[Client]>::first);
    firsts.map(|first| first.path.record(&first.credentials.congestion)).collect()
}

fn rows(series: &[Series<'_>]) -> Vec<Row> {
    let mut rows: Vec<Row> =
        series.iter().filter_map(|one| Row::new(one.client, &one.rounds)).collect();
    for rows in rows.chunk_by_mut(|a, b| a.link == b.link) {
        let Some(classical) = rows.iter().find(|row| row.setup.classical).cloned() else {
            continue;
        };
        for row in rows.iter_mut().filter(|row| row.setup != classical.setup) {
            row.over_classical = difference(&classical.samples.send, &row.samples.send);
        }
    }
    rows
}

fn report_failures(lab: &mut Lab, series: &[Series<'_>]) -> Result<()> {
    let mut lost = Vec::new();
    for series in series {
        let Some(cause) = &series.last_failure else { continue };
        let (title, all) = (series.client.describe().title(), series.rounds.len());
        let failed = series.rounds.iter().filter(|round| round.is_none()).count();
        lab.warn(format!(
            "{title}: {failed} of {all} handshakes failed, and are left out of its times: {cause:#}"
        ));
        lost.extend((failed == all || series.has_given_up()).then_some(title));
    }
    if lost.is_empty() { Ok(()) } else { bail!("gave up on {}", lost.join(", ")) }
}
