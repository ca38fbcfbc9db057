//! An allocator that shows what one thread holds, and what its blocks held when they were freed.

#![allow(unsafe_code, reason = "an allocator")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::{Cell, RefCell},
    hint::black_box,
    slice,
};

use kemtls::algorithms::HmacKey;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    /// Has no destructor, unlike `FREED`, so the allocator can always read it.
    static WATCHING: Cell<bool> = const { Cell::new(false) };
    static FREED: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// The bytes that dropping `value` gives back.
pub(crate) fn held_by<T>(value: T) -> usize {
    let before = HELD.get();
    drop(value);
    before.abs_diff(HELD.get())
}

/// The content of each block that this thread frees or outgrows during `work`.
pub(crate) fn freed_during(work: impl FnOnce()) -> Vec<Vec<u8>> {
    WATCHING.set(true);
    work();
    WATCHING.set(false);
    FREED.take()
}

/// For the tests' own copies of secrets.
pub(crate) fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    let watching = WATCHING.replace(false);
    let result = work();
    WATCHING.set(watching);
    result
}

/// A prepared HMAC-SHA-256 key as it lies in memory. It is as good as the key.
pub(crate) fn prepared(key: &[u8]) -> Vec<u8> {
    let key = kemtls::ALGORITHMS.sha256.hmac_key(key);
    let key: &dyn HmacKey = &*key;
    assert_eq!(size_of_val(key), 64);
    // SAFETY: it is two chaining values of eight words, which fill its 64 bytes.
    unsafe { slice::from_raw_parts(std::ptr::from_ref(key).cast(), 64) }.to_vec()
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: it passes every call to the system's allocator. The provided `realloc` always moves.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        if WATCHING.get() {
            // SAFETY: the block is still allocated, and began as zeros. A value's padding may have
            // been stored in it since; `black_box` makes the compiler take that as written.
            let block = unsafe { slice::from_raw_parts(black_box(pointer), layout.size()) };
            unwatched(|| FREED.with_borrow_mut(|freed| freed.push(block.to_vec())));
        }
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}
