//! The experiments over a network.

use anyhow::Result;
use kemtls_traits::Algorithms;

use crate::{results::Results, view::Section};

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

pub(crate) fn run(command: Command, _: &'static Algorithms) -> Result<()> {
    match command {}
}

pub(crate) fn present(_: &Results) -> Result<Vec<Section>> {
    Ok(Vec::new())
}
