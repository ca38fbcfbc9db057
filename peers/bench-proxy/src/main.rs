//! What `kemtls serve`, HAProxy, stunnel and a tokio-rustls proxy do for a second of their CPU time.

mod contestants;
mod rustls_proxy;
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

use contestants::{Contestant, Stack};
use work::Work;

const ROUNDS: usize = 21;

fn main() -> Result<()> {
    if let Some(settings) = env::var_os(rustls_proxy::SETTINGS) {
        return rustls_proxy::run(&settings.to_string_lossy());
    }
    kemtls_measure::main(|| {
        let stage = Stage::new(program()?)?;
        let contestants = contestants::start(&stage, backend(work::serve)?)?;
        let compare = |work, names| compare(names, work, &contestants);
        let connections = compare(Work::Connections, ["connections", "connections_vs_rustls"])?;
        let throughput = ["throughput", "throughput_vs_rustls"];
        let (down, up) = (compare(Work::Download, throughput)?, compare(Work::Upload, throughput)?);
        let worse = down.into_iter().zip(up).map(|(down, up)| Ratio::worst([down, up]));
        Ok(connections.into_iter().chain(worse).collect())
    })
}

/// The first contestant against the best of those on OpenSSL, and the best of those on rustls.
fn compare(names: [&'static str; 2], work: Work, contestants: &[Contestant]) -> Result<[Ratio; 2]> {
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
        eprintln!("{work_name:<12}{:<44}{:>8.0} {}", contestant.name, typical(rates), work.unit());
    }
    let against = |name, stack| {
        let peers = contestants.iter().zip(&rates).filter(|(peer, _)| peer.stack == stack);
        Ratio::worst(peers.map(|(_, theirs)| {
            let rounds = rates[0].iter().zip(theirs).map(|(&ours, &theirs)| [ours, theirs]);
            Ratio::of_rates(name, work.unit(), rounds)
        }))
    };
    Ok([against(names[0], Stack::OpenSsl), against(names[1], Stack::Rustls)])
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
