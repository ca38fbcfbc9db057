//! The key, CA and certificate commands, as an operator runs them.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod basics;
mod desk;
mod files;
mod life;
mod requests;
mod revocation;
