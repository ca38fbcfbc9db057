//! How the work is done, which never changes its result.

use std::{num::NonZero, sync::Mutex, thread};

use kemtls_simd::Kernel;

use crate::secret;

/// By default, every core and the fastest kernel.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    threads: usize,
    pub(crate) kernel: Kernel,
}

impl Default for Options {
    fn default() -> Self {
        Self { threads: 0, kernel: Kernel::fastest() }
    }
}

impl Options {
    /// The most threads to use, the caller's among them. 0 is one for each core.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The vector instructions to use. For this project's own checks: it may change or go.
    #[doc(hidden)]
    #[must_use]
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Does `work` on every item. Each thread has its own `scratch`.
    pub(crate) fn spread<I: ExactSizeIterator + Send, S>(
        self,
        items: I,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) {
        let threads = match self.threads {
            0 => thread::available_parallelism().map_or(1, NonZero::get),
            threads => threads,
        };
        let threads = threads.min(items.len());
        let queue = Mutex::new(items);
        let worker = || {
            secret::wiping_stack(|| {
                let mut scratch = scratch();
                while let Some(item) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                    work(&mut scratch, item);
                }
            });
        };
        if threads <= 1 {
            return worker();
        }
        thread::scope(|scope| {
            for _ in 1..threads {
                // If the system refuses a thread, the others do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, worker);
            }
            worker();
        });
    }
}
