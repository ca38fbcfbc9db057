//! The memory that a program hands to a connection, and a connection's hold on it.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::{hint::black_box, ptr::NonNull};

use super::{
    Allocator, Error,
    allocator::{Arena, Arenas, wipe},
    size::Needs,
};

/// Memory for one connection at a time, of [`memory_size`](super::memory_size) bytes at any
/// alignment. It is wiped when the connection is dropped, and can then serve the next.
pub struct Memory {
    arenas: &'static Arenas,
    bytes: NonNull<[u8]>,
    /// From the start of a connection until all of its blocks are freed.
    arena: Option<&'static Arena>,
}

// SAFETY: `bytes` stands for the `&'static mut [u8]` that it was made from.
unsafe impl Send for Memory {}
// SAFETY: a shared reference reaches nothing.
unsafe impl Sync for Memory {}

impl Memory {
    /// `allocator` must be the program's `#[global_allocator]`.
    pub fn new<H>(allocator: &'static Allocator<H>, bytes: &'static mut [u8]) -> Self {
        Self { arenas: &allocator.arenas, bytes: bytes.into(), arena: None }
    }

    /// Gives the bytes back for another use, unless they are [still in use](Error::MemoryInUse).
    pub fn into_bytes(mut self) -> Result<&'static mut [u8], Self> {
        // SAFETY: no arena uses them, and `self` is not used again.
        if self.close() { Ok(unsafe { self.bytes.as_mut() }) } else { Err(self) }
    }

    /// Whether the bytes are free, and wiped of any connection.
    fn close(&mut self) -> bool {
        if self.arena.take_if(|arena| self.arenas.close(arena)).is_some() {
            // SAFETY: the arena is gone, so the bytes are ours alone.
            unsafe { wipe(self.bytes.cast().as_ptr(), self.bytes.len()) };
        }
        self.arena.is_none()
    }
}

/// Where a connection's allocations go: to a [`Memory`], or else to the program's heap.
pub(super) struct Lease<'a>(pub(super) Option<&'a mut Memory>);

impl Lease<'_> {
    /// Makes sure that a new connection will find all that it needs.
    pub(super) fn prepare(&mut self, needs: &Needs) -> Result<(), Error> {
        let Some(memory) = &mut self.0 else { return probe_heap(needs) };
        let (size, needed) = (memory.bytes.len(), needs.memory_size);
        if size < needed {
            return Err(Error::MemoryTooSmall { size, needed });
        }
        if !memory.close() {
            return Err(Error::MemoryInUse);
        }
        // SAFETY: the bytes were a `&'static mut`, and `Memory` touches them only after `close`.
        // The connection that holds this arena is dropped before its lease.
        memory.arena = unsafe { memory.arenas.open(memory.bytes) };

        let start = memory.bytes.addr().get();
        let is_served = self.run(|| {
            let mut probe = Vec::<u8>::new();
            let is_given = probe.try_reserve_exact(1).is_ok();
            Ok(is_given && black_box(probe.as_ptr()).addr().wrapping_sub(start) < size)
        });
        if is_served? { Ok(()) } else { Err(Error::AllocatorNotInstalled) }
    }

    /// Runs a step of the engine.
    pub(super) fn run<T>(&self, step: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let (mut step, mut result) = (Some(step), Err(Error::Busy));
        self.enter(&mut || {
            if let Some(step) = step.take() {
                result = step();
            }
        });
        result
    }

    fn enter(&self, call: &mut dyn FnMut()) {
        match self.0 {
            Some(&mut Memory { arenas, arena: Some(arena), .. }) => _ = arenas.enter(arena, call),
            _ => call(),
        }
    }

    /// It may be kept only by the connection, which is dropped before this lease.
    pub(super) fn callbacks(&self) -> Callbacks {
        Callbacks(self.0.as_ref().and_then(|memory| memory.arena))
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(memory) = &mut self.0 {
            memory.close();
        }
    }
}

/// Runs the program's own code within a step, so that what it allocates comes from its own heap.
#[derive(Clone, Copy)]
pub(super) struct Callbacks(Option<&'static Arena>);

impl Callbacks {
    pub(super) fn run(self, callback: &mut dyn FnMut()) {
        match self.0 {
            Some(arena) => arena.suspend(callback),
            None => callback(),
        }
    }
}

/// Takes and frees blocks like the connection's, since the engine cannot survive a failed allocation.
fn probe_heap(needs: &Needs) -> Result<(), Error> {
    let mut blocks = [const { Vec::<u8>::new() }; 4];
    for (block, size) in blocks.iter_mut().zip(needs.blocks) {
        let needed = needs.blocks.iter().sum();
        block.try_reserve_exact(size).or(Err(Error::HeapTooSmall { needed }))?;
    }
    black_box(&blocks);
    Ok(())
}
