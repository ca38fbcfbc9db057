//! Runs slow handshakes away from the threads that forward data.
//!
//! Each kind of slow work queues in a lane of its own and takes only a few threads, so the system
//! shares the processors between the kinds, and a flood of one delays no other. A thread is held
//! only while a handshake computes, and never while it waits for its peer.

use std::{
    collections::HashMap,
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use kemtls::{Error, algorithms::Info};
use tokio::{
    sync::{Notify, Semaphore},
    task::spawn_blocking,
    time::timeout,
};

use crate::lock;

pub(crate) struct Lanes {
    threads: usize,
    /// By names from our own table and configuration, so no peer can add one.
    lanes: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// Where the steps of one handshake run. `None` is the caller's own thread.
pub(crate) struct Itinerary<'a> {
    pub(crate) first: Option<&'a str>,
    pub(crate) rest: Option<&'a str>,
    /// How long a step may wait for its turn.
    pub(crate) limit: Duration,
}

#[derive(Default)]
struct Wakeup(Notify);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

impl Lanes {
    /// Each lane gets this many threads.
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads, lanes: Mutex::default() }
    }

    /// `before_step` is asked when a step's turn has come, and may fail the handshake to save the
    /// work. It is told whether the step is the first.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        Itinerary { first, rest, limit }: Itinerary<'_>,
        before_step: impl Fn(bool) -> Result<(), Error>,
        handshake: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let mut handshake: Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(handshake);
        let (wakeup, mut is_first) = (Arc::new(Wakeup::default()), true);
        while let Some(name) = if is_first { first } else { rest } {
            let turn = timeout(limit, self.lane(name).acquire_owned()).await.map_err(|_| {
                io::Error::other(format!(
                    "the handshake timed out behind others: the limit is {limit:?} \
                     (set by handshake-timeout)"
                ))
            })?;
            before_step(std::mem::take(&mut is_first))?;
            let waker = Waker::from(wakeup.clone());
            let step = spawn_blocking(move || {
                let polled = handshake.as_mut().poll(&mut Context::from_waker(&waker));
                drop(turn);
                (handshake, polled)
            });
            match step.await.map_err(io::Error::other)? {
                (_, Poll::Ready(outcome)) => return outcome,
                (unfinished, Poll::Pending) => handshake = unfinished,
            }
            wakeup.0.notified().await;
        }
        handshake.await
    }

    fn lane(&self, name: &str) -> Arc<Semaphore> {
        let mut lanes = lock(&self.lanes);
        lanes.entry(name.into()).or_insert_with(|| Semaphore::new(self.threads).into()).clone()
    }
}

/// Lattices and curves take about a millisecond at most. Whatever we do not know counts as slow.
pub(crate) fn is_quick(algorithm: &Info) -> bool {
    const QUICK: [&str; 6] = ["MLKEM", "ML-KEM", "MLDSA", "ML-DSA", "ECDSA", "25519"];
    let name = algorithm.name;
    !name.contains("RSA")
        && (name.starts_with("P-") || QUICK.iter().any(|part| name.contains(part)))
}
