//! Every row, driven through the public table.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod costs;
mod kems;
mod kit;
mod mceliece;
mod signatures;
mod stored_keys;
mod symmetric;
mod table;
mod wire_format;
