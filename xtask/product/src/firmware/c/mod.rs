//! The C library, `firmware/c`: its programs run in QEMU on each core, and its code is traced and
//! measured.

mod cores;
mod library;
mod mqtt;
mod project;

use std::{path::Path, thread};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::{
    cores::{CORTEX_M0, CORTEX_M4, Core, RISCV32},
    project::Project,
};
use super::{
    build::{ARMV6M, Builder},
    elf::Image,
    emulator::Emulator,
    kems, panics, primitives,
    servers::Desk,
};
use crate::install;

const PACKAGES: [&str; 8] = [
    "cmake",
    "gcc-arm-none-eabi",
    "gcc-riscv64-unknown-elf",
    "libunicorn-dev",
    "make",
    "mosquitto",
    "mosquitto-clients",
    "qemu-system-misc",
];

const CLIENT_CA: &str = "--client-ca ca/trust.pem";
const MUTUAL: &str = "--server-key server.pem --cert device.pem --key device.key";
const PASSED: &str = "passed\n";

/// Gives the report's row for each core.
pub(super) fn run(builder: &Builder, folder: &Path) -> Result<Value> {
    install::system_packages(&PACKAGES)?;
    let desk = Desk::new(&folder.join("c-run"))?;
    // These have the CA's default algorithm.
    desk.run("ca issue ca --name server.test --out server")?;
    desk.run("ca issue ca --name server.test --out old")?;
    desk.run("ca issue ca --name sensor-17 --usage client --out device")?;
    desk.issue("small", "ML-KEM-512", "server")?;
    desk.issue("large", "ML-KEM-1024", "server")?;
    desk.issue("large_device", "ML-KEM-1024", "client")?;

    let tracer = Emulator::build_tracer(folder)?;
    // This may install the standard library's source, so it comes before the threads.
    let cores = [&CORTEX_M0, &CORTEX_M4, &RISCV32];
    let builders = cores.iter().map(|core| builder.for_target(core.target));
    let builders = builders.collect::<Result<Vec<_>>>()?;
    let (desk, tracer, mut rows) = (&desk, &tracer, json!({}));
    thread::scope(|scope| {
        let checks = builders.iter().zip(cores);
        let start = |(builder, core)| scope.spawn(move || check(builder, desk, core, tracer));
        for (thread, core) in Vec::from_iter(checks.map(start)).into_iter().zip(cores) {
            let row = thread.join().unwrap();
            rows[core.name] = row.with_context(|| format!("the C library on {}", core.name))?;
        }
        Ok(rows)
    })
}

fn check(builder: &Builder, desk: &Desk, core: &'static Core, tracer: &Path) -> Result<Value> {
    let mut tracer = Emulator::tracer(tracer, core.name)?;
    // The cycle model has checked ARMv6-M's primitives.
    if core.target != ARMV6M {
        let library = builder.small_library()?;
        kems::trace(builder, &library, &mut tracer)?;
        primitives::check(builder, &library, &mut tracer)?;
        eprintln!("{}: ML-KEM agrees with AWS-LC, and no primitive leaks", core.name);
    }

    let project = Project::new(builder, desk, core, "")?;
    let (_open, open) = desk.serve(&["server"], "--alpn two")?;
    let (_mutual, mutual) = desk.serve(&["server"], CLIENT_CA)?;
    project.build("--server-key server.pem")?;
    project.expect("echo", &[open], "hello from C\n")?;
    project.expect("interface", &[open], PASSED)?;
    project.expect("echo", &[mutual], "error: key_declined\n")?;
    project.build(MUTUAL)?;
    project.expect("echo", &[mutual], "hello from C\n")?;
    mqtt::publishes(&project, desk)?;
    let row = library::measure(&project, &mut tracer, mutual)?;

    // These keys need more memory than the examples have, and the most stack.
    let (_large, large) = desk.serve(&["large"], CLIENT_CA)?;
    project.build("--server-key large.pem --cert large_device.pem --key large_device.key")?;
    project.expect("echo", &[large], "error: memory_too_small\n")?;
    library::measure(&project, &mut tracer, large)?;

    // Only this board has a serial port for each attempt.
    if core.board == CORTEX_M4.board {
        project.build(&MUTUAL.replace("server.pem", "old.pem --spare-key server.pem"))?;
        let (_server, port) = desk.serve(&["server"], CLIENT_CA)?;
        project.expect("rotation", &[port; 3], PASSED)?;
        uses_the_board(builder, desk)?;
    }
    Ok(row)
}

/// Takes the other side of each of the build's options, and of the float ABI. It names a compiler
/// driver as the linker, as many toolchain files do.
fn uses_the_board(builder: &Builder, desk: &Desk) -> Result<()> {
    let options = "-DFLOAT_ABI=hard -DKEMTLS_MICRO_HYBRID=OFF \
        -DKEMTLS_MICRO_BOARD_SHA256=ON -DKEMTLS_MICRO_BOARD_CIPHER=ON \
        -DKEMTLS_MICRO_OWN_PORT=ON -DCMAKE_LINKER=arm-none-eabi-g++";
    let project = Project::new(builder, desk, &CORTEX_M4, options)?;
    let (_server, port) = desk.serve(&["small"], "")?;
    project.build("--server-key small.pem")?;
    project.expect("hooks", &[port; 2], PASSED)?;
    project.expect("echo", &[port], "error: hooks\n")?;
    panics::only_in_the_allocator(&Image::load(&project.folder.join("traced"))?)?;
    library::lacks(
        &project,
        &["kemtls_micro::sha256", "kemtls_micro::chacha", "kemtls_micro::x25519"],
    )?;
    project.build("--server-key server.pem")?;
    project.expect("hooks", &[port], "error: unsupported_key\n")
}
