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

use kemtls::{Error, ServerName, algorithms::Info};
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    task::spawn_blocking,
    time::timeout,
};

use crate::{Problem, lock};

pub(crate) struct Lanes {
    threads: usize,
    lanes: Mutex<HashMap<Lane, Arc<Semaphore>>>,
}

/// A kind of slow work. All come from our own table and configuration, or are few.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    /// A key or a group of ours, by its name.
    Algorithm(&'static str),
    /// Clients' chains whose sizes have this many binary digits. The client chooses their
    /// algorithms, and those that are slow to check or to encapsulate to are large.
    Chains(u32),
    /// A tunnel's handshakes with this server.
    Server(ServerName),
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

    /// Each step runs in the lane that `next_lane` gives, or without one on the caller's thread,
    /// and may wait for `limit`. `next_lane` is told whether the step is the first. It is asked
    /// again when the turn has come, and may then fail the handshake to save the work.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        next_lane: impl Fn(bool) -> Result<Option<Lane>, Error>,
        limit: Duration,
        handshake: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let mut handshake: Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(handshake);
        let (wakeup, mut is_first) = (Arc::new(Wakeup::default()), true);
        loop {
            let lane = next_lane(is_first)?;
            let waker = Waker::from(wakeup.clone());
            let turn = match &lane {
                Some(lane) => Some(self.turn(lane, limit).await?),
                None => None,
            };
            if turn.is_some() && next_lane(is_first)? != lane {
                continue;
            }
            let step = move || {
                let polled = handshake.as_mut().poll(&mut Context::from_waker(&waker));
                drop(turn);
                (handshake, polled)
            };
            let stepped = match lane {
                Some(_) => spawn_blocking(step).await.map_err(io::Error::other)?,
                None => step(),
            };
            match stepped {
                (_, Poll::Ready(outcome)) => return outcome,
                (unfinished, Poll::Pending) => (handshake, is_first) = (unfinished, false),
            }
            wakeup.0.notified().await;
        }
    }

    async fn turn(&self, lane: &Lane, limit: Duration) -> io::Result<OwnedSemaphorePermit> {
        let new = || Arc::new(Semaphore::new(self.threads));
        let queue = lock(&self.lanes).entry(lane.clone()).or_insert_with(new).clone();
        timeout(limit, queue.acquire_owned()).await.ok().and_then(Result::ok).ok_or_else(|| {
            let problem = format!("the handshake timed out behind others: the limit is {limit:?}");
            io::Error::other(Problem::set_by("handshake-timeout", problem))
        })
    }
}

/// Lattices and curves take about a millisecond at most. Whatever we do not know counts as slow.
pub(crate) fn is_quick(algorithm: &Info) -> bool {
    const QUICK: [&str; 6] = ["MLKEM", "ML-KEM", "MLDSA", "ML-DSA", "ECDSA", "25519"];
    let name = algorithm.name;
    !name.contains("RSA")
        && (name.starts_with("P-") || QUICK.iter().any(|part| name.contains(part)))
}
