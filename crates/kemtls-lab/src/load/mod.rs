//! `load`: HTTP requests against a server, at a fixed concurrency or at rates up to saturation.

mod drive;
mod http;
mod row;
mod subject;
pub(crate) mod view;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::ArgGroup;
use kemtls_traits::Algorithms;
use tokio::runtime::Runtime;

pub(crate) use row::Row;
pub(crate) use view::present;

use crate::{
    clock,
    handshakes::{self, path::Path},
    interrupt,
    link::{self, Queues, Shape, sys, units},
    progress::Progress,
    run::{Finished, Lab, Options},
    server::{self, DEFAULT_CONGESTION, Registry, other},
    setup::{self, Setup, Switch},
    view::number,
};
use drive::Pace;
use row::Slice;
use subject::{PREPARATION, Subject, Target};

pub(crate) const KEY: &str = "load";
/// Each set-up's time is cut into so many slices, the fewest that give an interval.
const SLICES: u32 = 6;
const WARM_UP: Duration = Duration::from_millis(300);
const SIZE: u32 = 1024;
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(mut_arg("link_rate", |rate| rate.long("link-rate")))]
#[command(group = ArgGroup::new("not-ours").args(["target", "server"]))]
pub(crate) struct Args {
    /// Start this many requests a second, whether or not answers come. A list is run from the least
    /// up, for each set-up until it is saturated
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = rate)]
    rate: Vec<u32>,
    /// Keep this many requests going [default: 8]; with --rate, the most connections at once
    /// [default: 512]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    concurrency: Option<u32>,
    /// How long to load each set-up at each rate [default: 3s]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,
    /// Load each for 600 ms
    #[arg(long)]
    quick: bool,
    /// Keep connections open, in place of a handshake for each request
    #[arg(long)]
    keep_alive: bool,
    /// The size of our server's answers
    #[arg(long, value_name = "BYTES", default_value_t = SIZE, conflicts_with = "target")]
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
    link: link::Flags,
    #[command(flatten)]
    others: other::Flags,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    output: Options,
}

fn rate(text: &str) -> Result<u32, &'static str> {
    let rate = text.trim().parse().ok().filter(|rate| (1..=1_000_000).contains(rate));
    rate.ok_or("expected 1 to 1000000 requests a second; the link's rate is --link-rate")
}

/// How each set-up is loaded.
pub(crate) struct Plan {
    /// From the least up. A single `None` keeps the concurrency fixed instead.
    rates: Vec<Option<u32>>,
    concurrency: u32,
    duration: Duration,
    keep_alive: bool,
    size: u32,
    timeout: Duration,
    threads: usize,
}

impl Plan {
    /// What `load` does without any flag but this.
    pub(crate) fn new(quick: bool) -> Self {
        Self {
            rates: vec![None],
            concurrency: 8,
            duration: Duration::from_millis(if quick { 600 } else { 3000 }),
            keep_alive: false,
            size: SIZE,
            timeout: TIMEOUT,
            threads: (server::cores() / 2).max(1),
        }
    }

    fn of(args: &Args) -> Self {
        let mut plan = Self::new(args.quick);
        if !args.rate.is_empty() {
            (plan.rates, plan.concurrency) = (args.rate.iter().copied().map(Some).collect(), 512);
            plan.rates.sort_unstable();
            plan.rates.dedup();
        }
        Self {
            concurrency: args.concurrency.unwrap_or(plan.concurrency),
            duration: args.duration.unwrap_or(plan.duration),
            keep_alive: args.keep_alive,
            size: args.size,
            timeout: args.timeout,
            threads: args.threads.map_or(plan.threads, usize::from),
            rates: plan.rates,
        }
    }

    /// Fewer slices, where each would have under ten requests.
    fn slices(&self, rate: Option<u32>) -> u32 {
        let requests = rate.map(|rate| f64::from(rate) * self.duration.as_secs_f64());
        requests.map_or(SLICES, |requests| ((requests / 10.0) as u32).clamp(1, SLICES))
    }

    /// Loads our server with each set-up, on loopback.
    pub(crate) fn carry_out(&self, lab: &mut Lab, setups: &[Setup]) -> Result<()> {
        sys::raise_file_limit();
        let subjects = subject::ours(&path(None, 0)?, setups, self, lab.algorithms)?;
        self.measure(lab, &subjects, &server::runtime(self.threads)?)
    }

    fn measure(&self, lab: &mut Lab, subjects: &[Subject], runtime: &Runtime) -> Result<()> {
        let steps: u32 = self.rates.iter().map(|rate| self.slices(*rate) + 1).sum();
        let progress = Progress::new("load", steps as usize * subjects.len());
        let (mut rows, mut left, mut random) = (Vec::new(), Vec::from_iter(subjects), lab.rng());
        for &rate in self.rates.iter().take_while(|_| !interrupt::requested()) {
            let pace = Pace { rate, concurrency: self.concurrency, timeout: self.timeout };
            let mut entries: Vec<_> = left.iter().map(|one| (*one, Vec::new())).collect();
            let (mut order, slices, done) =
                (Vec::from_iter(0..left.len()), self.slices(rate), rows.len());
            for round in 0..=slices {
                random.shuffle(&mut order);
                for &index in order.iter().take_while(|_| !interrupt::requested()) {
                    let Some((subject, measured)) = entries.get_mut(index) else { continue };
                    progress.step(&subject.setup.title());
                    let time = if round == 0 {
                        WARM_UP.min(self.duration)
                    } else {
                        self.duration / slices
                    };
                    let slice = self.slice(subject, pace, time, runtime)?;
                    measured.extend((round > 0).then_some(slice));
                }
                rows.truncate(done);
                rows.extend(
                    entries.iter().filter_map(|(one, slices)| Row::new(one, slices, pace, self)),
                );
                lab.put(KEY, &rows)?;
            }
            lab.add_samples(
                entries.iter().flat_map(|(one, slices)| row::series(one, slices, pace)),
            )?;
            left.retain(|one| !rows.iter().any(|row| row.setup == one.setup && row.is_saturated()));
        }
        drop(progress);
        lab.put(KEY, &rows)?;
        self.check_figures(lab, &rows)
    }

    fn slice(
        &self,
        subject: &Subject,
        pace: Pace,
        time: Duration,
        runtime: &Runtime,
    ) -> Result<Slice> {
        let own_cpu = || clock::process_cpu().saturating_sub(subject.client.path.emulator_cpu());
        let (before, cpu_before, started) = (subject.usage(), own_cpu(), Instant::now());
        let tally = drive::slice(runtime, Arc::clone(&subject.client), pace, time)?;
        let (generator_cpu, wall) = (own_cpu().saturating_sub(cpu_before), started.elapsed());
        Ok(Slice { tally, server: before.zip(subject.usage()), generator_cpu, wall })
    }

    fn check_figures(&self, lab: &mut Lab, rows: &[Row]) -> Result<()> {
        lab.check_noise(rows.iter().map(|row| (row.setup.title(), &row.rate)));
        for row in rows {
            let title = row.setup.title();
            if let Some((cause, _)) = row.error_causes.iter().max_by_key(|(_, count)| **count) {
                lab.warn(format!(
                    "{title}: {} requests failed, most often with: {cause}",
                    row.errors
                ));
            } else if let Some(asked) =
                row.offered_rate.filter(|_| row.is_saturated() && self.rates.len() == 1)
            {
                lab.warn(format!(
                    "{title}: {} of the {asked} requests a second were served, so its latency is that \
                     of a queue, and grows with --duration",
                    number(row.rate.median)
                ));
            }
        }
        if let capped @ 1.. = rows.iter().filter(|row| row.is_capped()).count() {
            lab.warn(format!(
                "in {capped} of {} rows, {} requests at a time are too few for the rate on this link; \
                 raise --concurrency",
                rows.len(),
                self.concurrency
            ));
        }
        if let busy @ 1.. = rows.iter().filter(|row| row.has_busy_generator()).count() {
            lab.warn(format!(
                "the load generator was saturated in {busy} of {} rows, whose rate and latency are \
                 thus its own and not the server's; raise --threads, or go by the server's CPU time",
                rows.len()
            ));
        }
        let is_served = |row: &&Row| rows.iter().any(|it| it.setup == row.setup && it.requests > 0);
        let unserved: Vec<_> =
            rows.iter().filter(|row| !is_served(row)).map(|row| row.setup.title()).collect();
        ensure!(
            unserved.is_empty() || interrupt::requested(),
            "no request succeeded with {}",
            unserved.join(", ")
        );
        Ok(())
    }
}

/// All clients share the link, as those behind one bottleneck do.
fn path(shape: Option<Shape>, seed: u64) -> Result<Path> {
    Path::new(shape, Queues::Shared, DEFAULT_CONGESTION, PREPARATION, seed)
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let setups =
        args.target.is_absent().then(|| args.setups.setups(table, Switch::Off)).transpose()?;
    let shape = if args.link.is_absent() { None } else { args.link.shape()? };
    let plan = Plan::of(args);
    sys::raise_file_limit();
    Lab::run(table, &args.output, |lab| {
        let runtime = server::runtime(plan.threads)?;
        let Some(setups) = &setups else {
            let subjects = args.target.subjects(args, lab, &runtime)?;
            return plan.measure(lab, &subjects, &runtime);
        };
        let (stacks, path) = (args.others.stacks(setups)?, path(shape, lab.seed())?);
        let (mut subjects, registry) =
            (subject::ours(&path, setups, &plan, table)?, Registry::new(table, DEFAULT_CONGESTION));
        for stack in &stacks {
            let start = |setup: &Setup| {
                Subject::of_other(
                    (&path, &registry),
                    (stack.0, setup),
                    args.target.page(),
                    &plan,
                    &runtime,
                )
            };
            subjects.extend(other::with_each(stack, |warning| lab.warn(warning), start)?);
        }
        let outcome = plan.measure(lab, &subjects, &runtime);
        let link = path.record(DEFAULT_CONGESTION);
        link.warnings().into_iter().for_each(|warning| lab.warn(warning));
        outcome.and(handshakes::store_links(lab, &[link]))
    })
}
