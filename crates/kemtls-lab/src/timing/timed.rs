//! How often one operation is timed, and in which rounds.

use std::{hint::black_box, time::Duration};

use anyhow::Result;

use super::Memory;
use crate::{clock, stats::Summary};

/// Calls are timed in batches about this long, so that reading the clock does not count.
const BATCH: Duration = Duration::from_micros(500);
const LARGEST_BATCH: f64 = 32.0;
/// A call this long gains nothing from a warm-up, so its first run is a sample too.
const SLOW: Duration = Duration::from_millis(100);

/// One call of an operation, with its inputs and buffers ready.
type Call = Box<dyn FnMut() -> Result<()>>;

pub(crate) enum Operation {
    /// Prepares a call. That is not measured.
    Here(Box<dyn Fn() -> Result<Call>>),
    /// Has another process make so many calls, and gives their CPU time.
    Elsewhere(Box<dyn Fn(usize) -> Result<Duration>>),
}

impl Operation {
    /// The time of one call, and its memory if that can be seen.
    fn watch(&self) -> Result<(Option<Memory>, Duration)> {
        match self {
            Self::Here(prepare) => {
                let mut calls = [prepare()?];
                let (memory, time) = Memory::of(|| time(&mut calls));
                Ok((Some(memory), time?))
            }
            Self::Elsewhere(run) => Ok((None, run(1)?)),
        }
    }

    /// A batch of several follows one more call, since other candidates have had the caches.
    fn time(&self, batch: usize) -> Result<Duration> {
        let warm_up = || if batch > 1 { self.time(1).map(drop) } else { Ok(()) };
        match self {
            Self::Here(prepare) => {
                let mut calls = (0..batch).map(|_| prepare()).collect::<Result<Vec<_>>>()?;
                warm_up().and_then(|()| time(&mut calls))
            }
            Self::Elsewhere(run) => warm_up().and_then(|()| run(batch)),
        }
    }
}

/// An operation whose result is dropped.
pub(crate) fn operation<T, E, C>(prepare: impl Fn() -> Result<C> + 'static) -> Operation
where
    C: FnMut() -> Result<T, E> + 'static,
    E: Into<anyhow::Error>,
{
    Operation::Here(Box::new(move || {
        let mut call = prepare()?;
        Ok(Box::new(move || black_box(call()).map(drop).map_err(Into::into)))
    }))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effort {
    Quick,
    Full,
}

impl Effort {
    pub(crate) fn new(quick: bool) -> Self {
        if quick { Self::Quick } else { Self::Full }
    }

    pub(super) fn rounds(self) -> usize {
        match self {
            Self::Quick => 11,
            Self::Full => 101,
        }
    }

    /// A slow operation takes part in fewer rounds.
    fn samples(self, call: Duration) -> usize {
        let (seconds, fewest) = match self {
            Self::Quick => (0.15, 1),
            Self::Full => (1.0, if call.as_secs() < 2 { 7 } else { 3 }),
        };
        ((seconds / call.as_secs_f64()) as usize).clamp(fewest, self.rounds())
    }
}

/// An operation that is warm, and whose memory is known.
pub(super) struct Timed {
    pub(super) memory: Option<Memory>,
    operation: Operation,
    batch: usize,
    wanted: usize,
    pub(super) microseconds: Vec<f64>,
}

impl Timed {
    /// It must run within [`super::on_a_deep_stack`].
    pub(super) fn prepare(operation: Operation, effort: Effort) -> Result<Self> {
        let (mut memory, mut time) = operation.watch()?;
        let mut microseconds = Vec::new();
        if time >= SLOW {
            microseconds.push(time.as_secs_f64() * 1e6);
        } else {
            // A first call also pays for what libraries set up once.
            (memory, time) = operation.watch()?;
        }
        let batch = BATCH.div_duration_f64(time).clamp(1.0, LARGEST_BATCH) as usize;
        Ok(Self { memory, operation, batch, wanted: effort.samples(time), microseconds })
    }

    /// Takes a sample if one is due. They are spread evenly over the rounds.
    pub(super) fn sample(&mut self, round: usize, effort: Effort) -> Result<()> {
        if self.microseconds.len() * effort.rounds() > round * self.wanted {
            return Ok(());
        }
        let time = self.operation.time(self.batch)?;
        self.microseconds.push(time.as_secs_f64() * 1e6 / self.batch as f64);
        Ok(())
    }

    pub(super) fn microseconds(&self) -> Option<Summary> {
        Summary::of(&self.microseconds)
    }
}

/// The whole process's CPU time, since an operation may work on a thread of its own.
fn time(calls: &mut [Call]) -> Result<Duration> {
    let start = clock::process_cpu();
    calls.iter_mut().try_for_each(|call| call())?;
    Ok(clock::process_cpu().saturating_sub(start))
}
