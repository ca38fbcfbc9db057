//! Published vectors for private parts of the engine. `cargo xtask vectors` runs these tests,
//! and counts the lines that [`same`] and [`pass_over`] print.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

extern crate std;

mod hpke;
mod rfc8448;
mod rfc8448_records;

use alloc::vec::Vec;
use core::fmt::Display;
use std::{fs, path::Path, println};

use kemtls_util::text::{from_hex, hex};
use serde_json::Value;

fn load(name: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/vectors").join(name);
    let file = fs::read(&path);
    let file = file.unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    serde_json::from_slice(&file).unwrap()
}

fn bytes(value: &Value) -> Vec<u8> {
    from_hex(value.as_str().unwrap()).unwrap()
}

/// One case.
#[track_caller]
fn same(case: impl Display, ours: &[u8], expected: &[u8]) {
    assert_eq!(hex(ours), hex(expected), "{case}");
    println!("case passed: {case}");
}

/// Names something in the file that the engine does not implement.
fn pass_over(what: impl Display) {
    println!("passed over: {what}");
}
