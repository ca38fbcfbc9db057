//! How often each operation is timed, and in which rounds.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use anyhow::{Result, anyhow};

use super::{
    Memory, Row, Subject,
    subject::{Call, Operation},
};
use crate::{clock, stats::Summary};

/// Calls are timed in batches about this long, so that reading the clock does not count.
const BATCH: Duration = Duration::from_micros(500);
const LARGEST_BATCH: f64 = 32.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effort {
    Quick,
    Full,
}

impl Effort {
    pub(crate) fn rounds(self) -> usize {
        match self {
            Self::Quick => 11,
            Self::Full => 101,
        }
    }

    /// A slow operation takes part in fewer rounds.
    fn samples(self, call: Duration) -> usize {
        let (seconds, fewest) = match self {
            Self::Quick => (0.15, 1),
            Self::Full => (1.0, 7),
        };
        ((seconds / call.as_secs_f64()) as usize).clamp(fewest, self.rounds())
    }
}

/// An operation that is warm, and whose memory is known.
pub(crate) struct Timed {
    pub(crate) memory: Memory,
    operation: Operation,
    batch: usize,
    wanted: usize,
    microseconds: Vec<f64>,
}

impl Timed {
    /// It must run within [`super::on_a_deep_stack`].
    pub(crate) fn prepare(operation: Operation, effort: Effort) -> Result<Self> {
        let mut call = operation()?;
        let (memory, time) = Memory::of(|| time(std::slice::from_mut(&mut call)));
        let mut time = time?;
        if time < BATCH {
            time = self::time(&mut [operation()?])?;
        }
        let batch = BATCH.div_duration_f64(time).clamp(1.0, LARGEST_BATCH) as usize;
        Ok(Self {
            memory,
            operation,
            batch,
            wanted: effort.samples(time),
            microseconds: Vec::new(),
        })
    }

    /// Takes a sample if one is due. They are spread evenly over the rounds.
    pub(crate) fn sample(&mut self, round: usize, effort: Effort) -> Result<()> {
        if self.microseconds.len() * effort.rounds() > round * self.wanted {
            return Ok(());
        }
        let mut calls =
            (0..self.batch).map(|_| (self.operation)()).collect::<Result<Vec<_>, _>>()?;
        if self.batch > 1 {
            // The candidates before this one have pushed it out of the caches.
            (self.operation)()?()?;
        }
        self.microseconds.push(time(&mut calls)?.as_secs_f64() * 1e6 / self.batch as f64);
        Ok(())
    }

    pub(crate) fn microseconds(&self) -> Option<Summary> {
        Summary::of(&self.microseconds)
    }
}

/// The whole process's CPU time, since an operation may work on a thread of its own.
fn time(calls: &mut [Call]) -> Result<Duration> {
    let start = clock::process_cpu();
    calls.iter_mut().try_for_each(|call| call())?;
    Ok(clock::process_cpu().saturating_sub(start))
}

pub(super) struct Candidate {
    pub(super) subject: Subject,
    sizes: Row,
    operations: Vec<Timed>,
}

impl Candidate {
    pub(super) fn prepare(subject: Subject, effort: Effort) -> Result<Self> {
        contained(|| {
            let checked = subject.check()?;
            let sizes = Row {
                private_key_stored_bytes: checked.stored_bytes,
                private_key_expanded_bytes: checked.expanded_bytes,
                ..Row::of(&subject)
            };
            let operations = checked.operations.into_iter().map(|op| Timed::prepare(op, effort));
            Ok(Self { subject, sizes, operations: operations.collect::<Result<_>>()? })
        })
    }

    pub(super) fn sample(&mut self, round: usize, effort: Effort) -> Result<()> {
        contained(|| self.operations.iter_mut().try_for_each(|timed| timed.sample(round, effort)))
    }

    pub(super) fn row(&self) -> Row {
        let mut row = self.sizes.clone();
        for ((time, memory), timed) in row.slots().into_iter().zip(&self.operations) {
            (*time, *memory) = (timed.microseconds(), Some(timed.memory));
        }
        row
    }
}

/// A library's panic costs its own row, not the run.
fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}
