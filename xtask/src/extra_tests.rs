//! Runs the tests that search all freed memory for secrets. `cargo test` ignores them, because
//! another compiler may fail them by copying leftovers of the stack to the heap.

use anyhow::Result;

use crate::tools;

pub(crate) fn run() -> Result<()> {
    let selection = ["--workspace", "--test=secrets", "--", "--ignored", "wiping::"];
    tools::test(tools::cargo(".", "test").args(selection))
}
