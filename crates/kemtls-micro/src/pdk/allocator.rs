//! The global allocator that serves the engine from a connection's own memory.
//!
//! The engine allocates through `alloc`, which knows one allocator for the whole program. So each
//! connection's memory is an [`Arena`], and while one of its calls runs, the allocator serves the
//! calling task from that arena. A freed block is found by its address, whoever frees it.
//!
//! Nothing here relies on who was served. An arena is `'static` and leaves the list only when it is
//! empty, so a block that an interrupt took from it by accident stays valid until it is freed.

#![allow(unsafe_code)]

use core::{
    alloc::{GlobalAlloc, Layout},
    cell::{Cell, UnsafeCell},
    hint::black_box,
    iter,
    ptr::{self, NonNull},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use linked_list_allocator::Heap;

#[cfg(feature = "std")]
pub use self::platform::current_thread;

/// The size and alignment of which each block is a multiple. No gap is then too small to be listed.
pub(super) const GRANULE: usize = 2 * size_of::<usize>();

/// A global allocator that serves each connection from its [`Memory`](super::Memory), and the rest
/// of the program from `H`.
///
/// ```
/// use kemtls_micro::pdk::{Allocator, current_thread};
///
/// // A program without a heap of its own takes `Allocator::new()`.
/// #[global_allocator]
/// static ALLOCATOR: Allocator<std::alloc::System> = Allocator::over(std::alloc::System, current_thread);
/// ```
///
/// Without the feature `std`, the program must provide an implementation of `critical-section`,
/// which is held for one allocation at a time and never for a computation.
pub struct Allocator<H = NoHeap> {
    pub(super) arenas: Arenas,
    heap: H,
}

/// The heap of a program that has none.
#[derive(Debug)]
pub struct NoHeap;

// SAFETY: it hands out nothing.
unsafe impl GlobalAlloc for NoHeap {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

impl Allocator {
    /// For a program that has no heap: an allocation outside a connection's call fails. A call that
    /// preempts another connection's gives [`Busy`](super::Error::Busy); to let both run, take
    /// [`over`](Self::over) with [`NoHeap`].
    #[expect(clippy::new_without_default, reason = "it is only ever made for a static")]
    pub const fn new() -> Self {
        Self::over(NoHeap, platform::current_thread)
    }
}

impl<H> Allocator<H> {
    /// For a program that has a heap of its own.
    ///
    /// `current_task` tells which thread, interrupt or core is running, by any number that no other
    /// has, so that what they allocate during a call does not take the connection's memory. It must
    /// not allocate. `|| 0` is right only if nothing that preempts a call ever allocates.
    pub const fn over(heap: H, current_task: fn() -> usize) -> Self {
        let arenas = Arenas { first: Cell::new(None), lock: platform::lock, task: current_task };
        Self { arenas, heap }
    }

    /// The program's own heap, which may need to be initialised.
    pub const fn heap(&self) -> &H {
        &self.heap
    }
}

// SAFETY: each block comes from `heap` or from an arena's free list, and goes back to the one that
// holds its address. An arena stays listed, and its bytes valid, while it has a block out.
unsafe impl<H: GlobalAlloc> GlobalAlloc for Allocator<H> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        self.arenas.allocate(layout).unwrap_or_else(|| unsafe { self.heap.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller got `block` from `alloc` for `layout`, so if no arena has it, `heap` does.
        unsafe {
            if !self.arenas.free(block, layout) {
                self.heap.dealloc(block, layout);
            }
        }
    }
}

/// The list of the arenas that are in use.
pub(super) struct Arenas {
    first: Cell<Option<&'static Arena>>,
    /// A pointer, so that a program which never makes an [`Allocator`] needs no critical section.
    lock: fn(&mut dyn FnMut()),
    task: fn() -> usize,
}

// SAFETY: the cells, here and in each arena, are used only within `lock`.
unsafe impl Sync for Arenas {}

/// The head of a connection's memory. The blocks follow it.
pub(super) struct Arena {
    blocks: UnsafeCell<Heap>,
    next: Cell<Option<&'static Arena>>,
    /// The task that is in a call of the connection.
    caller: Cell<Option<usize>>,
    /// That call is in the program's own code, whose allocations are not ours to serve.
    suspended: AtomicBool,
}

// SAFETY: as for `Arenas`.
unsafe impl Sync for Arena {}

impl Arena {
    /// The most bytes that the head and its alignment take.
    pub(super) const OVERHEAD: usize = size_of::<Self>().next_multiple_of(GRANULE) + 2 * GRANULE;

    /// Runs a callback of the program's.
    pub(super) fn suspend(&self, callback: &mut dyn FnMut()) {
        self.suspended.store(true, SeqCst);
        callback();
        self.suspended.store(false, SeqCst);
    }
}

impl Arenas {
    /// Makes an arena of `bytes`, unless they are too few to hold one.
    ///
    /// # Safety
    ///
    /// Nothing else may use `bytes`, and they must stay valid, until [`close`](Self::close) has
    /// returned true. The arena may not be used after that.
    #[inline(never)]
    pub(super) unsafe fn open(&self, bytes: NonNull<[u8]>) -> Option<&'static Arena> {
        let len = bytes.len().checked_sub(Arena::OVERHEAD)? / GRANULE * GRANULE + GRANULE;
        let start = bytes.cast::<u8>();
        // SAFETY: the padding, the head and `len` bytes lie within `bytes`, and a granule is aligned
        // enough for the head.
        let arena = unsafe {
            let head = start.add(start.addr().get().wrapping_neg() % GRANULE).cast::<Arena>();
            let blocks = head.cast::<u8>().add(size_of::<Arena>().next_multiple_of(GRANULE));
            head.write(Arena {
                blocks: Heap::new(blocks.as_ptr(), len).into(),
                next: None.into(),
                caller: None.into(),
                suspended: false.into(),
            });
            head.as_ref()
        };
        (self.lock)(&mut || arena.next.set(self.first.replace(Some(arena))));
        Some(arena)
    }

    /// Takes an arena off the list, unless it still has a block out.
    pub(super) fn close(&self, arena: &'static Arena) -> bool {
        let mut is_empty = false;
        (self.lock)(&mut || {
            // SAFETY: we hold the lock.
            is_empty = unsafe { &*arena.blocks.get() }.used() == 0;
            let mut link = &self.first;
            while let Some(other) = link.get().filter(|_| is_empty) {
                if ptr::eq(other, arena) {
                    return link.set(arena.next.get());
                }
                link = &other.next;
            }
        });
        is_empty
    }

    /// Runs `call` with its allocations served from `arena`. It is not run, and this gives false,
    /// if what seems to be the same task is in a call already.
    pub(super) fn enter(&self, arena: &'static Arena, call: &mut dyn FnMut()) -> bool {
        /// A callback may unwind.
        struct Leave<'a>(&'a Arenas, &'a Arena);

        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                (self.0.lock)(&mut || self.1.caller.set(None));
            }
        }

        let (task, mut is_free) = (Some((self.task)()), false);
        (self.lock)(&mut || {
            is_free = self.iter().all(|other| other.caller.get() != task);
            if is_free {
                arena.caller.set(task);
                arena.suspended.store(false, SeqCst);
            }
        });
        if is_free {
            let _leave = Leave(self, arena);
            call();
        }
        is_free
    }

    #[inline(never)]
    fn allocate(&self, layout: Layout) -> Option<*mut u8> {
        let (task, mut block) = (Some((self.task)()), None);
        (self.lock)(&mut || {
            let serves =
                |arena: &&Arena| arena.caller.get() == task && !arena.suspended.load(SeqCst);
            if let Some(arena) = self.iter().find(serves) {
                // SAFETY: we hold the lock.
                block = unsafe { &mut *arena.blocks.get() }.allocate_first_fit(padded(layout)).ok();
            }
        });
        block.map(NonNull::as_ptr)
    }

    /// Wipes and frees a block, if it is an arena's.
    ///
    /// # Safety
    ///
    /// As for [`GlobalAlloc::dealloc`].
    #[inline(never)]
    unsafe fn free(&self, block: *mut u8, layout: Layout) -> bool {
        let mut is_ours = false;
        (self.lock)(&mut || {
            for arena in self.iter() {
                // SAFETY: we hold the lock.
                let blocks = unsafe { &mut *arena.blocks.get() };
                if (blocks.bottom()..blocks.top()).contains(&block) {
                    // The caller's pointer may be good only for the bytes that it asked for.
                    let (block, layout) = (blocks.bottom().with_addr(block.addr()), padded(layout));
                    // SAFETY: `allocate` took this block from this list, with this layout.
                    unsafe {
                        wipe(block, layout.size());
                        blocks.deallocate(NonNull::new_unchecked(block), layout);
                    }
                    // An arena can lie in a block of an older one, which comes later in the list.
                    is_ours = true;
                    return;
                }
            }
        });
        is_ours
    }

    /// Only for use within `lock`.
    fn iter(&self) -> impl Iterator<Item = &'static Arena> {
        iter::successors(self.first.get(), |arena| arena.next.get())
    }
}

fn padded(layout: Layout) -> Layout {
    // A layout that cannot be padded is too large for any arena.
    let size = layout.size().next_multiple_of(GRANULE);
    Layout::from_size_align(size, layout.align()).unwrap_or(layout)
}

/// # Safety
///
/// `start` must be valid for writing `len` bytes.
pub(super) unsafe fn wipe(start: *mut u8, len: usize) {
    // SAFETY: the caller promises it.
    unsafe { start.write_bytes(0, len) };
    black_box(start);
}

#[cfg(not(feature = "std"))]
mod platform {
    /// ARMv6-M and RV32IMC have no compare-and-swap to build a lock from.
    #[inline]
    pub(super) fn lock(work: &mut dyn FnMut()) {
        critical_section::with(|_| work());
    }

    pub(super) fn current_thread() -> usize {
        0
    }
}

#[cfg(feature = "std")]
mod platform {
    extern crate std;

    use core::sync::atomic::{
        AtomicBool,
        Ordering::{Acquire, Release},
    };

    /// Not a `Mutex`, which allocates on some systems.
    pub(super) fn lock(work: &mut dyn FnMut()) {
        static LOCKED: AtomicBool = AtomicBool::new(false);
        while LOCKED.swap(true, Acquire) {
            std::thread::yield_now();
        }
        work();
        LOCKED.store(false, Release);
    }

    /// A number that no other running thread has, for [`Allocator::over`](super::Allocator::over).
    pub fn current_thread() -> usize {
        std::thread_local!(static MARK: u8 = const { 0 });
        MARK.with(|mark| core::ptr::from_ref(mark).addr())
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use core::sync::atomic::AtomicUsize;
    use std::{alloc::System, vec};

    use super::*;

    const SMALL: Layout = Layout::new::<[u8; 64]>();

    /// An arena of the bytes, and the range of their addresses.
    fn open<H>(
        allocator: &Allocator<H>,
        bytes: *mut [u8],
    ) -> (&'static Arena, core::ops::Range<usize>) {
        // SAFETY: each test leaks its bytes, and uses them for nothing else.
        let arena = unsafe { allocator.arenas.open(NonNull::new(bytes).unwrap()) };
        (arena.unwrap(), bytes.addr()..bytes.addr() + bytes.len())
    }

    fn allocate_in_call(
        allocator: &Allocator<System>,
        arena: &'static Arena,
        layout: Layout,
    ) -> *mut u8 {
        let mut block = ptr::null_mut();
        // SAFETY: no layout here is empty.
        assert!(allocator.arenas.enter(arena, &mut || block = unsafe { allocator.alloc(layout) }));
        block
    }

    #[test]
    fn a_task_that_preempts_a_call_gets_the_heap_and_may_call_another_connection() {
        static TASK: AtomicUsize = AtomicUsize::new(1);
        let allocator = Allocator::over(System, || TASK.load(SeqCst));
        let [(first, in_first), (second, in_second)] =
            [(); 2].map(|()| open(&allocator, vec![0; 1024].leak()));
        // SAFETY: each block is freed once, with its layout.
        let is_run = allocator.arenas.enter(first, &mut || unsafe {
            TASK.store(2, SeqCst);
            let (own, other) =
                (allocator.alloc(SMALL), allocate_in_call(&allocator, second, SMALL));
            TASK.store(1, SeqCst);
            let blocks = [allocator.alloc(SMALL), other, own];
            let places =
                blocks.map(|it| [&in_first, &in_second].map(|all| all.contains(&it.addr())));
            assert_eq!(places, [[true, false], [false, true], [false, false]]);
            blocks.into_iter().for_each(|block| allocator.dealloc(block, SMALL));
        });
        assert!(is_run && allocator.arenas.close(first) && allocator.arenas.close(second));
    }

    #[test]
    fn a_block_that_outlives_its_call_keeps_its_arena_open_and_can_hold_another() {
        let (allocator, large) = (Allocator::over(System, || 0), Layout::new::<[u8; 1024]>());
        let (outer, in_outer) = open(&allocator, vec![0; 4096].leak());
        let stray = allocate_in_call(&allocator, outer, large);
        assert!(in_outer.contains(&stray.addr()) && !allocator.arenas.close(outer));

        let (inner, in_inner) = open(&allocator, ptr::slice_from_raw_parts_mut(stray, 1024));
        let block = allocate_in_call(&allocator, inner, SMALL);
        assert!(in_inner.contains(&block.addr()));
        // SAFETY: each block is freed once, with its layout, and nothing else uses the arenas.
        unsafe {
            allocator.dealloc(block, SMALL);
            assert_eq!((*outer.blocks.get()).used(), 1024);
            assert!(allocator.arenas.close(inner));
            allocator.dealloc(stray, large);
        }
        assert!(allocator.arenas.close(outer));
    }
}
