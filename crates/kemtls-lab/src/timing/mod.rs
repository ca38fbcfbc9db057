//! The time and peak memory of operations: warmed up, and interleaved in a seeded order.

mod heap;
mod memory;
mod timed;

use anyhow::Result;
use serde::Serialize;

use self::timed::Timed;
pub(crate) use self::{
    heap::held_besides,
    memory::{Memory, on_a_deep_stack},
    timed::{Effort, Operation, operation},
};
use crate::{
    failure::without_panic, interrupt, progress::Progress, run::Lab, samples::Series,
    stats::Summary,
};

/// Where one operation's figures go in a row.
pub(crate) type Slot<'a> = (&'a mut Option<Summary>, &'a mut Option<Memory>);

/// Something whose operations make one row of the results.
pub(crate) trait Measurable: Sync {
    type Row: Clone + Serialize + Send;

    fn name(&self) -> String;

    /// The row without those figures, and the operations. They are first run in this order.
    fn prepare(&self) -> Result<(Self::Row, Vec<Operation>)>;

    /// One for each operation.
    fn slots(row: &mut Self::Row) -> Vec<Slot<'_>>;

    /// For the single samples: the row's name and kind, and a name for each operation.
    fn labels(row: &Self::Row) -> ([String; 2], &'static [&'static str]);
}

struct Candidate<S: Measurable> {
    name: String,
    row: S::Row,
    operations: Vec<Timed>,
}

/// Measures the subjects, and stores their rows under `key` as it goes. One that fails or panics
/// gets a warning in place of a row.
pub(crate) fn measure<S: Measurable>(
    lab: &mut Lab,
    key: &str,
    subjects: &[S],
    effort: Effort,
) -> Result<Vec<S::Row>> {
    let rows = |all: &[Candidate<S>]| all.iter().map(Candidate::row).collect::<Vec<_>>();
    on_a_deep_stack(|| {
        let mut candidates = Vec::new();
        let progress = Progress::new("sizes and memory", subjects.len());
        for subject in subjects.iter().take_while(|_| !interrupt::requested()) {
            let name = subject.name();
            progress.step(&name);
            candidates.extend(or_warn(lab, &name, || Candidate::prepare(subject, effort)));
            lab.checkpoint(key, || rows(&candidates))?;
        }
        drop(progress);

        let mut rng = lab.rng();
        let progress = Progress::new("timing", effort.rounds());
        for round in (0..effort.rounds()).take_while(|_| !interrupt::requested()) {
            progress.step("rounds");
            let mut order: Vec<_> = candidates.iter_mut().collect();
            rng.shuffle(&mut order);
            for Candidate { name, operations, .. } in order {
                let sample = || operations.iter_mut().try_for_each(|op| op.sample(round, effort));
                if !interrupt::requested() && or_warn(lab, name, sample).is_none() {
                    operations.clear();
                }
            }
            candidates.retain(|candidate| !candidate.operations.is_empty());
            lab.checkpoint(key, || rows(&candidates))?;
        }
        drop(progress);

        let times = candidates.iter().flat_map(|candidate| {
            candidate.operations.iter().filter_map(|op| Some((&candidate.name, op.microseconds()?)))
        });
        lab.check_noise(times.collect::<Vec<_>>().iter().map(|(name, time)| (name, time)));
        lab.add_samples(candidates.iter().flat_map(|candidate| candidate.series(key)))?;
        lab.put(key, &rows(&candidates))?;
        Ok(rows(&candidates))
    })
}

impl<S: Measurable> Candidate<S> {
    fn prepare(subject: &S, effort: Effort) -> Result<Self> {
        let (row, operations) = subject.prepare()?;
        let operations = operations.into_iter().map(|operation| Timed::prepare(operation, effort));
        Ok(Self { name: subject.name(), row, operations: operations.collect::<Result<_>>()? })
    }

    fn series(&self, key: &str) -> impl Iterator<Item = Series> {
        let ([name, kind], operations) = S::labels(&self.row);
        let (of, each) = (Series::new(key, &name, &kind), operations.iter().zip(&self.operations));
        each.map(move |(operation, timed)| {
            of.with((operation, "us"), timed.microseconds.iter().copied())
        })
    }

    fn row(&self) -> S::Row {
        let mut row = self.row.clone();
        for ((time, memory), timed) in S::slots(&mut row).into_iter().zip(&self.operations) {
            (*time, *memory) = (timed.microseconds(), timed.memory);
        }
        row
    }
}

/// A library's failure or panic costs its own row, not the run.
fn or_warn<T>(lab: &mut Lab, name: &str, work: impl FnOnce() -> Result<T>) -> Option<T> {
    without_panic(work).map_err(|error| lab.warn(format!("{name} is left out: {error:#}"))).ok()
}
