//! Runs the tests on other processors, under qemu-user.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{install, tools};

const AARCH64: &str = "aarch64-unknown-linux-gnu";

/// The tests of these crates start their programs, which would then not be emulated. So each
/// program is run by itself instead.
const PROGRAMS: &[&str] = &["kemtls-cli", "kemtls-lab"];
/// This test starts its own binary again, which the host cannot run if it is for another processor.
const STARTS_ITSELF: &str = "the_example_serves_with_a_key_in_another_process";

#[derive(clap::Args)]
pub(crate) struct Args {
    machine: Machine,
    /// Only the tests of these crates
    #[arg(long, value_delimiter = ',', value_name = "CRATE,...")]
    only: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Machine {
    /// A Cortex-A72, built with the oldest Rust that kemtls supports
    Aarch64,
    /// An x86-64 of 2008, without AVX, AES-NI or carry-less multiplication
    Nehalem,
}

/// A test binary, or one of our programs.
struct Built {
    path: PathBuf,
    folder: PathBuf,
    is_test: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    install::system_packages(&["qemu-user"])?;
    let built = build(args.machine)?;
    let is_wanted = |name: &str| args.only.is_empty() || args.only.iter().any(|only| only == name);

    let mut passed = 0;
    for test in built.iter().filter(|built| built.is_test) {
        let name = test.folder.file_name().unwrap().to_string_lossy();
        if is_wanted(&name) && !PROGRAMS.contains(&&*name) {
            let count = tests(args.machine, test).with_context(|| format!("in {name}"))?;
            println!("{name:<16} {count:>4} passed");
            passed += count;
        }
    }

    let scratch = tempfile::tempdir()?;
    let lab = ["algorithms", "--all", "--quick", "--level=1", "--out=run"];
    for (package, name, arguments) in
        [("kemtls-cli", "kemtls", &["demo", "--all"][..]), ("kemtls-lab", "kemtls-lab", &lab)]
    {
        if is_wanted(package) {
            let program = built.iter().find(|built| built.path.ends_with(name));
            let program = program.with_context(|| format!("cargo built no {name}"))?;
            let mut command = args.machine.command(&program.path);
            tools::output(command.args(arguments).current_dir(&scratch))?;
            println!("{name} {} ran", arguments.join(" "));
            passed += 1;
        }
    }
    ensure!(passed > 0, "no crate is named {}", args.only.join(" or "));
    println!("{passed} passed, 0 failed");
    Ok(())
}

impl Machine {
    fn command(self, program: &Path) -> Command {
        let (emulator, options): (_, &[_]) = match self {
            Self::Aarch64 => {
                ("qemu-aarch64", &["-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"])
            }
            Self::Nehalem => ("qemu-x86_64", &["-cpu", "Nehalem"]),
        };
        let mut command = Command::new(emulator);
        command.args(options).arg(program);
        command
    }
}

fn tests(machine: Machine, test: &Built) -> Result<usize> {
    let mut command = machine.command(&test.path);
    if let Machine::Aarch64 = machine {
        command.args(["--skip", STARTS_ITSELF]);
    }
    let output = command.current_dir(&test.folder).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed:\n{text}{errors}", test.path.display());
    Ok(text.lines().filter(|line| line.ends_with(" ... ok")).count())
}

fn build(machine: Machine) -> Result<Vec<Built>> {
    let mut cargo = tools::cargo(".", "test");
    cargo.args(["--workspace", "--no-run"]);
    if let Machine::Aarch64 = machine {
        install::system_packages(&["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"])?;
        cargo.env("RUSTC", oldest_rustc()?).args(["--target", AARCH64]);
        cargo.args(["--exclude=xtask*", "--exclude=constant-time*"]);
        cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
        cargo.env("CARGO_TARGET_DIR", tools::repository().join("target/oldest"));
    }
    let crates = tools::repository().join("crates");
    let built = |message: &Value| {
        let folder = Path::new(message["manifest_path"].as_str()?).parent()?;
        folder.starts_with(&crates).then_some(Built {
            path: message["executable"].as_str()?.into(),
            folder: folder.into(),
            is_test: message["profile"]["test"] == true,
        })
    };
    Ok(tools::artifacts(&mut cargo, &[])?.iter().filter_map(built).collect())
}

fn oldest_rustc() -> Result<PathBuf> {
    let version = env!("CARGO_PKG_RUST_VERSION");
    let packages = format!("rust={version} rust-std-{AARCH64}={version}");
    install::from_conda_forge(&packages, &format!("rust-{version}"), "bin/rustc")
}
