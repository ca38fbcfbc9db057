//! The blocking and tokio streams, over loopback TCP, Unix sockets and pipes in memory.

#![cfg(all(unix, feature = "tokio"))]
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod acceptor;
mod dialling;
mod early_data;
mod endings;
#[cfg(feature = "tracing")]
mod events;
mod external_keys;
mod files;
#[cfg(all(feature = "axum", feature = "hyper"))]
mod http;
mod kit;
mod orders;
mod overlap;
mod tasks;
mod time_limits;
mod transfer;
