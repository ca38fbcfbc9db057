//! Links with `cortex-m-rt`'s script, which reads our `memory.x`.

fn main() {
    println!("cargo::rerun-if-changed=memory.x");
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg=-Tlink.x");
    // Keeps one copy of functions whose code is the same.
    println!("cargo::rustc-link-arg=--icf=all");
}
