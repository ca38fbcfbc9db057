//! The figures of the proof of possession that are no ratios, in wall time. `cargo xtask possession
//! --figures` runs this, with the path of the Go program.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use kemtls_bench_possession::{prove, prove_and_verify, threads, verify, wall};
use kemtls_measure::median;
use kemtls_pop::{Kernel, Parameters};

fn main() -> Result<()> {
    let go_program = std::env::args().nth(1).context("give the path of the Go program")?;
    println!("kernel: {:?}", Kernel::fastest());

    // First, so that the process's peak is this proof's.
    let largest = Parameters::new("FrodoKEM-640", 65536)?;
    let (time, _) = wall(|| prove(largest, threads(0)))?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    println!("{largest}, every core: proved in {:.1} s, peak memory {}\n", time / 1e3, peak.trim());

    println!("prove / verify on one thread, ms");
    for parameters in Parameters::all().filter(|parameters| parameters.parties() <= 256) {
        let round = |_| {
            let (proving, key) = wall(|| prove(parameters, threads(1)))?;
            Ok([proving, wall(|| verify(parameters, &key, threads(1)))?.0])
        };
        let times = (0..3).map(round).collect::<Result<Vec<_>>>()?;
        let [proving, verifying] = [0, 1].map(|i| median(times.iter().map(|time| time[i])));
        println!("{:<36}{proving:>8.1} /{verifying:>8.1}", parameters.to_string());
    }

    println!("\nwhat Go adds to proving plus verifying");
    for (kem, parties, rounds) in
        [("ML-KEM-512", 32, 201), ("ML-KEM-768", 256, 41), ("FrodoKEM-640", 256, 15)]
    {
        let parameters = Parameters::new(kem, parties)?;
        let cost = binding_cost(&go_program, parameters, rounds)?;
        println!("{:<36}{:>+7.1}%", parameters.to_string(), 100.0 * cost);
    }
    Ok(())
}

/// The median over interleaved rounds of Go's time over Rust's, less one.
fn binding_cost(program: &str, parameters: Parameters, rounds: usize) -> Result<f64> {
    let mut command = Command::new(program);
    let mut go = command
        .args(["time", parameters.oid()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut ask = go.stdin.take().context("no pipe")?;
    let mut answers = BufReader::new(go.stdout.take().context("no pipe")?).lines();
    let round = |_| {
        let (rust, ()) = wall(|| prove_and_verify(parameters, threads(1)))?;
        ask.write_all(b"\n")?;
        let microseconds: f64 = answers.next().context("the Go program ended")??.parse()?;
        Ok(microseconds / 1e3 / rust - 1.0)
    };
    let costs = (0..rounds).map(round).collect::<Result<Vec<_>>>();
    drop(ask);
    go.wait()?;
    Ok(median(costs?))
}
