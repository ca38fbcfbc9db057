//! Chooses the assembly kernels. No stable `cfg` tells ARMv6-M from other ARM targets.

/// The Cortex-M3 and M23 run ARMv6-M code too, and must: a product of 64 bits takes them a time that
/// depends on its factors, and the assembly has none.
const ASSEMBLY_TARGETS: [&str; 3] = ["thumbv6m-", "thumbv7m-", "thumbv8m.base-"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(armv6m)");
    let target = std::env::var("TARGET").unwrap_or_default();
    if ASSEMBLY_TARGETS.iter().any(|start| target.starts_with(start)) {
        println!("cargo::rustc-cfg=armv6m");
    }
}
