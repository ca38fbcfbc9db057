//! The limit on connections. When it is reached, the oldest unfinished handshake gives way, so
//! that silent peers cannot hold every place.

use std::{
    collections::BTreeMap,
    future::pending,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::sync::{Notify, oneshot};

use crate::lock;

pub(crate) struct Gate {
    limit: usize,
    state: Mutex<State>,
    emptied: Notify,
}

#[derive(Default)]
struct State {
    open: usize,
    next_number: u64,
    /// Dropping a sender displaces its connection.
    unproven: BTreeMap<u64, (Instant, oneshot::Sender<()>)>,
}

/// One connection's place.
pub(crate) struct Pass {
    gate: Arc<Gate>,
    unproven: Option<(u64, oneshot::Receiver<()>)>,
}

impl Gate {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, state: Mutex::default(), emptied: Notify::new() })
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn open(&self) -> usize {
        lock(&self.state).open
    }

    /// A place, which can be taken away until it is settled if `is_unproven`.
    pub(crate) fn admit(self: &Arc<Self>, is_unproven: bool) -> Option<Pass> {
        let mut state = lock(&self.state);
        if state.open >= self.limit {
            state.unproven.pop_first()?;
        }
        state.open += 1;
        state.next_number += 1;
        let unproven = is_unproven.then(|| {
            let (number, (sender, receiver)) = (state.next_number, oneshot::channel());
            state.unproven.insert(number, (Instant::now(), sender));
            (number, receiver)
        });
        Some(Pass { gate: self.clone(), unproven })
    }

    /// Displaces every handshake of at least this age.
    pub(crate) fn displace_older_than(&self, age: Duration) {
        let mut state = lock(&self.state);
        while let Some(oldest) = state.unproven.first_entry()
            && oldest.get().0.elapsed() >= age
        {
            oldest.remove();
        }
    }

    pub(crate) async fn until_empty(&self) {
        while self.open() > 0 {
            self.emptied.notified().await;
        }
    }
}

impl Pass {
    /// Runs `work`, and then keeps the place for good. `None` if it was taken away first.
    pub(crate) async fn settle<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let displaced = async {
            match &mut self.unproven {
                Some((_, receiver)) => drop(receiver.await),
                None => pending().await,
            }
        };
        let result = tokio::select! {
            biased;
            () = displaced => return None,
            result = work => result,
        };
        if let Some((number, _)) = self.unproven.take() {
            lock(&self.gate.state).unproven.remove(&number)?;
        }
        Some(result)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut state = lock(&self.gate.state);
        if let Some((number, _)) = &self.unproven {
            state.unproven.remove(number);
        }
        state.open -= 1;
        if state.open == 0 {
            self.gate.emptied.notify_one();
        }
    }
}
