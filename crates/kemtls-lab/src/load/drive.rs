//! When requests start, and what their times are taken from.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use hdrhistogram::Histogram;
use kemtls_util::sync::lock;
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
    /// The time over which the answers came.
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
        sys::reduce_timer_slack();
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
    let starting = start.elapsed();
    while runtime.block_on(tasks.join_next()).transpose()?.is_some() {}

    let mut tally = lock(&shared.tally).clone();
    (tally.elapsed, tally.counts) = (start.elapsed(), shared.service.take_counts());
    if pace.rate.is_some() {
        // A server that keeps up answers as fast as it is asked, however far away it is.
        let shortest = Duration::from_nanos(tally.latency_ns.min());
        // A queue that grows evenly ends twice as long as at its median. A few answers that are
        // later still have met a loss or a stall, and say nothing of the rate.
        let queued =
            Duration::from_nanos(tally.latency_ns.value_at_quantile(0.5)).saturating_sub(shortest);
        tally.elapsed =
            tally.elapsed.saturating_sub(shortest).clamp(starting, starting + 2 * queued);
    } else {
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
        let deadline = due + self.timeout;
        let call = async {
            let _place = self.room.acquire().await.ok()?;
            // To start what is overdue would only put the clients further behind.
            let call = (Instant::now() < deadline).then(|| Box::pin(self.service.call()))?;
            Some(call.await)
        };
        let outcome = tokio::time::timeout_at(deadline.into(), call).await.ok().flatten();
        let latency = due.elapsed().as_nanos() as u64;
        let mut tally = lock(&self.tally);
        if !matches!(outcome, Some(Err(_))) {
            // It grows to hold any value.
            let _ = tally.latency_ns.record(latency);
        }
        let mut cause = match outcome {
            Some(Ok(())) => {
                tally.requests += 1;
                return true;
            }
            Some(Err(error)) => format!("{error:#}"),
            None => TIMED_OUT.into(),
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

    /// A busy machine may take most of a slice's time.
    fn tries() -> std::ops::Range<u32> {
        0..30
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
            let shows = tries().any(|_| {
                let tally = run(rate, 60_000);
                assert!(tally.errors.is_empty() && rate.is_none_or(|_| tally.requests == 300));
                tally.latency_ns.value_at_quantile(0.9) > 200_000_000 && tally.requests > 50
            });
            assert!(shows, "at {rate:?}");
        }
    }

    /// Its function says how long an answer takes.
    struct Answering<F>(F);

    impl<F: Fn() -> Duration + Send + Sync + 'static> Service for Answering<F> {
        async fn call(&self) -> Result<()> {
            tokio::time::sleep(self.0()).await;
            Ok(())
        }

        fn take_counts(&self) -> [u64; 3] {
            [0; 3]
        }
    }

    #[test]
    fn a_distant_server_that_keeps_up_has_the_rate_asked_for() {
        let pace = Pace { rate: Some(100), concurrency: 512, timeout: Duration::from_secs(60) };
        let (runtime, time) = (crate::server::runtime(1).unwrap(), Duration::from_millis(200));
        let distant = Arc::new(Answering(|| Duration::from_secs(3)));
        assert!(tries().any(|_| {
            let tally = slice(&runtime, distant.clone(), pace, time).unwrap();
            assert!(tally.requests == 20 && tally.elapsed >= time);
            tally.elapsed < Duration::from_secs(3)
        }));
    }

    #[test]
    fn one_late_answer_does_not_lower_the_rate() {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let lossy = Arc::new(Answering(|| {
            Duration::from_secs(if CALLS.fetch_add(1, Relaxed).is_multiple_of(20) { 3 } else { 0 })
        }));
        let pace = Pace { rate: Some(100), concurrency: 512, timeout: Duration::from_secs(60) };
        let (runtime, time) = (crate::server::runtime(1).unwrap(), Duration::from_millis(200));
        let elapsed = |_| slice(&runtime, lossy.clone(), pace, time).unwrap().elapsed;
        assert!(tries().map(elapsed).any(|elapsed| elapsed < Duration::from_secs(2)));
    }

    #[test]
    fn an_overdue_request_is_not_started() {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        // It holds up the clients' only thread until all the others are overdue.
        let blocking = Arc::new(Answering(|| {
            CALLS.fetch_add(1, Relaxed);
            thread::sleep(Duration::from_millis(500));
            Duration::from_secs(60)
        }));
        let pace = Pace { rate: Some(100), concurrency: 512, timeout: Duration::from_millis(200) };
        let runtime = crate::server::runtime(1).unwrap();
        let tally = slice(&runtime, blocking, pace, Duration::from_millis(100)).unwrap();
        assert!(CALLS.load(Relaxed) <= 1);
        assert_eq!((tally.errors[TIMED_OUT], tally.latency_ns.len()), (10, 10));
    }

    #[test]
    fn a_request_that_times_out_is_an_error_and_keeps_its_time() {
        let mut tallies = tries().map(|_| run(None, 300));
        let tally = tallies.find(|tally| tally.errors.contains_key(TIMED_OUT)).unwrap();
        assert!(tally.latency_ns.max() >= 300_000_000);
    }
}
