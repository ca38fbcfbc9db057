//! Peak stack and heap of one call.

use std::{hint::black_box, thread};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::heap;

/// The stack that is watched, in words, and the pattern that it is filled with.
const WATCHED: usize = (8 << 20) / 8;
const PAINT: u64 = 0xa5c3_96e1_5a3c_691e;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Memory {
    pub(crate) stack_bytes: usize,
    /// Null where the C library's allocator cannot be watched.
    pub(crate) heap_bytes: Option<usize>,
    /// The call worked on a thread of its own, whose stack is not in `stack_bytes`.
    #[serde(default)]
    pub(crate) other_thread: bool,
}

impl Memory {
    /// It must run within [`on_a_deep_stack`].
    pub(super) fn of<T>(call: impl FnOnce() -> T) -> (Self, T) {
        let ((stack_bytes, result), usage) = heap::watch(|| stack_of(call));
        let other_thread = usage.is_some_and(|usage| usage.other_thread);
        (Self { stack_bytes, heap_bytes: usage.map(|usage| usage.peak), other_thread }, result)
    }
}

/// Runs `work` on a thread with room for the watched stack, and for any algorithm beyond it.
pub(crate) fn on_a_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work);
        thread.context("cannot start a thread")?.join().map_err(|_| anyhow!("a panic ended it"))?
    })
}

/// The figure is a measurement, which no rule of the language promises: it takes a stack that grows
/// downwards, and a signal's handler would count towards it. Soundness rests on less.
#[inline(never)]
#[allow(unsafe_code, reason = "no safe code can read a stack frame that has been left")]
fn stack_of<T>(call: impl FnOnce() -> T) -> (usize, T) {
    let (lowest, result) = beyond_a_gap(call);
    // SAFETY: both ranges lie within what `paint` wrote. The frames beyond the gap have all
    // returned, and the few that are live now fit in the gap.
    let untouched = unsafe {
        // In blocks first, which an unoptimised build needs.
        let most = painted_words::<64>(lowest, WATCHED);
        most + painted_words::<1>(lowest + 8 * most, WATCHED - most)
    };
    (8 * (WATCHED - untouched), result)
}

/// How many of the `words` from `lowest` up still hold the paint, in whole blocks.
///
/// # Safety
///
/// They are aligned words of this thread's stack that have been written, and are in no live frame.
#[allow(unsafe_code, reason = "as for `stack_of`")]
unsafe fn painted_words<const BLOCK: usize>(lowest: usize, words: usize) -> usize {
    let paint = [PAINT; BLOCK];
    let is_painted = |block: &usize| {
        let address = std::ptr::without_provenance::<[u64; BLOCK]>(lowest + 8 * BLOCK * block);
        // SAFETY: `read_volatile` may read memory that is outside every allocation, through any
        // pointer, if that does not trap. A thread's stack stays mapped while the thread lives.
        unsafe { address.read_volatile() == paint }
    };
    BLOCK * (0..words / BLOCK).take_while(is_painted).count()
}

/// Paints and calls so far down the stack that the caller's next frames do not reach there.
#[inline(never)]
fn beyond_a_gap<T>(call: impl FnOnce() -> T) -> (usize, T) {
    let gap = [0_u8; 64 << 10];
    black_box(&gap);
    let outcome = (paint(), in_its_own_frame(call));
    black_box(&gap);
    outcome
}

/// Fills the stack below the caller's frame, and gives the lowest address filled.
#[inline(never)]
fn paint() -> usize {
    let area = [PAINT; WATCHED];
    black_box(&area).as_ptr().expose_provenance()
}

#[inline(never)]
fn in_its_own_frame<T>(call: impl FnOnce() -> T) -> T {
    call()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_stack_is_that_of_the_deepest_frame() {
        #[inline(never)]
        fn uses<const BYTES: usize>() {
            black_box(&mut [1u8; BYTES]);
        }
        let peaks =
            on_a_deep_stack(|| Ok([stack_of(uses::<100_000>).0, stack_of(uses::<3_000>).0]));
        let [deep, shallow] = peaks.unwrap();
        assert!((99_800..101_000).contains(&deep), "{deep}");
        assert!((2_800..4_000).contains(&shallow), "{shallow}");
    }
}
