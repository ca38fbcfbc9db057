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
    server,
    view::Section,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Time handshakes over an emulated link or a real path
    Handshakes(handshakes::Args),
    /// Send HTTP requests at a fixed rate or concurrency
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

pub(crate) fn present(results: &Results) -> Result<Vec<Section>> {
    let mut rows: Vec<Row> = results.get(handshakes::BASELINES_KEY)?.unwrap_or_default();
    rows.extend(results.get::<Vec<Row>>(handshakes::KEY)?.unwrap_or_default());
    let link: Option<Record> = results.get(handshakes::LINK_KEY)?;
    let sections = [
        (!rows.is_empty()).then(|| handshakes::view::section(&rows, link.as_ref())),
        choose::present(results)?,
        load::present(results)?,
    ];
    Ok(reproduce::present(results, &rows)?
        .into_iter()
        .chain(sections.into_iter().flatten())
        .collect())
}

/// What the run's handshakes went over, if it had any.
pub(crate) fn link(results: &Results) -> Result<Option<String>> {
    Ok(results.get::<Record>(handshakes::LINK_KEY)?.map(|link| link.conditions()))
}
