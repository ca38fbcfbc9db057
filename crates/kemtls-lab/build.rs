//! Records the compiler's version, which every run stores with its figures.

use std::{env, process::Command};

fn main() {
    let compiler = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let output = Command::new(compiler).arg("--version").output();
    let banner = output.map(|output| output.stdout).unwrap_or_default();
    let banner = String::from_utf8_lossy(&banner);
    let version = banner.split_whitespace().nth(1).unwrap_or("unknown");
    println!("cargo::rustc-env=KEMTLS_LAB_RUSTC={version}");
    println!("cargo::rerun-if-changed=build.rs");
}
