//! Lets an experiment stop between two measurements, and keep those that it has.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use anyhow::{Context, Result};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    low_level,
};

/// Signals this close are one request: `timeout` sends one to the process and one to its group.
const SAME_REQUEST_MS: u64 = 1000;
const NEVER: u64 = u64::MAX;
const NOTICE: &str = "\nstopping after the measurements under way; interrupt again to quit now\n";

/// When the first signal came.
static FIRST_MS: AtomicU64 = AtomicU64::new(NEVER);

/// From now on the first SIGINT or SIGTERM is only noted and announced. A later one ends the process.
#[allow(unsafe_code, reason = "a signal handler")]
pub(crate) fn watch() -> Result<()> {
    let start = Instant::now();
    for signal in [SIGINT, SIGTERM] {
        let handler = move || {
            let now = start.elapsed().as_millis() as u64;
            let first = FIRST_MS.fetch_min(now, Relaxed);
            if first == NEVER {
                // SAFETY: these are the bytes of a static string.
                unsafe { libc::write(libc::STDERR_FILENO, NOTICE.as_ptr().cast(), NOTICE.len()) };
            } else if now.saturating_sub(first) > SAME_REQUEST_MS {
                let _ = low_level::emulate_default_handler(signal);
            }
        };
        // SAFETY: the clock, an atomic, `write` and the default action are async-signal-safe.
        unsafe { low_level::register(signal, handler) }.context("cannot watch for interrupts")?;
    }
    Ok(())
}

pub(crate) fn requested() -> bool {
    FIRST_MS.load(Relaxed) != NEVER
}
