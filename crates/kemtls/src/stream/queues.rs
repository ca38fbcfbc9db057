//! The queues in which slow steps wait for a thread of tokio's blocking pool.
//!
//! Each kind of step has a queue of its own, and takes only a few threads. The system then shares
//! the processors between the kinds, so a flood of one delays no other. A thread is held only while
//! a step computes, and never while a handshake waits for its peer.
//!
//! The queues belong to the runtime and not to a configuration, so they outlast a reload.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, LazyLock, Mutex, Weak},
};

use kemtls_util::sync::lock;
use tokio::{
    runtime::{Handle, Id},
    sync::{OwnedSemaphorePermit, Semaphore},
};

use crate::connection::SlowStep;

/// An external key mostly waits, so it gets more threads than there are processors. The limit
/// keeps one that hangs from taking the whole pool.
const THREADS_PER_EXTERNAL_KEY: usize = 64;
/// Half of tokio's default pool, so that many keys in one stalled service leave threads for the rest.
const THREADS_FOR_EXTERNAL_KEYS: usize = 256;

/// A queue lives for as long as some handshake waits in it or has its turn.
type Queues = HashMap<(Id, Queue), Weak<Semaphore>>;

static QUEUES: LazyLock<Mutex<Queues>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Queue {
    Step(SlowStep),
    /// The calls to the external key with this fingerprint.
    ExternalKey([u8; 32]),
    /// The calls to all external keys, each of which has had its turn in its own key's queue.
    AllExternalKeys,
}

impl Queue {
    /// Waits until a thread may be taken. Dropping the permit lets the next in.
    pub(super) async fn turn(self) -> io::Result<OwnedSemaphorePermit> {
        self.semaphore().acquire_owned().await.map_err(io::Error::other)
    }

    fn semaphore(self) -> Arc<Semaphore> {
        let runtime = Handle::current();
        let mut queues = lock(&QUEUES);
        if let Some(semaphore) = queues.get(&(runtime.id(), self)).and_then(Weak::upgrade) {
            return semaphore;
        }
        let semaphore = Arc::new(Semaphore::new(match self {
            Self::Step(_) => runtime.metrics().num_workers(),
            Self::ExternalKey(_) => THREADS_PER_EXTERNAL_KEY,
            Self::AllExternalKeys => THREADS_FOR_EXTERNAL_KEYS,
        }));
        // Ended queues are cleared out only when the map is full, which costs little on average.
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
        }
        queues.insert((runtime.id(), self), Arc::downgrade(&semaphore));
        semaphore
    }
}
