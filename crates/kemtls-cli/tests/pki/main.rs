//! The key, CA and certificate commands, as an operator runs them.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod basics;
mod desk;
mod files;
mod requests;
mod revocation;
