//! The archive's rows, through the public traits and in real handshakes.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod handshakes;
mod peers;
mod rows;
mod sizes;
mod tls12;

use std::sync::LazyLock;

use kemtls_traits::Algorithms;

static TABLE: LazyLock<Algorithms> = LazyLock::new(|| {
    let mut table = kemtls::ALGORITHMS.clone();
    kemtls_archive::extend(&mut table);
    table
});

/// McEliece's key generation needs more than a test's thread has.
fn on_a_deep_stack(test: fn()) {
    std::thread::Builder::new().stack_size(8 << 20).spawn(test).unwrap().join().unwrap();
}
