//! What Rust needs of a program: an allocator, a critical section and a panic handler. One call runs
//! at a time, and allocates from its own client, so no client is linked to another or to a static.

use core::{
    alloc::{GlobalAlloc, Layout},
    panic::PanicInfo,
    ptr,
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};

use critical_section::RawRestoreState;
use kemtls_micro::pdk::Allocator;

use crate::status::Status;

// SAFETY: `port.c` or the program defines them as the header declares them.
unsafe extern "C" {
    safe fn kemtls_micro_lock() -> bool;
    safe fn kemtls_micro_unlock();
    safe fn kemtls_micro_panic();
}

/// The allocator of the call in progress.
struct Current(AtomicPtr<Allocator>);

#[global_allocator]
static CURRENT: Current = Current(AtomicPtr::new(ptr::null_mut()));

/// The right to run a call.
pub(crate) struct Lock(());

impl Lock {
    /// # Safety
    ///
    /// `allocator` is not null, and is valid whenever the holder of this allocates or frees.
    pub(crate) unsafe fn take(allocator: *mut Allocator) -> Result<Self, Status> {
        if !kemtls_micro_lock() {
            return Err(Status::Busy);
        }
        // The program's lock may be a recursive mutex, which lets a callback in.
        if !CURRENT.0.load(Relaxed).is_null() {
            kemtls_micro_unlock();
            return Err(Status::Busy);
        }
        CURRENT.0.store(allocator, Relaxed);
        Ok(Self(()))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        CURRENT.0.store(ptr::null_mut(), Relaxed);
        kemtls_micro_unlock();
    }
}

// SAFETY: a client's blocks are taken and freed only in its own calls, so by one allocator.
unsafe impl GlobalAlloc for Current {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `Lock::take` was promised that it is valid.
        unsafe { self.0.load(Relaxed).as_ref().map_or(ptr::null_mut(), |it| it.alloc(layout)) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { self.0.load(Relaxed).as_ref().inspect(|it| it.dealloc(block, layout)) };
    }
}

struct WithinLock;
critical_section::set_impl!(WithinLock);

// SAFETY: all Rust code that could use it runs within a `Lock`. The build hides its symbols, so it
// serves no other Rust in the program.
unsafe impl critical_section::Impl for WithinLock {
    unsafe fn acquire() -> RawRestoreState {
        RawRestoreState::default()
    }

    unsafe fn release(_: RawRestoreState) {}
}

#[panic_handler]
fn panic(_: &PanicInfo<'_>) -> ! {
    loop {
        kemtls_micro_panic();
    }
}
