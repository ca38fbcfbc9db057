//! `reproduce`: published studies, run again with this engine.

mod hybrid_cpu;
mod hybrid_kemtls;
mod kem_comparison;

use anyhow::Result;
use kemtls_traits::Algorithms;

use crate::{handshakes::Row, results::Results, run::Finished, view::Section};

/// It holds the study's name, by which stored results are drawn.
const KEY: &str = "study";

#[derive(clap::Subcommand)]
pub(crate) enum Study {
    /// Hybrid KEMTLS with HQC, BIKE and Classic McEliece (Nascimento, UFSC, 2024)
    HybridKemtls(Box<hybrid_kemtls::Args>),
    /// Ten families of KEMs at three levels, in five views (Amorim and Henriques)
    KemComparison(kem_comparison::Args),
    /// The CPU cost of adding Kyber to ECDHE, in TLS 1.3 and TLS 1.2 (Intel)
    HybridCpu(hybrid_cpu::Args),
}

pub(crate) fn run(study: &Study, table: &'static Algorithms) -> Result<Finished> {
    match study {
        Study::HybridKemtls(args) => hybrid_kemtls::run(args, table),
        Study::KemComparison(args) => kem_comparison::run(args, table),
        Study::HybridCpu(args) => hybrid_cpu::run(args, table),
    }
}

pub(crate) fn present(results: &Results, handshakes: &[Row]) -> Result<Vec<Section>> {
    Ok(match results.get::<String>(KEY)?.as_deref() {
        Some(hybrid_kemtls::NAME) => vec![hybrid_kemtls::present(results, handshakes)?],
        Some(kem_comparison::NAME) => vec![kem_comparison::present(results)?],
        // Its figures have keys of their own, so a run that was cut short has them too.
        _ => hybrid_cpu::present(results)?,
    })
}
