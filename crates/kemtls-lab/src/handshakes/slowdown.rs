//! Makes a client as slow as a small device, by sleeping in proportion to its computing.

use std::{
    cell::Cell,
    thread,
    time::{Duration, Instant},
};

use crate::clock;

/// It belongs to the thread that made it.
pub(super) struct Slowdown {
    times: Option<u32>,
    /// The thread's CPU time up to which it has slept.
    settled: Cell<Duration>,
}

impl Slowdown {
    pub(super) fn new(times: Option<u32>) -> Self {
        let slowdown = Self { times, settled: Cell::default() };
        slowdown.resume();
        slowdown
    }

    /// The time at which the device would have done the computing so far. It sleeps until then.
    pub(super) fn now(&self) -> Instant {
        if let Some(times) = self.times {
            let computed = clock::thread_cpu().saturating_sub(self.settled.get());
            thread::sleep(computed * times.saturating_sub(1));
            self.resume();
        }
        Instant::now()
    }

    /// Leaves the CPU time since the last call as it was. The kernel's work is not the device's.
    pub(super) fn resume(&self) {
        if self.times.is_some() {
            self.settled.set(clock::thread_cpu());
        }
    }
}
