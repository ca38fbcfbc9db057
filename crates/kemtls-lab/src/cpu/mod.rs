//! `cpu`: what hybrid key exchange costs over classical, after Intel's study of s2n-tls.

mod handshake;
mod meter;
mod present;
mod profile;

use anyhow::Result;
use kemtls_traits::Algorithms;
use serde::{Deserialize, Serialize};

use self::{
    handshake::{PARTS, Peers},
    meter::{Cost, Meter},
    profile::Stacks,
};
pub(crate) use self::{
    present::present,
    profile::{Args as ProfileArgs, run as run_profiler},
};
use crate::{
    interrupt,
    progress::Progress,
    run::{self, Lab},
    stats::{Difference, Summary},
    status,
    timing::on_a_deep_stack,
};

const KEY: &str = "cpu";
const WARM_UP_ROUNDS: u32 = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The group to compare with
    #[arg(long, value_name = "GROUP", default_value = "X25519")]
    classical: String,
    /// The group whose extra cost is measured
    #[arg(long, value_name = "GROUP", default_value = "X25519MLKEM768")]
    hybrid: String,
    /// The server's key, the same for both. A KEM makes the handshake KEMTLS
    #[arg(long, value_name = "ALG", default_value = "ECDSA-P256")]
    auth: String,
    /// Handshakes with each group [default: 2000, or 200 with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    runs: Option<u32>,
    /// CPU time for each flame graph, or 0 for none [default: 10, or 1 with --quick]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(..=600))]
    profile: Option<u32>,
    /// Take fewer samples
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    output: run::Options,
}

/// The object `cpu` in `results.json`.
#[derive(Clone, Serialize, Deserialize)]
struct Study {
    classical: Candidate,
    hybrid: Candidate,
    authentication: String,
    why_no_cycles: Option<String>,
    parts: Vec<Part>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Candidate {
    name: String,
    status: String,
    /// How often the profiler met each stack.
    #[serde(default)]
    stacks: Stacks,
}

#[derive(Clone, Serialize, Deserialize)]
struct Part {
    side: String,
    operation: String,
    us: Comparison,
    cycles: Option<Comparison>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Comparison {
    classical: Summary,
    hybrid: Summary,
    extra: Difference,
}

/// What each of [`PARTS`] cost, with the classical group and with the hybrid one.
type Round = [[Cost; PARTS.len()]; 2];

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<()> {
    let groups = [table.group(&args.classical)?, table.group(&args.hybrid)?];
    let authentication = table.key_algorithm(&args.auth)?;
    let runs = args.runs.unwrap_or(if args.quick { 200 } else { 2000 });
    let seconds = args.profile.unwrap_or(if args.quick { 1 } else { 10 });
    let [classical, hybrid] = groups.map(|group| Candidate {
        name: group.info.name.into(),
        status: status::of(&group.info),
        stacks: Stacks::new(),
    });
    let mut study = Study {
        classical,
        hybrid,
        authentication: authentication.to_string(),
        why_no_cycles: None,
        parts: Vec::new(),
    };
    Lab::run(table, &args.output, |lab| {
        on_a_deep_stack(|| {
            measure(lab, &mut study, &Peers::new(table, groups, authentication)?, runs)
        })?;
        if seconds > 0 && !interrupt::requested() {
            let progress = Progress::new("profiling", 2);
            for candidate in [&mut study.classical, &mut study.hybrid] {
                progress.step(&candidate.name);
                match profile::in_a_child(&candidate.name, &study.authentication, seconds) {
                    Ok(stacks) => candidate.stacks = stacks,
                    Err(error) => {
                        lab.warn(format!("no flame graph of {}: {error:#}", candidate.name))
                    }
                }
            }
            lab.put(KEY, &study)?;
        }
        Ok(())
    })
}

fn measure(lab: &mut Lab, study: &mut Study, peers: &[Peers; 2], runs: u32) -> Result<()> {
    let (mut meter, why_no_cycles) = Meter::with_cycles();
    study.why_no_cycles = why_no_cycles;
    let mut rng = lab.rng();
    let mut rounds: Vec<Round> = Vec::new();
    let progress = Progress::new("handshakes", runs);
    for index in (0..WARM_UP_ROUNDS + runs).take_while(|_| !interrupt::requested()) {
        let mut round = Round::default();
        let mut order: Vec<_> = round.iter_mut().zip(peers).collect();
        rng.shuffle(&mut order);
        for (costs, peers) in order {
            *costs = peers.measure(&mut meter)?;
        }
        if index >= WARM_UP_ROUNDS {
            rounds.push(round);
            progress.step("");
            lab.checkpoint(KEY, || Study { parts: summarise(&rounds), ..study.clone() })?;
        }
    }
    if rounds.is_empty() {
        return Ok(());
    }
    study.parts = summarise(&rounds);
    lab.check_noise(study.parts.iter().map(|part| (&part.operation, &part.us.hybrid)));
    lab.put(KEY, study)
}

fn summarise(rounds: &[Round]) -> Vec<Part> {
    let part = |(index, (side, operation)): (usize, (&str, &str))| {
        let compare = |figure: fn(&Cost) -> Option<f64>| {
            let pair = |[a, b]: &Round| Some((figure(a.get(index)?)?, figure(b.get(index)?)?));
            let (classical, hybrid): (Vec<f64>, Vec<f64>) = rounds.iter().filter_map(pair).unzip();
            Some(Comparison {
                classical: Summary::of(&classical)?,
                hybrid: Summary::of(&hybrid)?,
                extra: Difference::paired(&classical, &hybrid)?,
            })
        };
        Some(Part {
            side: side.into(),
            operation: operation.into(),
            us: compare(|cost| Some(cost.microseconds))?,
            cycles: compare(|cost| cost.cycles),
        })
    };
    PARTS.into_iter().enumerate().filter_map(part).collect()
}
