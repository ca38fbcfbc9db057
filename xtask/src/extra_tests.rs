//! Runs the tests that need no other program, but that `cargo test --workspace` leaves out.

use anyhow::Result;

use crate::tools;

/// Arguments of `cargo test`. Each must select at least one test.
const SELECTIONS: [&str; 3] = [
    // These search all freed memory for secrets. Another compiler may fail them, by copying
    // leftovers of the stack to the heap.
    "--workspace --test=secrets -- --ignored wiping::",
    // Many containers have no IPv6, even on loopback.
    "--workspace --test=connections -- --ignored ipv6",
    // Within the workspace, the commands turn on the algorithms that these tests need left out.
    "--package=kemtls-x509 --test=left_out",
];

pub(crate) fn run() -> Result<()> {
    SELECTIONS
        .iter()
        .try_for_each(|line| tools::test(tools::cargo(".", "test").args(line.split(' '))))
}
