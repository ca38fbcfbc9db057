//! Secrets are never printed, and are wiped before their memory is freed.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod heap;
mod kit;
mod printing;
mod wiping;
