//! The `kemtls-lab` command, run as a user would.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod algorithms;
mod archive;
mod cpu;
mod external;
mod formats;
mod kit;
mod layers;
mod network;
mod possession;
mod report;
mod storage;
