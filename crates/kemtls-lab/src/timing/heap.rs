//! Counts the heap at `malloc`, where Rust's allocations and those of C libraries meet.
//!
//! The functions here replace glibc's for the whole program and pass each call on to it. Outside
//! [`watch`] they cost one load and one branch.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::Relaxed},
};

static WATCHING: AtomicBool = AtomicBool::new(false);
static OTHER_THREAD: AtomicBool = AtomicBool::new(false);
static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);
/// Whether blocks are listed in `LIVE`. It ends if that is full.
static LISTING: AtomicBool = AtomicBool::new(false);
/// Each block's address, or 0, and the size that was asked for.
static LIVE: [(AtomicUsize, AtomicUsize); 1024] =
    [const { (AtomicUsize::new(0), AtomicUsize::new(0)) }; 1024];

thread_local! {
    static IS_WATCHER: Cell<bool> = const { Cell::new(false) };
}

/// In bytes that the allocator handed out, so with its rounding, over what was held before.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub(super) peak: usize,
    pub(super) other_thread: bool,
}

/// What the whole process allocates during `call`. `None` with another C library.
pub(super) fn watch<T>(call: impl FnOnce() -> T) -> (T, Option<Usage>) {
    HELD.store(0, Relaxed);
    PEAK.store(0, Relaxed);
    OTHER_THREAD.store(false, Relaxed);
    LISTING.store(false, Relaxed);
    IS_WATCHER.set(true);
    WATCHING.store(true, Relaxed);
    let result = catch_unwind(AssertUnwindSafe(call));
    WATCHING.store(false, Relaxed);
    IS_WATCHER.set(false);
    // Counting would otherwise go on, and slow the other candidates' timings.
    let result = result.unwrap_or_else(|panic| resume_unwind(panic));
    let peak = PEAK.load(Relaxed).try_into().unwrap_or(0);
    let usage = Usage { peak, other_thread: OTHER_THREAD.load(Relaxed) };
    let counted =
        cfg!(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")));
    (result, counted.then_some(usage))
}

/// The bytes that `make` asks for and leaves allocated, so without the allocator's rounding, which
/// varies from run to run. Blocks that only repeat a part of `known` do not count.
pub(crate) fn held_besides<T>(known: &[u8], make: impl FnOnce() -> T) -> (T, Option<usize>) {
    LIVE.iter().for_each(|(address, _)| address.store(0, Relaxed));
    let (made, usage) = watch(|| {
        LISTING.store(true, Relaxed);
        make()
    });
    let is_whole = LISTING.swap(false, Relaxed);
    let live = LIVE.iter().map(|(address, size)| (address.load(Relaxed), size.load(Relaxed)));
    let own = live.filter(|&(address, size)| address != 0 && !repeats(known, address, size));
    let held = usage.filter(|_| is_whole).map(|_| own.map(|(_, size)| size).sum());
    (made, held)
}

#[allow(unsafe_code, reason = "a block may hold padding, which only C may read")]
fn repeats(known: &[u8], address: usize, size: usize) -> bool {
    let block = std::ptr::with_exposed_provenance(address);
    // SAFETY: the block is listed, so it has this size and had not been freed when `make` returned.
    // What was made still holds it.
    size >= 32
        && !unsafe { libc::memmem(known.as_ptr().cast(), known.len(), block, size) }.is_null()
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
#[allow(unsafe_code, reason = "these are bindings to glibc's allocator")]
mod glibc {
    use std::ffi::{c_int, c_void};

    use super::{HELD, IS_WATCHER, LISTING, LIVE, OTHER_THREAD, PEAK, Relaxed, WATCHING};

    // SAFETY: these are glibc's own signatures. Those that only allocate take any arguments.
    // Replacing `malloc` is sound since every block still comes from glibc and goes back to it,
    // and counting neither allocates nor locks.
    unsafe extern "C" {
        safe fn __libc_malloc(size: usize) -> *mut c_void;
        safe fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
        safe fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
        fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
        fn __libc_free(block: *mut c_void);
    }

    /// Counts a block that has been given for `asked` bytes, or with `None` is about to be freed.
    ///
    /// # Safety
    ///
    /// `block` is null, or a live block of glibc's.
    #[inline(always)]
    unsafe fn count(block: *mut c_void, asked: Option<usize>) -> *mut c_void {
        if WATCHING.load(Relaxed) {
            let sign = if asked.is_some() { 1 } else { -1 };
            // SAFETY: as the caller promises.
            let change = sign * unsafe { libc::malloc_usable_size(block) } as isize;
            PEAK.fetch_max(HELD.fetch_add(change, Relaxed) + change, Relaxed);
            OTHER_THREAD.fetch_or(!IS_WATCHER.get(), Relaxed);
            if LISTING.load(Relaxed) && !block.is_null() {
                list(block.expose_provenance(), asked);
            }
        }
        block
    }

    #[cold]
    fn list(block: usize, asked: Option<usize>) {
        let (from, to) = if asked.is_some() { (0, block) } else { (block, 0) };
        let place = LIVE
            .iter()
            .find(|(address, _)| address.compare_exchange(from, to, Relaxed, Relaxed).is_ok());
        match (place, asked) {
            (Some((_, size)), Some(asked)) => size.store(asked, Relaxed),
            (None, Some(_)) => LISTING.store(false, Relaxed),
            (_, None) => {}
        }
    }

    #[unsafe(no_mangle)]
    extern "C" fn malloc(size: usize) -> *mut c_void {
        // SAFETY: the block has just come from glibc.
        unsafe { count(__libc_malloc(size), Some(size)) }
    }

    #[unsafe(no_mangle)]
    extern "C" fn calloc(items: usize, size: usize) -> *mut c_void {
        // SAFETY: the block has just come from glibc.
        unsafe { count(__libc_calloc(items, size), Some(items.wrapping_mul(size))) }
    }

    #[unsafe(no_mangle)]
    extern "C" fn memalign(alignment: usize, size: usize) -> *mut c_void {
        // SAFETY: the block has just come from glibc.
        unsafe { count(__libc_memalign(alignment, size), Some(size)) }
    }

    #[unsafe(no_mangle)]
    extern "C" fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
        memalign(alignment, size)
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, align: usize, size: usize) -> c_int {
        if !align.is_power_of_two() || align < size_of::<usize>() {
            return libc::EINVAL;
        }
        let block = memalign(align, size);
        if block.is_null() {
            return libc::ENOMEM;
        }
        // SAFETY: by this function's contract in C, `out` can be written.
        unsafe { out.write(block) };
        0
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
        // SAFETY: by this function's contract in C, `block` is null or live. It still is if
        // glibc fails to give it a size other than 0.
        unsafe {
            let moved = __libc_realloc(count(block, None), size);
            count(if moved.is_null() && size > 0 { block } else { moved }, Some(size));
            moved
        }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn free(block: *mut c_void) {
        // SAFETY: by this function's contract in C, `block` is null or live.
        unsafe { __libc_free(count(block, None)) }
    }
}
