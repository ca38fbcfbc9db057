//! What `kemtls serve`, HAProxy and stunnel do for a second of their CPU time.

mod contestants;
mod work;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use kemtls_measure::{Ratio, median};
use kemtls_proxy_trials::{Stage, backend};

use contestants::Contestant;
use work::Work;

const ROUNDS: usize = 11;

fn main() -> Result<()> {
    kemtls_measure::main(|| {
        let stage = Stage::new(program()?)?;
        let contestants = contestants::start(&stage, backend(work::serve)?)?;
        let connections = compare("connections", 1.3, Work::Connections, &contestants)?;
        let down = compare("throughput", 1.0, Work::Download, &contestants)?;
        let up = compare("throughput", 1.0, Work::Upload, &contestants)?;
        Ok(vec![connections, if down.value < up.value { down } else { up }])
    })
}

/// The first contestant against the best of the others.
fn compare(
    name: &'static str,
    target: f64,
    work: Work,
    contestants: &[Contestant],
) -> Result<Ratio> {
    let mut rates = vec![Vec::new(); contestants.len()];
    // The first round warms them up, and each starts with another contestant.
    for round in 0..=ROUNDS {
        for index in (0..contestants.len()).map(|index| (index + round) % contestants.len()) {
            let rate = rate(&contestants[index], work);
            let rate =
                rate.with_context(|| format!("{work:?} through {}", contestants[index].name))?;
            rates[index].extend((round > 0).then_some(rate));
        }
    }
    let typical = |rates: &Vec<f64>| median(rates.iter().copied());
    for (contestant, rates) in contestants.iter().zip(&rates) {
        let work_name = format!("{work:?}");
        eprintln!("{work_name:<12}{:<26}{:>8.0} {}", contestant.name, typical(rates), work.unit());
    }
    let (ours, others) = rates.split_first().context("no contestant")?;
    let best = others.iter().max_by(|a, b| typical(a).total_cmp(&typical(b))).context("no peer")?;
    let value = median(ours.iter().zip(best).map(|(ours, theirs)| ours / theirs));
    Ok(Ratio { name, value, target, ours: typical(ours), theirs: typical(best), unit: work.unit() })
}

fn rate(contestant: &Contestant, work: Work) -> Result<f64> {
    let before = contestant.process.cpu_time()?;
    let amount = work.run(contestant)?;
    // Closing the last connections, and logging them, is part of the work.
    thread::sleep(Duration::from_millis(30));
    Ok(amount / (contestant.process.cpu_time()? - before).as_secs_f64())
}

/// The program in `KEMTLS`, or else a release build of ours.
fn program() -> Result<PathBuf> {
    if let Some(program) = env::var_os("KEMTLS") {
        return Ok(program.into());
    }
    let build = Command::new(env!("CARGO"))
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))
        .args(["build", "--release", "--locked", "--package=kemtls-cli"])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(build.status.success(), "cannot build kemtls");
    let messages =
        serde_json::Deserializer::from_slice(&build.stdout).into_iter::<serde_json::Value>();
    let programs =
        messages.flatten().filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    programs.last().context("cargo built no program")
}
