//! The archive's rows, through the public traits and in real handshakes.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod handshakes;
mod rows;
mod tls12;

use std::sync::LazyLock;

use kemtls_traits::Algorithms;

static TABLE: LazyLock<Algorithms> = LazyLock::new(|| {
    let mut table = kemtls::ALGORITHMS.clone();
    kemtls_archive::extend(&mut table);
    table
});
