//! Compares a job's cost at two sizes, of which one is ten times the other.

use std::time::Duration;

use anyhow::{Result, bail};

use super::desk::{Cost, Desk, Server, mebibytes};

/// A job is repeated for this much CPU time, so that the kernel's coarse ticks move a ratio by a
/// tenth at most.
const ENOUGH: Duration = Duration::from_millis(200);

/// A comparison fails only if it fails this many times in a row, since one may be noise.
const ATTEMPTS: usize = 4;

/// How a cost may grow. The value is the ratio at which it fails; quadratic growth would give 100.
#[derive(Clone, Copy)]
pub(super) enum Growth {
    Flat = 3,
    Linear = 25,
}

/// Fails if the time or the memory grows faster than allowed. `measure` gets 0 for the smaller
/// size, and 1 for the larger.
pub(super) fn compare(
    job: &str,
    [in_time, in_memory]: [Growth; 2],
    mut measure: impl FnMut(usize) -> Result<Cost>,
) -> Result<()> {
    for _ in 0..ATTEMPTS {
        let (small, large) = (measure(0)?, measure(1)?);
        let time = large.cpu.div_duration_f64(small.cpu);
        let memory = large.memory as f64 / small.memory as f64;
        let [small_ms, large_ms] = [small, large].map(|cost| cost.cpu.as_secs_f64() * 1000.0);
        let [small_mib, large_mib] = [small, large].map(|cost| mebibytes(cost.memory));
        println!(
            "  {job:<52} {small_ms:>7.1} to {large_ms:>7.1} ms, x{time:<4.1} \
             {small_mib:>5.1} to {large_mib:>5.1} MiB, x{memory:.1}"
        );
        if time < f64::from(in_time as u8) && memory < f64::from(in_memory as u8) {
            return Ok(());
        }
    }
    bail!("{job}: its cost grows faster than the job")
}

/// The mean cost of a command, which may differ from run to run.
pub(super) fn of_command(desk: &Desk, mut line: impl FnMut() -> String) -> Result<Cost> {
    let (mut total, mut runs) = (Cost { cpu: Duration::ZERO, memory: 0 }, 0);
    while total.cpu < ENOUGH {
        let Cost { cpu, memory } = desk.ok(&line())?;
        (total, runs) = (Cost { cpu: total.cpu + cpu, memory: total.memory.max(memory) }, runs + 1);
    }
    Ok(Cost { cpu: total.cpu / runs, ..total })
}

/// What one request costs a server, after the first.
pub(super) fn of_request(server: &Server, mut request: impl FnMut() -> Result<()>) -> Result<Cost> {
    request()?;
    let (before, mut runs) = (server.cost()?.cpu, 0);
    loop {
        request()?;
        runs += 1;
        let Cost { cpu, memory } = server.cost()?;
        if cpu - before >= ENOUGH {
            return Ok(Cost { cpu: (cpu - before) / runs, memory });
        }
    }
}
