//! Builds ML-KEM and the PDK client for a Cortex-M0+, tests them in QEMU and in a cycle model, and
//! holds their figures to a budget. Then it does the same for the C library on each of its cores.

mod build;
mod c;
mod client;
mod elf;
mod emulator;
mod gnutls;
mod kems;
mod leaks;
mod panics;
mod primitives;
mod qemu;
mod report;
mod servers;

use std::fs;

use anyhow::Result;
use xtask::product::Firmware;

use self::{build::Builder, emulator::Emulator};
use crate::{install, tools};

pub(crate) fn run(args: Firmware) -> Result<()> {
    let folder = tools::repository().join("target/firmware");
    install::system_packages(&["gnutls-bin", "nodejs", "npm", "qemu-system-arm"])?;
    let mut emulator = Emulator::start()?;
    let builder = Builder::new(&folder, build::ARMV6M, args.build_std)?;

    let kems = kems::run(&builder, &mut emulator)?;
    let primitives = primitives::run(&builder, &mut emulator)?;
    let clients = client::run(&builder, &mut emulator, &folder.join("run"))?;
    let c_libraries = c::run(&builder, &folder)?;

    let mut json = report::json(&kems, &clients);
    json["c"] = c_libraries;
    primitives.into_iter().for_each(|(name, row)| json[name] = row);
    fs::write(folder.join("report.json"), format!("{json:#}\n"))?;
    if args.json {
        println!("{json:#}");
    } else {
        report::print(&json);
    }
    report::enforce_budget(&json)
}
