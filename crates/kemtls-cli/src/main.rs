//! The kemtls command.

fn main() {}
