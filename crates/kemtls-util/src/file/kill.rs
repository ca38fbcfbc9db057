//! Fault injection for the tests of crash safety: it ends a job after any one of its changes to a
//! folder, with no error path run, as a kill would. Outside [`after`] it does nothing.

use std::{cell::Cell, panic};

thread_local!(static CHANGES_LEFT: Cell<Option<u32>> = const { Cell::new(None) });

pub(super) fn point() {
    let left = CHANGES_LEFT.get();
    CHANGES_LEFT.set(left.and_then(|left| left.checked_sub(1)));
    if left == Some(0) {
        panic::resume_unwind(Box::new(()));
    }
}

/// Lets `job` make this many changes, and says whether it was killed before its end.
pub fn after(changes: u32, job: impl FnOnce()) -> bool {
    CHANGES_LEFT.set(Some(changes));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(job));
    assert_eq!(outcome.is_err(), CHANGES_LEFT.take().is_none(), "the job failed by itself");
    outcome.is_err()
}
