//! Hybrid KEMTLS with the KEMs of NIST's fourth round, after Nascimento (UFSC, 2024).

mod findings;
pub(super) mod future_work;
mod published;
mod savings;
mod sizes;
mod view;

use std::time::{Duration, Instant};

use anyhow::Result;
use kemtls_traits::Algorithms;

pub(super) use view::present;

use crate::{
    algorithms::{self, Effort, Subject},
    handshakes::{
        self, Row,
        path::{self, Record},
    },
    interrupt,
    run::{Finished, Lab, Options},
    setup::{Savings, Setup},
};
use published::LEVELS;

pub(super) const NAME: &str = "hybrid-kemtls";
/// Where the results have the set-ups that are ours and not the study's.
pub(super) const SAVINGS_KEY: &str = "smaller_flights";
const BOTH: Savings = Savings { known_issuers: true, kept_certificate: true };
const QUICK_RUNS: u32 = 11;
/// No round of a quick run starts after this.
const QUICK_TIME: Duration = Duration::from_secs(95);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Handshakes for each set-up [default: 1000, or 100 with --future-work]
    #[arg(long, value_name = "N", value_parser = handshakes::runs())]
    runs: Option<u32>,
    /// End within two minutes, after up to 11 runs; with --future-work, make 6 runs
    #[arg(long)]
    quick: bool,
    /// Use the study's own HQC of 2023 and round-3 Dilithium, from the archive
    #[arg(long)]
    original: bool,
    #[command(flatten)]
    future_work: future_work::Flags,
    #[command(flatten)]
    path: path::Flags,
    #[command(flatten)]
    output: Options,
}

pub(super) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let studied = setups(table, args.original)?;
    if args.future_work.is_asked_for() {
        return future_work::run(args, studied, table);
    }
    let (started, setups) = (Instant::now(), with_smaller_flights(studied));
    let runs = args.runs.unwrap_or(if args.quick { QUICK_RUNS } else { 1000 });
    Lab::run(table, &args.output, |lab| {
        let path = args.path.open(table, lab.seed())?;
        let effort = if args.quick { Effort::Quick } else { Effort::Full };
        if !algorithms::measure(lab, &subjects(table, args.original)?, effort)?.is_empty() {
            lab.put(super::KEY, NAME)?;
        }
        if interrupt::requested() {
            return Ok(());
        }
        let clients = handshakes::prepare(&path, &setups, table)?;
        let has_time = |done| done == 0 || !args.quick || started.elapsed() < QUICK_TIME;
        handshakes::measure(lab, &clients, |done| done < runs && has_time(done), runs, store)
    })
}

fn store(lab: &mut Lab, rows: &[Row], links: &[Record]) -> Result<()> {
    handshakes::store_links(lab, links)?;
    let (classical, studied): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.setup.classical);
    let (studied, ours): (Vec<&Row>, Vec<_>) =
        studied.into_iter().partition(|row| row.setup.savings == Savings::default());
    lab.put(handshakes::KEY, &studied)?;
    lab.put(SAVINGS_KEY, &ours)?;
    lab.put(handshakes::BASELINES_KEY, &classical)
}

fn subjects(table: &Algorithms, original: bool) -> Result<Vec<Subject>> {
    let algorithms = LEVELS.iter().flat_map(published::Level::algorithms);
    algorithms.map(|algorithm| Ok(table.key_algorithm(algorithm.name(original))?.into())).collect()
}

/// A classical one, the 12 without caches, and the 18 with.
fn setups(table: &Algorithms, original: bool) -> Result<Vec<Setup>> {
    let [_, issuer, root] = LEVELS.each_ref().map(|level| level.dilithium.name(original));
    let (issuer, root) = (table.signature(issuer)?, table.signature(root)?);
    let mut setups = vec![Setup::classical(table)?];
    for cached in [false, true] {
        for level in &LEVELS {
            for exchange in [&level.hqc, &level.bike] {
                let keys =
                    [Some(exchange), cached.then_some(&level.mceliece), Some(&level.dilithium)];
                for key in keys.into_iter().flatten() {
                    setups.push(Setup {
                        name: format!("L{}-{}-{}", level.number, exchange.short, key.short),
                        group: table.group(exchange.name(original))?,
                        key: table.key_algorithm(key.name(original))?,
                        client_key: None,
                        issuer,
                        root,
                        cached,
                        mutual: false,
                        savings: Savings::default(),
                    });
                }
            }
        }
    }
    Ok(setups)
}

/// Adds ours: the 6 of KEMTLS with a known issuer, and the 12 of PDK with a kept client certificate.
fn with_smaller_flights(mut setups: Vec<Setup>) -> Vec<Setup> {
    let with_kems = setups.iter().filter(|setup| setup.protocol() != kemtls::Protocol::Tls13);
    let ours = with_kems.map(|setup| Setup { mutual: setup.cached, ..setup.clone() }.saving(BOTH));
    setups.extend(ours.collect::<Vec<_>>());
    setups
}

/// From a set-up's name, such as L3-BIKE-DIL. The classical one has none.
fn level_of(name: &str) -> Option<u8> {
    name.strip_prefix('L')?.split_once('-')?.0.parse().ok()
}
