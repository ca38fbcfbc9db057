//! `reproduce`: published studies, run again with this engine.

mod hybrid_kemtls;

use anyhow::Result;
use kemtls_traits::Algorithms;

use crate::{handshakes::Row, results::Results, view::Section};

/// It holds the study's name, by which stored results are drawn.
const KEY: &str = "study";

#[derive(clap::Subcommand)]
pub(crate) enum Study {
    /// Hybrid KEMTLS with HQC, BIKE and Classic McEliece (Nascimento, UFSC, 2024)
    HybridKemtls(hybrid_kemtls::Args),
}

pub(crate) fn run(study: &Study, table: &'static Algorithms) -> Result<()> {
    match study {
        Study::HybridKemtls(args) => hybrid_kemtls::run(args, table),
    }
}

pub(crate) fn present(results: &Results, handshakes: &[Row]) -> Result<Option<Section>> {
    match results.get::<String>(KEY)?.as_deref() {
        Some(hybrid_kemtls::NAME) => hybrid_kemtls::present(results, handshakes).map(Some),
        _ => Ok(None),
    }
}
