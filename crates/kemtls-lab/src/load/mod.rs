//! `load`: HTTP requests against a server, at a fixed rate or a fixed concurrency.

mod drive;
mod http;
mod row;
mod subject;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use kemtls_traits::Algorithms;

pub(crate) use row::present;

use crate::{
    interrupt,
    link::{sys, units},
    progress::Progress,
    run::{Finished, Lab, Options},
    server,
    setup::{self, Switch},
    view::number,
};
use drive::Pace;
use row::{Row, Slice};
use subject::{Subject, Target};

const KEY: &str = "load";
/// Each set-up's time is cut into so many slices, the fewest that give an interval.
const SLICES: u32 = 6;
const WARM_UP: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Start this many requests a second, whether or not answers come
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    rate: Option<u32>,
    /// Keep this many requests going [default: 8]; with --rate, the most connections at once
    /// [default: 512]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    concurrency: Option<u32>,
    /// How long to load each set-up
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = units::duration)]
    duration: Duration,
    /// Keep connections open, in place of a handshake for each request
    #[arg(long)]
    keep_alive: bool,
    /// The size of our server's answers
    #[arg(long, value_name = "BYTES", default_value_t = 1024, conflicts_with = "target")]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=server::MAX_ANSWER as i64))]
    size: u32,
    /// Count a request as an error after this long
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::duration)]
    timeout: Duration,
    /// Threads for the clients, and as many for our server [default: half the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    #[command(flatten)]
    setups: setup::Flags,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    output: Options,
}

impl Args {
    fn threads(&self) -> usize {
        self.threads.map_or_else(|| (server::cores() / 2).max(1), usize::from)
    }

    fn pace(&self) -> Pace {
        let concurrency = self.concurrency.unwrap_or(if self.rate.is_some() { 512 } else { 8 });
        Pace { rate: self.rate, concurrency, timeout: self.timeout }
    }

    /// Fewer slices, where each would have under ten requests.
    fn slices(&self) -> u32 {
        let requests = self.rate.map(|rate| f64::from(rate) * self.duration.as_secs_f64());
        requests.map_or(SLICES, |requests| ((requests / 10.0) as u32).clamp(1, SLICES))
    }
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let setups =
        args.target.is_absent().then(|| args.setups.setups(table, Switch::Off)).transpose()?;
    sys::raise_file_limit();
    Lab::run(table, &args.output, |lab| {
        let runtime = server::runtime(args.threads())?;
        let subjects = match &setups {
            Some(setups) => subject::ours(setups, args, table)?,
            None => args.target.subjects(args, lab, &runtime)?,
        };
        let (pace, slices) = (args.pace(), args.slices());
        let mut entries: Vec<(&Subject, Vec<Slice>)> =
            subjects.iter().map(|one| (one, Vec::new())).collect();
        let (mut order, mut random): (Vec<usize>, _) = ((0..entries.len()).collect(), lab.rng());
        let progress = Progress::new("load", (slices as usize + 1) * entries.len());
        let mut rows = Vec::new();
        for round in 0..=slices {
            random.shuffle(&mut order);
            for &index in order.iter().take_while(|_| !interrupt::requested()) {
                let Some((subject, measured)) = entries.get_mut(index) else { continue };
                progress.step(&subject.label.title());
                let time =
                    if round == 0 { WARM_UP.min(args.duration) } else { args.duration / slices };
                let before = subject.usage()?;
                let tally = drive::slice(&runtime, Arc::clone(&subject.client), pace, time)?;
                let server = before.zip(subject.usage()?);
                measured.extend((round > 0).then_some(Slice { tally, server }));
            }
            rows = entries
                .iter()
                .filter_map(|(subject, slices)| Row::new(subject, slices, args))
                .collect();
            lab.put(KEY, &rows)?;
        }
        drop(progress);
        check_figures(lab, &rows)
    })
}

fn check_figures(lab: &mut Lab, rows: &[Row]) -> Result<()> {
    lab.check_noise(rows.iter().map(|row| (row.label.title(), &row.rate)));
    for row in rows {
        let title = row.label.title();
        if let Some((cause, _)) = row.error_causes.iter().max_by_key(|(_, count)| **count) {
            lab.warn(format!("{title}: {} requests failed, most often with: {cause}", row.errors));
        } else if let Some(asked) =
            row.offered_rate.filter(|asked| row.rate.median < 0.9 * f64::from(*asked))
        {
            lab.warn(format!(
                "{title}: {} of the {asked} requests a second were served, so its latency is that \
                 of a queue, and grows with --duration",
                number(row.rate.median)
            ));
        }
    }
    let unserved: Vec<_> =
        rows.iter().filter(|row| row.requests == 0).map(|row| row.label.title()).collect();
    ensure!(
        unserved.is_empty() || interrupt::requested(),
        "no request succeeded with {}",
        unserved.join(", ")
    );
    Ok(())
}
