//! One run of an experiment: its options, and how its figures are stored as it goes.
//!
//! A run draws nothing. It ends as a [`Finished`], which the command hands to `report`.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::Result;
use kemtls_traits::Algorithms;
use serde::Serialize;

use crate::{
    folder::Folder,
    interrupt,
    noise::{self, Reading},
    results::Results,
    samples::{self, Series},
    stats::Summary,
    terminal,
};

const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(2);

/// What every experiment takes.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
#[group(id = "output")]
pub(crate) struct Options {
    /// The folder for results.json, CSV, charts and report.html [default: a new one, named after
    /// the time]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the results that are in that folder
    #[arg(long)]
    force: bool,
    /// A name for this run in reports
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Seeds the order of measurements and the emulated link, never a key [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Options {
    pub(crate) fn new(out: Option<PathBuf>, force: bool) -> Self {
        Self { out, force, label: None, seed: None }
    }
}

/// A run in progress.
pub(crate) struct Lab {
    pub(crate) algorithms: &'static Algorithms,
    results: Results,
    folder: Folder,
    rng: fastrand::Rng,
    started: Instant,
    saved: Option<Instant>,
}

/// A run that has ended, well or not, with whatever it had measured by then.
#[must_use = "its figures have yet to be shown, and its failure to be reported"]
pub(crate) struct Finished {
    pub(crate) results: Results,
    pub(crate) folder: Folder,
    /// The failure of the experiment, or else that of storing its results.
    pub(crate) outcome: Result<()>,
    pub(crate) interrupted: bool,
}

impl Lab {
    /// Runs `experiment`, and stores what it has measured, even if it fails. An error here means
    /// that the experiment could not start.
    pub(crate) fn run(
        algorithms: &'static Algorithms,
        options: &Options,
        experiment: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Finished> {
        let folder = Folder::open(options.out.as_deref(), options.force)?;
        folder.check_room_for_results()?;
        interrupt::watch()?;
        // Small enough for every JSON reader to hold it exactly.
        let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let results = Results::start(options.label.clone(), seed);
        let rng = fastrand::Rng::with_seed(seed);
        let mut lab =
            Self { algorithms, results, folder, rng, started: Instant::now(), saved: None };

        let before = Reading::now();
        let mut outcome = experiment(&mut lab);
        let interrupted = interrupt::requested();
        if lab.results.has_figures() {
            lab.results.complete = outcome.is_ok() && !interrupted;
            lab.results.noise = before.zip(Reading::now()).and_then(|(then, now)| now.since(&then));
            outcome = outcome.and(lab.finish());
        }
        Ok(Finished { results: lab.results, folder: lab.folder, outcome, interrupted })
    }

    pub(crate) fn seed(&self) -> u64 {
        self.results.seed
    }

    /// A new generator, which follows from the seed.
    pub(crate) fn rng(&mut self) -> fastrand::Rng {
        self.rng.fork()
    }

    /// Stores figures under a top-level key of `results.json`, in place of any that were there.
    pub(crate) fn put(&mut self, key: &str, figures: &(impl Serialize + ?Sized)) -> Result<()> {
        self.results.set(key, figures)?;
        if self.results.has_figures() { self.save() } else { Ok(()) }
    }

    /// Adds to the run's single measurements, which are stored with the next figures.
    pub(crate) fn add_samples(&mut self, more: impl IntoIterator<Item = Series>) -> Result<()> {
        let mut all: Vec<Series> = self.results.get(samples::KEY)?.unwrap_or_default();
        all.extend(more.into_iter().filter(|series| !series.values.is_empty()));
        self.results.set(samples::KEY, &all)
    }

    /// As [`Lab::put`], unless that was done a moment ago. It waits for the disk, so it belongs
    /// between two timings.
    pub(crate) fn checkpoint<T: Serialize>(
        &mut self,
        key: &str,
        figures: impl FnOnce() -> T,
    ) -> Result<()> {
        match self.saved {
            Some(saved) if saved.elapsed() < BETWEEN_CHECKPOINTS => Ok(()),
            _ => self.put(key, &figures()),
        }
    }

    pub(crate) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.results.warnings.contains(&warning) {
            terminal::note(format_args!("warning: {warning}"));
            self.results.warnings.push(warning);
        }
    }

    /// Warns if too many of these named figures are too uncertain.
    pub(crate) fn check_noise<'a>(
        &mut self,
        figures: impl IntoIterator<Item = (impl AsRef<str>, &'a Summary)>,
    ) {
        if let Some(warning) = noise::of_intervals(figures) {
            self.warn(warning);
        }
    }

    fn save(&mut self) -> Result<()> {
        self.results.seconds = self.started.elapsed().as_secs_f64();
        self.folder.write_results(&(serde_json::to_string_pretty(&self.results)? + "\n"))?;
        self.saved = Some(Instant::now());
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(warning) = self.results.noise.and_then(|noise| noise.warning()) {
            self.warn(warning);
        }
        if !self.results.machine.optimised {
            self.warn("this build is not optimised; for true timings, build with --release");
        }
        self.save()
    }
}
