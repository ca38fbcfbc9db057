//! Stands in for the experiments over a network, which rest on Linux's namespaces and TCP.

use anyhow::{Result, bail};
use kemtls_traits::Algorithms;

use crate::{results::Results, run::Finished, samples::Series, view::Section};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Needs Linux, as do load, choose, reproduce and serve
    #[command(aliases = ["load", "choose", "reproduce", "serve"])]
    Handshakes {
        #[arg(hide = true, allow_hyphen_values = true)]
        _arguments: Vec<String>,
    },
}

pub(crate) fn run(_: Command, _: &'static Algorithms) -> Result<Finished> {
    bail!("this experiment needs Linux; a virtual machine will do")
}

pub(crate) fn present(results: &Results) -> Result<Vec<Section>> {
    for key in ["handshakes", "load"] {
        if results.get::<serde_json::Value>(key)?.is_some() {
            bail!("results of `{key}` can be drawn on Linux only");
        }
    }
    Ok(Vec::new())
}

pub(crate) fn link(_: &Results) -> Result<Option<String>> {
    Ok(None)
}

pub(crate) fn samples(_: &Results) -> Result<Vec<Series>> {
    Ok(Vec::new())
}
