//! A connection's memory: its size, its end, and what else may allocate meanwhile.

use std::{convert::Infallible, thread};

use getrandom::SysRng;
use kemtls::pki::Usage;
use kemtls_micro::pdk::{Allocator, Connection, Error, KeyKind, Memory, memory_size};
use rand_core::{TryCryptoRng, TryRng};

use crate::{
    assert_says,
    kit::{
        ALLOCATOR, KINDS, LARGEST, asking, device, heapless, issue, memory, pinning, serving,
        shuttle,
    },
};

#[test]
fn every_size_below_the_constant_is_refused_with_the_size_that_is_needed() {
    for (algorithm, kind) in KINDS {
        let identity = issue(algorithm, Usage::Server);
        let (config, constant) = (pinning(&identity), memory_size(kind, 512));
        assert_eq!(config.memory_size(), constant);
        let bytes = vec![0; constant].leak();
        // Each round gives away the bytes that it has, but for the last.
        let mut bytes = &mut bytes[1..];
        loop {
            let (len, mut memory) = (bytes.len(), Memory::new(&ALLOCATOR, bytes));
            let error = heapless(|| Connection::new(&config, &mut memory, &mut SysRng).err());
            let Some(Error::MemoryTooSmall { size, needed, .. }) = error else {
                panic!("{error:?}")
            };
            assert_eq!((size, needed), (len, constant));
            let Ok([_, rest @ ..]) = memory.into_bytes() else { break };
            bytes = rest;
        }
    }
}

#[test]
fn memory_for_one_kind_of_key_is_enough_for_each_smaller_kind() {
    for record_size in 64..=16_384 {
        assert!(KINDS.map(|(_, kind)| memory_size(kind, record_size)).is_sorted(), "{record_size}");
    }
}

#[test]
fn memory_at_any_alignment_is_wiped_and_serves_again() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let (config, server) = (pinning(&identity), serving(&identity).build().unwrap());
    for offset in 0..16 {
        let bytes = &mut vec![0xA5; offset + config.memory_size()].leak()[offset..];
        let mut memory = Memory::new(&ALLOCATOR, bytes);
        for _ in 0..2 {
            let mut client = Connection::new(&config, &mut memory, &mut SysRng).unwrap();
            shuttle(&mut client, &mut kemtls::Connection::server(&server)).unwrap();
            assert!(client.is_established());
        }
        assert!(memory.into_bytes().ok().unwrap().iter().all(|byte| *byte == 0));
    }
}

#[test]
fn an_allocator_that_is_not_installed_is_an_error() {
    static IDLE: Allocator = Allocator::new();
    let identity = issue("ML-KEM-512", Usage::Server);
    let mut memory = Memory::new(&IDLE, vec![0; 20_000].leak());
    assert_says(Connection::new(&pinning(&identity), &mut memory, &mut SysRng), "global_allocator");
    assert!(memory.into_bytes().is_ok());
}

#[test]
fn the_memory_of_a_forgotten_connection_is_never_handed_out_again() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let (config, mut memory) = (pinning(&identity), memory(20_000));
    std::mem::forget(Connection::new(&config, &mut memory, &mut SysRng).unwrap());
    assert_eq!(Connection::new(&config, &mut memory, &mut SysRng).err(), Some(Error::MemoryInUse));
    assert!(memory.into_bytes().is_err());
}

#[test]
fn a_heap_that_is_too_small_is_an_error() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let config = pinning(&identity);
    LARGEST.set(1700);
    let error = Connection::new(&config, None, &mut SysRng).err();
    LARGEST.set(usize::MAX);
    assert!(matches!(error, Some(Error::HeapTooSmall { needed: 5000.., .. })), "{error:?}");
}

#[test]
fn a_larger_key_of_our_own_asks_the_heap_for_no_larger_key_share() {
    let (identity, (message, key)) = (issue("ML-KEM-512", Usage::Server), device("ML-KEM-1024"));
    let config = pinning(&identity).identity(&message, &key).unwrap();
    let mut server = kemtls::Connection::server(&asking(&identity).build().unwrap());
    LARGEST.set(2500);
    let client = Connection::new(&config, None, &mut SysRng);
    LARGEST.set(usize::MAX);
    shuttle(&mut client.unwrap(), &mut server).unwrap();
    assert!(server.is_established());
}

#[test]
fn connections_run_side_by_side_and_move_between_threads() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let (config, server) = (pinning(&identity), serving(&identity).build().unwrap());
    let mut memories = [(); 6].map(|()| memory(config.memory_size()));
    let clients = memories.each_mut().map(|it| Connection::new(&config, it, &mut SysRng).unwrap());
    thread::scope(|scope| {
        for mut client in clients {
            let mut server = kemtls::Connection::server(&server);
            scope.spawn(move || {
                shuttle(&mut client, &mut server).unwrap();
                for _ in 0..200 {
                    assert_eq!(heapless(|| client.write(b"ping")), Ok(4));
                    shuttle(&mut client, &mut server).unwrap();
                }
                assert_eq!(server.read(&mut [0; 1000]).unwrap(), 800);
            });
        }
    });
    assert!(memories.into_iter().all(|memory| memory.into_bytes().is_ok()));
}

/// A random source that first does something else.
struct Meddling<F>(F);

impl<F: FnMut()> TryRng for Meddling<F> {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        rand_core::utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        rand_core::utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0();
        SysRng.try_fill_bytes(bytes).unwrap();
        Ok(())
    }
}

impl<F: FnMut()> TryCryptoRng for Meddling<F> {}

#[test]
fn a_callback_allocates_from_the_heap_and_cannot_enter_another_connection() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let config = pinning(&identity);
    let [mut first, mut second] = [(); 2].map(|()| memory(memory_size(KeyKind::MlKem512, 512)));
    let mut other = Connection::new(&config, &mut second, &mut SysRng).unwrap();
    let (mut kept, mut nested) = (Vec::new(), None);
    let mut random = Meddling(|| {
        kept.push(vec![7u8; 100]);
        nested = other.close().err();
    });
    drop(Connection::new(&config, &mut first, &mut random).unwrap());
    assert!(first.into_bytes().is_ok());
    assert_eq!((kept, nested), (vec![vec![7; 100]], Some(Error::Busy)));
    assert_eq!(other.outgoing().unwrap().len(), 5 + 512);
}

#[test]
fn a_callback_that_panics_leaves_the_memory_fit_for_use() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let (config, mut memory) = (pinning(&identity), memory(20_000));
    let mut random = Meddling(|| std::panic::resume_unwind(Box::new(7)));
    let start = || Connection::new(&config, &mut memory, &mut random).is_ok();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(start)).is_err());
    assert!(heapless(|| Connection::new(&config, &mut memory, &mut SysRng).is_ok()));
}
