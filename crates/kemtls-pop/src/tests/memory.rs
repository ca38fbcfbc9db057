//! The heap that one thread holds while it proves and verifies.

#![allow(unsafe_code, reason = "an allocator")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use super::*;

thread_local! {
    /// What this thread holds, and the most that it has held.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(change: isize) {
    let (held, most) = BYTES.get();
    BYTES.set((held + change, most.max(held + change)));
}

// SAFETY: it passes every call to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn memory_does_not_grow_with_the_parties() {
    let [few, many] = [32, 65536].map(|parties| {
        BYTES.set((0, 0));
        let parameters = set("ML-KEM-512", parties);
        let key = generate(parameters, CTX1, one_thread()).unwrap().prove(CTX2).unwrap();
        verify(parameters, key.public_key(), CTX1, CTX2, key.proof(), one_thread()).unwrap();
        BYTES.get().1
    });
    assert!(100_000 < many && many <= few && few < 1_000_000, "{few} and {many} bytes");
}
