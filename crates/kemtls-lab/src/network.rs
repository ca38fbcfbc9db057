//! The experiments over a network: their subcommands, and their sections of a report. They need
//! Linux, and `network_elsewhere.rs` takes this module's place on other systems.

use anyhow::Result;
use kemtls_traits::Algorithms;

use crate::{
    choose,
    handshakes::{self, Row, path::Record},
    load, reproduce,
    results::Results,
    run::Finished,
    samples::Series,
    server,
    view::Section,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Time handshakes over an emulated link, a sweep of links, or a real path
    Handshakes(handshakes::Args),
    /// Send HTTP requests at a fixed concurrency, or at rates up to saturation
    Load(load::Args),
    /// Rank the set-ups for a security level and a link, and print the commands for the best
    Choose(choose::Args),
    /// Repeat a published study, with its figures beside ours
    #[command(subcommand)]
    Reproduce(reproduce::Study),
    /// Be the far end of a real path, for --target
    Serve(server::Args),
}

pub(crate) fn run(command: Command, table: &'static Algorithms) -> Result<Finished> {
    match command {
        Command::Handshakes(args) => handshakes::run(&args, table),
        Command::Load(args) => load::run(&args, table),
        Command::Choose(args) => choose::run(&args, table),
        Command::Reproduce(study) => reproduce::run(&study, table),
        Command::Serve(args) => server::run(&args, table).map(|never| match never {}),
    }
}

/// The section with the answer comes first, and the others fold away behind it.
pub(crate) fn present(results: &Results) -> Result<Vec<Section>> {
    let mut rows = Row::stored(results, handshakes::BASELINES_KEY)?;
    rows.extend(Row::stored(results, handshakes::KEY)?);
    let mut sections = reproduce::present(results, &rows)?;
    sections.extend(choose::present(results, &rows)?);
    let links = links(results)?;
    sections.extend((!rows.is_empty()).then(|| handshakes::view::section(&rows, &links)));
    sections.extend(load::present(results)?);
    sections.iter_mut().skip(1).for_each(|section| section.folded = true);
    Ok(sections)
}

/// The times of every handshake.
pub(crate) fn samples(results: &Results) -> Result<Vec<Series>> {
    let mut all = Vec::new();
    for key in [handshakes::BASELINES_KEY, handshakes::KEY].into_iter().chain(reproduce::ROW_KEYS) {
        all.extend(Row::stored(results, key)?.iter().flat_map(|row| row.series(key)));
    }
    Ok(all)
}

/// What the run's connections went over, if it had any.
pub(crate) fn link(results: &Results) -> Result<Option<String>> {
    let each: Vec<String> = links(results)?.iter().map(Record::conditions).collect();
    Ok((!each.is_empty()).then(|| each.join("; ")))
}

fn links(results: &Results) -> Result<Vec<Record>> {
    let only = results.get::<Record>(handshakes::LINK_KEY)?;
    Ok(results.get(handshakes::LINKS_KEY)?.unwrap_or_else(|| Vec::from_iter(only)))
}
