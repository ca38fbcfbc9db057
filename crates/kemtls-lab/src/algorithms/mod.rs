//! `algorithms`: the time, sizes and memory of each algorithm.

mod external;
mod present;
mod row;
mod selection;
mod subject;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kemtls_traits::Algorithms;

pub(crate) use self::{
    external::Installed,
    present::{memory, present, times},
    row::Row,
    selection::built_in,
    subject::Subject,
};
pub(crate) use crate::timing::Effort;
use crate::{
    interrupt,
    run::{self, Finished, Lab},
    timing,
};

pub(crate) const KEY: &str = "algorithms";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Measure only these, and a classical algorithm beside them
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 1..)]
    alg: Vec<String>,
    /// Add the archive of withdrawn algorithms, RSA-3072, and the KEMs of installed programs
    #[arg(long)]
    all: bool,
    /// Measure the KEMs of this program, which speaks the lab's protocol
    #[arg(long, value_name = "PATH")]
    program: Vec<PathBuf>,
    /// Measure only these security levels, and the classical algorithms
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = level)]
    level: Vec<u8>,
    /// Take fewer samples, and only one of the slowest operations
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    output: run::Options,
}

fn level(text: &str) -> Result<u8, &'static str> {
    let level = text.trim().parse().ok().filter(|level| (1..=5).contains(level));
    level.ok_or("expected a level from 1 to 5")
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let (subjects, warnings) = selection::chosen(args, table)?;
    Lab::run(table, &args.output, |lab| {
        warnings.into_iter().for_each(|warning| lab.warn(warning));
        let rows = measure(lab, &subjects, Effort::new(args.quick))?;
        check_none_failed(&subjects, &rows, table)
    })
}

pub(crate) fn check_none_failed(
    subjects: &[Subject],
    rows: &[Row],
    table: &Algorithms,
) -> Result<()> {
    let subjects = selection::completed(subjects, table);
    let failed = subjects.iter().filter(|subject| !rows.iter().any(|row| row.is_of(subject)));
    let failed: Vec<&str> = failed.map(|subject| subject.info().name).collect();
    ensure!(failed.is_empty() || interrupt::requested(), "{} failed", failed.join(", "));
    Ok(())
}

/// Measures the subjects, with a classical one if they have none, and stores the rows. One that
/// fails or panics gets a warning in place of a row.
pub(crate) fn measure(lab: &mut Lab, subjects: &[Subject], effort: Effort) -> Result<Vec<Row>> {
    timing::measure(lab, KEY, &selection::completed(subjects, lab.algorithms), effort)
}

#[cfg(test)]
mod tests;
