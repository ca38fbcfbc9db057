//! Helpers for files, text, time and locks that the crates of kemtls share. This crate is internal:
//! its interface may change in any release.

#![forbid(unsafe_code)]

pub mod duration;
pub mod file;
pub mod sync;
pub mod text;
pub mod time;
