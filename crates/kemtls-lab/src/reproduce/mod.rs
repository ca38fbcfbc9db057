//! `reproduce`: published studies, run again with this engine.

mod findings;
mod hybrid_cpu;
mod hybrid_kemtls;
mod kem_comparison;
mod kyber_variants;
mod possession;

use anyhow::Result;
use kemtls_traits::Algorithms;

use crate::{handshakes::Row, results::Results, run::Finished, view::Section};

/// It holds the study's name, by which stored results are drawn.
const KEY: &str = "study";
/// Where studies keep rows of handshakes beside the usual ones.
pub(crate) const ROW_KEYS: [&str; 2] =
    [hybrid_kemtls::SAVINGS_KEY, hybrid_kemtls::future_work::IOT_KEY];

#[derive(clap::Subcommand)]
pub(crate) enum Study {
    /// Hybrid KEMTLS with HQC, BIKE and Classic McEliece (Nascimento, UFSC, 2024)
    HybridKemtls(Box<hybrid_kemtls::Args>),
    /// Ten families of KEMs at three levels, in five views (Amorim and Henriques)
    KemComparison(kem_comparison::Args),
    /// The CPU cost of adding Kyber to ECDHE, in TLS 1.3 and TLS 1.2 (Intel)
    HybridCpu(hybrid_cpu::Args),
    /// Kyber with other symmetric functions, here and on a microcontroller (Ferro et al.)
    KyberVariants(kyber_variants::Args),
    /// FrodoKEM and its proof of possession, natively and through Go (Ramos, Esteves and Giron)
    Possession(possession::Args),
}

pub(crate) fn run(study: &Study, table: &'static Algorithms) -> Result<Finished> {
    match study {
        Study::HybridKemtls(args) => hybrid_kemtls::run(args, table),
        Study::KemComparison(args) => kem_comparison::run(args, table),
        Study::HybridCpu(args) => hybrid_cpu::run(args, table),
        Study::KyberVariants(args) => kyber_variants::run(args, table),
        Study::Possession(args) => possession::run(args, table),
    }
}

pub(crate) fn present(results: &Results, handshakes: &[Row]) -> Result<Vec<Section>> {
    Ok(match results.get::<String>(KEY)?.as_deref() {
        Some(hybrid_kemtls::NAME) => vec![hybrid_kemtls::present(results, handshakes)?],
        Some(kem_comparison::NAME) => vec![kem_comparison::present(results)?],
        Some(hybrid_kemtls::future_work::NAME) => {
            hybrid_kemtls::future_work::present(results, handshakes)?
        }
        Some(kyber_variants::NAME) => vec![kyber_variants::present(results)?],
        Some(possession::NAME) => vec![possession::present(results)?],
        // Its figures have keys of their own, so a run that was cut short has them too.
        _ => hybrid_cpu::present(results)?,
    })
}
