//! The CPU time of a call, and its cycles where the counter can be read.

use std::ops::Add;

use crate::{clock, stats::Summary};

#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub(super) microseconds: f64,
    /// In user space.
    pub(super) cycles: Option<f64>,
}

impl Cost {
    /// Of time and of cycles, each by itself.
    pub(super) fn median(costs: &[Self]) -> Option<Self> {
        let median = |figures: Vec<f64>| Summary::of(&figures).map(|summary| summary.median);
        let cycles = costs.iter().map(|cost| cost.cycles).collect::<Option<_>>().and_then(median);
        Some(Self {
            microseconds: median(costs.iter().map(|cost| cost.microseconds).collect())?,
            cycles,
        })
    }
}

impl Default for Cost {
    fn default() -> Self {
        Self { microseconds: 0.0, cycles: Some(0.0) }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let cycles = self.cycles.zip(other.cycles).map(|(a, b)| a + b);
        Self { microseconds: self.microseconds + other.microseconds, cycles }
    }
}

/// A count so far, or `None` if it cannot be trusted.
type Counter = Box<dyn FnMut() -> Option<u64>>;

/// It measures the thread that made it.
pub(super) struct Meter(Counter);

impl Meter {
    /// With the reason, if it can give only CPU time.
    pub(super) fn with_cycles() -> (Self, Option<String>) {
        match cycle_counter() {
            Ok(counter) => (Self(counter), None),
            Err(reason) => (Self(Box::new(|| None)), Some(reason)),
        }
    }

    pub(super) fn measure<T>(&mut self, call: impl FnOnce() -> T) -> (T, Cost) {
        let (cycles, start) = (self.0(), clock::thread_cpu());
        let result = call();
        let microseconds = clock::thread_cpu().saturating_sub(start).as_secs_f64() * 1e6;
        let cycles =
            cycles.zip(self.0()).map(|(before, after)| after.saturating_sub(before) as f64);
        (result, Cost { microseconds, cycles })
    }
}

#[cfg(target_os = "linux")]
fn cycle_counter() -> Result<Counter, String> {
    use std::io::ErrorKind;

    counter(perf_event::events::Hardware::CPU_CYCLES.into()).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => {
            "reading it is not allowed; `sysctl kernel.perf_event_paranoid=2` allows it".into()
        }
        ErrorKind::NotFound | ErrorKind::Unsupported => {
            "this machine shows none, as is usual for a virtual one".into()
        }
        _ => error.to_string(),
    })
}

/// Pinned, so that the kernel fails a read rather than share the counter and miss some cycles.
#[cfg(target_os = "linux")]
fn counter(event: perf_event::events::Event) -> std::io::Result<Counter> {
    let mut builder = perf_event::Builder::new().kind(event);
    builder.pinned(true);
    let mut counter = builder.build()?;
    counter.enable()?;
    std::hint::black_box((0..std::hint::black_box(100_000u64)).map(std::hint::black_box).max());
    if counter.read()? == 0 {
        return Err(std::io::Error::other("it does not run"));
    }
    Ok(Box::new(move || counter.read().ok()))
}

#[cfg(not(target_os = "linux"))]
fn cycle_counter() -> Result<Counter, String> {
    Err("the lab reads it only on Linux".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_is_the_counters_advance_and_is_lost_with_one_reading() {
        let mut readings = [Some(100), Some(350), Some(400), None].into_iter();
        let mut meter = Meter(Box::new(move || readings.next().flatten()));
        let (_, first) =
            meter.measure(|| std::thread::sleep(std::time::Duration::from_millis(200)));
        let (_, second) = meter.measure(|| ());
        assert_eq!((first.cycles, (first + second).cycles), (Some(250.0), None));
        assert!(first.microseconds < 100_000.0, "sleep is no CPU time");
    }
}
