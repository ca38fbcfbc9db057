//! HQC and BIKE against the fastest of their peers: two libraries that are linked here, and any
//! programs that `--peer` names. A ratio is the peer's CPU time for an exchange over ours.

mod compare;
mod linked;
mod programs;

use std::path::PathBuf;

use anyhow::{Context, Result};
use hqc_kem::{Hqc128Params, Hqc192Params, Hqc256Params};
use kemtls_codes::{Kem, Kernel};
use kemtls_measure::Ratio;
use oqs::kem::Algorithm;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use self::{
    compare::{Implementation, compare},
    programs::{Programs, Sizes},
};

/// A ratio's name, our KEM, and the library that is always among its peers.
type Case = (&'static str, Kem, fn() -> Result<Implementation>);

fn main() -> Result<()> {
    kemtls_measure::main_with_peers(run)
}

fn run(paths: &[PathBuf]) -> Result<Vec<Ratio>> {
    let mut cases: Vec<Case> = vec![
        ("hqc1", Kem::HQC_1, linked::hqc_kem::<Hqc128Params, 16>),
        ("hqc3", Kem::HQC_3, linked::hqc_kem::<Hqc192Params, 24>),
        ("hqc5", Kem::HQC_5, linked::hqc_kem::<Hqc256Params, 32>),
        ("bike1", Kem::BIKE_L1, || linked::liboqs(Algorithm::BikeL1)),
        ("bike3", Kem::BIKE_L3, || linked::liboqs(Algorithm::BikeL3)),
        ("bike5", Kem::BIKE_L5, || linked::liboqs(Algorithm::BikeL5)),
    ];
    match Kernel::available().find(|kernel| kernel.name() == "avx2") {
        Some(avx2) => cases.push(("hqc1_avx2", Kem::HQC_1.with_kernel(avx2), cases[0].2)),
        None => eprintln!("This CPU cannot run the avx2 kernel, so there is no hqc1_avx2."),
    }
    let sizes = |kem: &Kem| Sizes(kem.public_key_len(), kem.ciphertext_len());
    let all_sizes: Vec<Sizes> = cases.iter().map(|(_, kem, _)| sizes(kem)).collect();
    let programs = Programs::read(paths, &all_sizes)?;

    stay_on_this_core()?;
    eprintln!("kernel: {:?}", Kernel::available().next().context("there is no kernel")?);
    eprintln!("{:<11}{:>9}{:>9}{:>9}", "µs", "keygen", "encaps", "decaps");
    let ratios = cases.into_iter().map(|(name, kem, library)| {
        let mut peers = programs.open(sizes(&kem))?;
        if peers.is_empty() {
            eprintln!("{name}: no --peer has this KEM, and the linked library is not the fastest");
        }
        peers.push(library()?);
        compare(name, linked::kemtls(kem)?, peers)
    });
    ratios.collect()
}

/// Programs inherit this, so every implementation runs on the same core, and none wakes an idle
/// one.
fn stay_on_this_core() -> Result<()> {
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    sched_setaffinity(None, &core).context("cannot stay on one core")
}
