//! The threads and the vector instructions that the work uses. Neither changes its result.

use std::{fmt, num::NonZero, sync::Mutex, thread};

use crate::secret;

/// Arithmetic that this CPU can run. All kernels give the same keys and proofs.
#[derive(Clone, Copy)]
pub struct Kernel(kemtls_simd::Kernel);

impl Kernel {
    /// The kernel that is used by default.
    pub fn fastest() -> Self {
        Self(kemtls_simd::Kernel::fastest())
    }

    /// Every kernel that this CPU can run, the fastest first and the portable one last.
    pub fn available() -> impl Iterator<Item = Self> {
        kemtls_simd::Kernel::available().map(Self)
    }

    /// Its name: `portable`, `avx2` or `avx512`.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How proving and verifying are carried out: by default, on every core and the fastest kernel.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    threads: usize,
    pub(crate) kernel: kemtls_simd::Kernel,
}

impl Default for Options {
    fn default() -> Self {
        Self { threads: 0, kernel: Kernel::fastest().0 }
    }
}

impl Options {
    /// The most threads to use, the caller's among them. 0 is one for each core.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Uses this kernel in place of the fastest, as a test or a benchmark of one kernel must.
    #[must_use]
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel: kernel.0, ..self }
    }

    /// Does `work` on every item, in parallel. Each thread makes its own `scratch`.
    pub(crate) fn for_each<I: ExactSizeIterator + Send, S>(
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
