//! A bound on how many large, optional tables a whole process holds, however many keys it meets.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A permit for one table. Dropping it lets another key have one.
pub(crate) struct Permit(&'static AtomicUsize);

impl Permit {
    /// Takes one of those that `free` counts, if any is left.
    pub(crate) fn take(free: &'static AtomicUsize) -> Option<Self> {
        free.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).ok().map(|_| Self(free))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}
