//! This crate has no code. Both programs depend on it, and its manifest names each feature of a
//! shared dependency that only one of them would turn on.
//!
//! One differing feature makes cargo compile that dependency again, and every crate above it. So
//! without this crate, each of `cargo run`, `cargo install` and the lab's build would repeat minutes
//! of the others' work. `cargo xtask lint` names a feature that is missing here.
