//! Two groups against each other: how that is measured, and what is stored.

use anyhow::Result;
use kemtls_traits::{Group, KeyAlgorithm};
use serde::{Deserialize, Serialize};

use super::{
    handshake::{Kind, PARTS, Peers},
    meter::{Cost, Meter},
    profile::{self, Stacks},
};
use crate::{
    interrupt,
    progress::Progress,
    run::Lab,
    samples::Series,
    stats::{Difference, Summary},
    status::{self, AlgorithmStatus},
    timing::on_a_deep_stack,
};

const WARM_UP_ROUNDS: u32 = 5;
/// The results keep the single figures of so many runs.
const RUNS_KEPT: usize = 100_000;

pub(crate) struct Plan {
    pub(crate) kind: Kind,
    /// The classical one, and the hybrid.
    pub(crate) groups: [&'static Group; 2],
    pub(crate) authentication: KeyAlgorithm,
    pub(crate) runs: u32,
    /// A run's figures are the medians of so many with each group.
    pub(crate) handshakes: u32,
    /// For each flame graph.
    pub(crate) profile_seconds: u32,
}

/// An object such as `cpu` in `results.json`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Study {
    pub(crate) classical: Candidate,
    pub(crate) hybrid: Candidate,
    pub(super) authentication: String,
    /// The status of that key. The first results had none.
    certificate: Option<AlgorithmStatus>,
    pub(super) why_no_cycles: Option<String>,
    /// The whole handshake comes first.
    pub(crate) parts: Vec<Part>,
    pub(crate) handshakes_per_run: Option<u32>,
    /// Where a run has several handshakes: the whole one's time with each group.
    #[serde(default)]
    pub(crate) runs_us: Vec<[f64; 2]>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Candidate {
    #[serde(flatten)]
    pub(crate) group: AlgorithmStatus,
    /// How often the profiler met each stack.
    #[serde(default)]
    pub(super) stacks: Stacks,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(super) side: String,
    pub(super) operation: String,
    pub(crate) us: Comparison,
    pub(crate) cycles: Option<Comparison>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub(crate) classical: Summary,
    pub(crate) hybrid: Summary,
    pub(crate) extra: Difference,
}

impl Comparison {
    /// `None` after too few runs to tell.
    pub(crate) fn is_significant(&self) -> Option<bool> {
        self.classical.allows_a_test().then_some(self.extra.excludes_zero())
    }
}

/// What each part cost, with the classical group and with the hybrid one.
type Round = [[Cost; PARTS]; 2];

impl Study {
    /// These groups, and the certificate's key.
    pub(crate) fn about(&self, groups: &[&Candidate]) -> Vec<AlgorithmStatus> {
        let groups = groups.iter().map(|candidate| candidate.group.clone());
        status::distinct(groups.chain(self.certificate.clone()))
    }

    pub(crate) fn about_both(&self) -> Vec<AlgorithmStatus> {
        self.about(&[&self.classical, &self.hybrid])
    }
}

impl Plan {
    /// Measures and profiles, and stores a [`Study`] under `key`.
    pub(crate) fn carry_out(&self, lab: &mut Lab, key: &str) -> Result<()> {
        let mut study = on_a_deep_stack(|| self.measure(lab, key))?;
        if self.profile_seconds == 0 || interrupt::requested() {
            return Ok(());
        }
        let progress = Progress::new("profiling", 2);
        for Candidate { group, stacks } in [&mut study.classical, &mut study.hybrid] {
            let name = &group.name;
            progress.step(name);
            match profile::in_a_child(self.kind, name, &study.authentication, self.profile_seconds)
            {
                Ok(sampled) => *stacks = sampled,
                Err(error) => lab.warn(format!("no flame graph of {name}: {error:#}")),
            }
        }
        lab.put(key, &study)
    }

    fn measure(&self, lab: &mut Lab, key: &str) -> Result<Study> {
        let peers = Peers::new(lab.algorithms, self.kind, self.groups, self.authentication)?;
        let (mut meter, why_no_cycles) = Meter::with_cycles();
        let mut rng = lab.rng();
        let mut rounds = |count: u32| -> Result<Vec<Round>> {
            let each = (0..count).take_while(|_| !interrupt::requested()).map(|_| {
                let mut round = Round::default();
                let mut order: Vec<_> = round.iter_mut().zip(&peers).collect();
                rng.shuffle(&mut order);
                for (costs, peers) in order {
                    *costs = peers.measure(&mut meter)?;
                }
                Ok(round)
            });
            each.collect()
        };
        rounds(WARM_UP_ROUNDS)?;
        let (mut runs, progress) = (Vec::new(), Progress::new("handshakes", self.runs));
        for _ in 0..self.runs {
            let Some(run) = medians(&rounds(self.handshakes)?) else { break };
            runs.push(run);
            progress.step("");
            lab.checkpoint(key, || self.study(&runs, &why_no_cycles))?;
        }
        let study = self.study(&runs, &why_no_cycles);
        if !runs.is_empty() {
            lab.check_noise(study.parts.iter().map(|part| (&part.operation, &part.us.hybrid)));
            lab.add_samples(self.series(key, &runs))?;
            lab.put(key, &study)?;
        }
        Ok(study)
    }

    fn series(&self, key: &str, runs: &[Round]) -> Vec<Series> {
        let mut all = Vec::new();
        for (which, group) in self.groups.iter().enumerate() {
            for (part, (side, operation)) in self.kind.parts().into_iter().enumerate() {
                let costs = runs.iter().take(RUNS_KEPT).filter_map(|run| run.get(which)?.get(part));
                let of = Series::new(key, group.info.name, side);
                all.push(of.with((operation, "us"), costs.map(|cost| cost.microseconds)));
            }
        }
        all
    }

    fn study(&self, runs: &[Round], why_no_cycles: &Option<String>) -> Study {
        let [classical, hybrid] = self.groups.map(|group| Candidate {
            group: AlgorithmStatus::of(&group.info),
            stacks: Stacks::new(),
        });
        let listed = runs.iter().filter(|_| self.handshakes > 1);
        Study {
            classical,
            hybrid,
            authentication: self.authentication.to_string(),
            certificate: Some(AlgorithmStatus::of(self.authentication.info())),
            why_no_cycles: why_no_cycles.clone(),
            parts: summarise(self.kind, runs),
            handshakes_per_run: Some(self.handshakes),
            runs_us: listed.map(|run| run.map(|[whole, ..]| whole.microseconds)).collect(),
        }
    }
}

/// `None` of no rounds.
fn medians(rounds: &[Round]) -> Option<Round> {
    let mut medians = Round::default();
    for (index, median) in medians.as_flattened_mut().iter_mut().enumerate() {
        let costs = rounds.iter().filter_map(|round| round.as_flattened().get(index).copied());
        *median = Cost::median(&costs.collect::<Vec<_>>())?;
    }
    Some(medians)
}

fn summarise(kind: Kind, rounds: &[Round]) -> Vec<Part> {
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
    kind.parts().into_iter().enumerate().filter_map(part).collect()
}
