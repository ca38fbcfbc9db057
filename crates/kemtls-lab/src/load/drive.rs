//! When requests start, and what their times are taken from.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use hdrhistogram::Histogram;
use tokio::{runtime::Runtime, sync::Semaphore, task::JoinSet};

use super::http::HttpClient;
use crate::{interrupt, link::sys};

/// So that a server which refuses is not hammered.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(10);
const MAX_CAUSES: usize = 20;
const TIMED_OUT: &str = "no answer came in time (set by --timeout)";

#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub(super) rate: Option<u32>,
    pub(super) concurrency: u32,
    pub(super) timeout: Duration,
}

#[derive(Clone)]
pub(super) struct Tally {
    pub(super) requests: u64,
    pub(super) errors: BTreeMap<String, u64>,
    /// Free of coordinated omission. A request that timed out counts with the time that it had.
    pub(super) latency_ns: Histogram<u64>,
    pub(super) elapsed: Duration,
    /// As [`HttpClient::take_counts`].
    pub(super) counts: [u64; 3],
}

/// What the requests are: an [`HttpClient`], but for tests.
pub(super) trait Service: Send + Sync + 'static {
    fn call(&self) -> impl Future<Output = Result<()>> + Send;
    fn take_counts(&self) -> [u64; 3];
}

impl Service for HttpClient {
    fn call(&self) -> impl Future<Output = Result<()>> + Send {
        self.get()
    }

    fn take_counts(&self) -> [u64; 3] {
        self.take_counts()
    }
}

/// Starts requests for this long, and waits for the last of them.
pub(super) fn slice(
    runtime: &Runtime,
    service: Arc<impl Service>,
    pace: Pace,
    time: Duration,
) -> Result<Tally> {
    let (latency_ns, errors) = (Histogram::new(3)?, BTreeMap::new());
    let tally = Tally { requests: 0, errors, latency_ns, elapsed: Duration::ZERO, counts: [0; 3] };
    let room = Semaphore::new(pace.concurrency as usize);
    let shared =
        Arc::new(Shared { service, room, timeout: pace.timeout, tally: Mutex::new(tally) });
    let (mut tasks, start) = (JoinSet::new(), Instant::now());
    if let Some(rate) = pace.rate {
        // This thread keeps the time, since the runtime's timers count in milliseconds.
        sys::wake_on_time();
        let count = (f64::from(rate) * time.as_secs_f64()).round().max(1.0) as u64;
        for number in (0..=count).take_while(|_| !interrupt::requested()) {
            let due = start + Duration::from_secs_f64(number as f64 / f64::from(rate));
            thread::sleep(due.saturating_duration_since(Instant::now()));
            // The last turn only lets the last request's share of the time pass.
            if number < count {
                let shared = shared.clone();
                tasks.spawn_on(async move { _ = shared.request(due).await }, runtime.handle());
            }
            while tasks.try_join_next().transpose()?.is_some() {}
        }
    } else {
        for _ in 0..pace.concurrency {
            tasks.spawn_on(shared.clone().repeat_until(start + time), runtime.handle());
        }
    }
    while runtime.block_on(tasks.join_next()).transpose()?.is_some() {}

    let mut tally = shared.tally.lock().unwrap_or_else(PoisonError::into_inner).clone();
    (tally.elapsed, tally.counts) = (start.elapsed(), shared.service.take_counts());
    if pace.rate.is_none() {
        // A client that waits sends nothing, so a stall would count once. This adds the requests
        // that it would have started meanwhile, at its usual pace.
        tally.latency_ns = tally.latency_ns.clone_correct(tally.latency_ns.value_at_quantile(0.5));
    }
    Ok(tally)
}

struct Shared<S> {
    service: Arc<S>,
    room: Semaphore,
    timeout: Duration,
    tally: Mutex<Tally>,
}

impl<S: Service> Shared<S> {
    async fn repeat_until(self: Arc<Self>, end: Instant) {
        loop {
            if !self.request(Instant::now()).await {
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
            if Instant::now() >= end || interrupt::requested() {
                return;
            }
        }
    }

    /// Its time counts from when it was due, so with any wait for a connection.
    async fn request(&self, due: Instant) -> bool {
        let call = async {
            let _place = self.room.acquire().await?;
            self.service.call().await
        };
        let outcome = tokio::time::timeout_at((due + self.timeout).into(), call).await;
        let latency = due.elapsed().as_nanos() as u64;
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        if !matches!(outcome, Ok(Err(_))) {
            // It grows to hold any value.
            let _ = tally.latency_ns.record(latency);
        }
        let mut cause = match outcome {
            Ok(Ok(())) => {
                tally.requests += 1;
                return true;
            }
            Ok(Err(error)) => format!("{error:#}"),
            Err(_) => TIMED_OUT.into(),
        };
        if tally.errors.len() >= MAX_CAUSES && !tally.errors.contains_key(&cause) {
            cause = "other causes".into();
        }
        *tally.errors.entry(cause).or_default() += 1;
        false
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;

    /// Answers in 2 ms, but its tenth request takes 600.
    #[derive(Default)]
    struct Stalling(AtomicU32);

    impl Service for Stalling {
        async fn call(&self) -> Result<()> {
            let ms = if self.0.fetch_add(1, Relaxed) == 10 { 600 } else { 2 };
            tokio::time::sleep(Duration::from_millis(ms)).await;
            Ok(())
        }

        fn take_counts(&self) -> [u64; 3] {
            [0; 3]
        }
    }

    fn run(rate: Option<u32>, timeout_ms: u64) -> Tally {
        let pace = Pace { rate, concurrency: 1, timeout: Duration::from_millis(timeout_ms) };
        let runtime = crate::server::runtime(1).unwrap();
        slice(&runtime, Arc::new(Stalling::default()), pace, Duration::from_millis(1500)).unwrap()
    }

    #[test]
    fn a_stall_counts_for_every_request_that_it_holds_up() {
        for rate in [Some(200), None] {
            // Were the stall one slow request, even p99 would not show it.
            let tally = run(rate, 60_000);
            let p90 = Duration::from_nanos(tally.latency_ns.value_at_quantile(0.9));
            assert!(p90 > Duration::from_millis(200), "{p90:?} at {rate:?}");
            assert!(tally.errors.is_empty() && rate.is_none_or(|_| tally.requests == 300));
        }
    }

    #[test]
    fn a_request_that_times_out_is_an_error_and_keeps_its_time() {
        let tally = run(None, 300);
        assert!(tally.errors[TIMED_OUT] >= 1 && tally.latency_ns.max() >= 300_000_000);
    }
}
