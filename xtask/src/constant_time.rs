//! Looks for timing leaks in `xtask/constant-time`, built as the product is shipped.
//!
//! Valgrind follows secrets through the kernels that it can run. It cannot run AVX-512, so that
//! kernel is traced in an emulator, and the fastest kernel that this CPU has is timed.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{emulator, tools, valgrind};

/// The cases from `kemtls-kernels`, which has only AVX-512 code.
const KERNELS: &[&str] = &["x25519", "ml-kem"];
const KEMS: [&str; 6] = ["HQC-1", "BIKE-L1", "HQC-3", "BIKE-L3", "HQC-5", "BIKE-L5"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Trace every level and not just the first, and time twenty times as long
    #[arg(long)]
    thorough: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let selection = ["--release", "--package=constant-time", "--bin=constant-time"];
    let program = tools::built(tools::cargo(".", "build").args(selection))?;
    emulator::ensure_inlined(&program)?;
    valgrind::follow_secrets(&program, &["kernels"])?;

    let kernels = tools::output(Command::new(&program).arg("kernels"))?;
    let fastest = kernels.lines().next().context("there is no kernel to time")?;
    let pairs = if args.thorough { "8000" } else { "400" };
    for case in [&[fastest], KERNELS].concat() {
        let timed = Command::new(&program).args(["timed", case, pairs]).status()?;
        ensure!(timed.success(), "the timing test of {case} failed");
    }

    let program = emulator::built(tools::cargo(".", "rustc").args(selection))?;
    compare_traces(&program, if args.thorough { &KEMS } else { &KEMS[..2] })
}

fn compare_traces(program: &Path, kems: &[&str]) -> Result<()> {
    let both = |case: &str| -> Result<[Trace; 2]> {
        Ok([trace(program, case, "1", kems)?, trace(program, case, "2", kems)?])
    };
    for leak in valgrind::PLANTED_LEAKS {
        let [first, second] = both(leak)?;
        ensure!(first != second, "the trace missed the {leak}");
    }
    println!("the trace catches a planted branch and a planted address");

    for case in [&["avx512"], KERNELS].concat() {
        let [first, second] = both(case)?;
        ensure!(
            first == second,
            "the {case} kernel's trace depends on a secret: {first:?}, {second:?}"
        );
        let Trace { instructions, accesses, .. } = first;
        let what = if case == "avx512" { kems.join(", ") } else { "all operations".into() };
        println!(
            "{case:<9}traced: {what} take the same {instructions} instructions and {accesses} accesses"
        );
    }
    Ok(())
}

/// What happened between the program's two marks.
#[derive(Debug, PartialEq)]
struct Trace {
    instructions: u64,
    accesses: u64,
    /// Of the accesses' directions, addresses and lengths, in order.
    digest: u64,
}

fn trace(program: &Path, case: &str, secret: &str, kems: &[&str]) -> Result<Trace> {
    let (mut stops, mut accesses, mut digest) = (Vec::new(), 0, DefaultHasher::new());
    let commands = "continue\ntrace-mem on\ncontinue\ntrace-mem off\ncontinue";
    emulator::run(program, &[&["traced", case, secret], kems].concat(), commands, |line| {
        if let Some(time) = line.strip_prefix("Next at t=") {
            stops.extend(time.parse::<u64>().ok());
        } else if let Some((access, _data)) = line.split_once(')')
            && line.starts_with("[CPU0 ")
        {
            access.hash(&mut digest);
            accesses += 1;
        }
    })?;
    let [_reset, start, end] = stops[..] else { bail!("Bochs did not stop at the two marks") };
    ensure!(accesses > 0, "Bochs logged no access to memory");
    Ok(Trace { instructions: end - start, accesses, digest: digest.finish() })
}
