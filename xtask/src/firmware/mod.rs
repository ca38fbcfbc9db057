//! Builds ML-KEM and the PDK client for a Cortex-M0+, tests them in QEMU and in a cycle model, and
//! holds their figures to the targets.

mod build;
mod client;
mod elf;
mod emulator;
mod gnutls;
mod kems;
mod keys;
mod leaks;
mod qemu;
mod report;
mod servers;

use std::fs;

use anyhow::Result;

use self::{build::Builder, emulator::Emulator};
use crate::tools;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
    /// Build core and alloc from source even if the target is installed
    #[arg(long)]
    build_std: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write the part of flash from which firmware/pdk-client takes its keys
    Keys(keys::Args),
}

pub(crate) fn run(args: Args) -> Result<()> {
    if let Some(Command::Keys(args)) = args.command {
        return keys::run(args);
    }
    let folder = tools::repository().join("target/firmware");
    fs::create_dir_all(&folder)?;
    qemu::install()?;
    let mut emulator = Emulator::start()?;
    let builder = Builder::new(&folder, args.build_std)?;

    let kems = kems::run(&builder, &mut emulator)?;
    let clients = client::run(&builder, &mut emulator, &folder.join("run"))?;

    let json = report::json(&kems, &clients);
    fs::write(folder.join("report.json"), format!("{json:#}\n"))?;
    if args.json {
        println!("{json:#}");
    } else {
        report::print(&json);
    }
    report::hold_targets(&json)
}
