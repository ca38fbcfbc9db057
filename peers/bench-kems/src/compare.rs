//! Times implementations of one KEM in turns, and finds the fastest peer.
//!
//! All do the same work: they make a key pair, encapsulate to the public key's bytes, and
//! decapsulate with whatever form of the private key they kept from making it. Each times a batch
//! of calls by its own CPU clock, after a call that warms the caches.

use anyhow::Result;
use kemtls_external::Op;
use kemtls_measure::{Ratio, median};

const ROUNDS: usize = 31;
const BATCH: usize = 32;

pub struct Implementation {
    pub name: String,
    /// Does an operation so many times, and gives the microseconds of all the calls together.
    pub time: Box<dyn FnMut(Op, usize) -> Result<f64>>,
}

/// The microseconds of one key generation, encapsulation and decapsulation.
type Times = [f64; 3];

/// Our ratio against the fastest of `peers`. The times of all go to standard error.
pub fn compare(
    name: &'static str,
    ours: Implementation,
    peers: Vec<Implementation>,
) -> Result<Ratio> {
    let all = [ours].into_iter().chain(peers);
    let mut all: Vec<(Implementation, Vec<Times>)> = all.map(|one| (one, Vec::new())).collect();
    for _ in 0..ROUNDS {
        for (implementation, rounds) in &mut all {
            rounds.push(implementation.round()?);
        }
    }
    for (implementation, rounds) in &all {
        let step = |step| format!("{:>9.1}", median(rounds.iter().map(|times| times[step])));
        eprintln!("{name:<11}{}  {}", [0, 1, 2].map(step).concat(), implementation.name);
    }

    let total = |times: &Times| times.iter().sum();
    let (_, ours) = &all[0];
    let ratio = Ratio::worst(all[1..].iter().map(|(peer, theirs)| {
        let rounds = ours.iter().zip(theirs).map(|(ours, theirs)| [total(ours), total(theirs)]);
        Ratio::of_costs(name, "µs", rounds).against(&peer.name)
    }));
    Ok(ratio)
}

impl Implementation {
    fn round(&mut self) -> Result<Times> {
        let mut times = Times::default();
        for (op, time) in Op::ALL.into_iter().zip(&mut times) {
            (self.time)(op, 1)?;
            *time = (self.time)(op, BATCH)? / BATCH as f64;
        }
        Ok(times)
    }
}
