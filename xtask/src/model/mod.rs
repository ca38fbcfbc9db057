//! Runs the ProVerif models in `models/` with a prover that was built elsewhere, and compares each
//! result with the one in `models/runs.txt`.

mod results;
mod runs;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};

use self::runs::Run;
use crate::tools;

/// The parts of the protocol, each after those that it uses. The switches come before them all.
const PROTOCOL: [&str; 6] =
    ["primitives", "certificates", "messages", "client", "server", "network"];

/// An edit can make the prover search for ever. The longest run takes a small part of this.
const SECONDS_FOR_A_RUN: &str = "900";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// ProVerif 2.05, as a program
    #[arg(long, value_name = "PATH")]
    proverif: PathBuf,
    /// Make only the runs whose names hold one of these, such as 'fault'
    patterns: Vec<String>,
}

pub(crate) fn run(Args { proverif, patterns }: Args) -> Result<()> {
    ensure!(proverif.is_file(), "there is no prover at {}", proverif.display());
    let proverif = proverif.canonicalize()?;
    let mut runs = runs::parse(&read("runs.txt")?).context("in models/runs.txt")?;
    for pattern in &patterns {
        ensure!(runs.iter().any(|run| run.name.contains(pattern)), "no run's name holds {pattern}");
    }
    runs.retain(|run| patterns.is_empty() || patterns.iter().any(|it| run.name.contains(it)));

    let logs = tools::repository().join("target/models");
    fs::create_dir_all(&logs)?;
    let mut failed = Vec::new();
    for run in &runs {
        let (name, start) = (&run.name, Instant::now());
        match prove(&proverif, run, &logs) {
            Ok(count) => {
                let seconds = start.elapsed().as_secs();
                println!("{name:<40} {count:>2} {:<5} in {seconds} s", run.verdict().to_string());
            }
            Err(error) => {
                println!("{name:<40} FAILED: {error:#}");
                failed.push(name.as_str());
            }
        }
    }
    println!("Each run's output, with its traces, is in {}", logs.display());
    ensure!(failed.is_empty(), "these runs failed: {}", failed.join(" "));
    Ok(())
}

/// Makes one run, and counts its queries if each had the expected result.
fn prove(proverif: &Path, run: &Run, logs: &Path) -> Result<usize> {
    let file = read(&format!("queries/{}.pv", run.queries))?;
    let (asked, names) = run.asked(&file)?;
    let queries = logs.join(format!("{}.pv", run.name));
    fs::write(&queries, asked)?;
    let switches = logs.join(format!("{}.pvl", run.name));
    fs::write(&switches, run.switched_on(&read("protocol/switches.pvl")?)?)?;

    let mut prover = Command::new("timeout");
    prover.current_dir(models()).args(["--foreground", SECONDS_FOR_A_RUN]).arg(proverif);
    for setting in ["simplifyProcess", "verboseGoalReachable", "displayDerivation"] {
        prover.args(["-set", setting, "false"]);
    }
    prover.arg("-lib").arg(switches);
    for part in PROTOCOL {
        prover.arg("-lib").arg(format!("protocol/{part}.pvl"));
    }
    prover.arg("-lib").arg(format!("search/{}.pvl", run.search)).arg(queries);
    // OCaml's collector runs less often and never compacts, which trades memory for time.
    prover.env("OCAMLRUNPARAM", "o=200,O=1000000");

    let log = logs.join(format!("{}.log", run.name));
    let file = fs::File::create(&log)?;
    let status =
        prover.stdout(file.try_clone()?).stderr(file).status().context("cannot run timeout")?;
    match status.code() {
        Some(0) => {
            let output = fs::read(log)?;
            results::compare(&names, run.verdict(), &String::from_utf8_lossy(&output))?;
            Ok(names.len())
        }
        Some(124) => bail!("the prover did not end in {SECONDS_FOR_A_RUN} s"),
        _ => bail!("the prover failed ({status}); see the end of {}", log.display()),
    }
}

fn models() -> PathBuf {
    tools::repository().join("models")
}

fn read(name: &str) -> Result<String> {
    fs::read_to_string(models().join(name)).with_context(|| format!("cannot read models/{name}"))
}

#[cfg(test)]
mod tests {
    use super::{results::Verdict, *};

    #[test]
    fn each_run_fits_the_models_and_each_switch_and_query_has_a_run() {
        let runs = runs::parse(&read("runs.txt").unwrap()).unwrap();
        let switches = read("protocol/switches.pvl").unwrap();
        let mut asked = Vec::new();
        for run in &runs {
            run.switched_on(&switches).unwrap();
            read(&format!("search/{}.pvl", run.search)).unwrap();
            let queries = read(&format!("queries/{}.pv", run.queries)).unwrap();
            let (_, names) = run.asked(&queries).unwrap();
            asked.extend(names.into_iter().map(String::from));
            // Only a proof expects true, and no proof has just one client or server.
            let is_proof = run.name.starts_with("proof");
            assert_eq!(run.verdict() == Verdict::True, is_proof, "{}", run.name);
            assert!(!is_proof || !run.on.iter().any(|on| on.starts_with("one_")), "{}", run.name);
        }
        for line in switches.lines().filter_map(|line| line.strip_prefix("letfun ")) {
            let switch = line.split(' ').next().unwrap();
            assert!(runs.iter().any(|run| run.on.iter().any(|on| on == switch)), "{switch}");
        }
        for file in fs::read_dir(models().join("queries")).unwrap() {
            let text = fs::read_to_string(file.unwrap().path()).unwrap();
            for query in text.split("(* query ").skip(1) {
                let name = query.split([':', ' ']).next().unwrap();
                assert!(asked.iter().any(|it| it == name), "{name}");
            }
        }
    }
}
