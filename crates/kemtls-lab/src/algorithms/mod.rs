//! `algorithms`: the time, sizes and memory of each algorithm.

mod present;
mod row;
mod subject;

use anyhow::{Result, ensure};
use kemtls_traits::Algorithms;

pub(crate) use self::{
    present::{memory, present, times},
    row::Row,
    subject::Subject,
};
pub(crate) use crate::timing::Effort;
use crate::{
    failure::usage,
    interrupt,
    run::{self, Lab},
    timing,
};

const KEY: &str = "algorithms";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Measure only these, and a classical algorithm beside them
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 1..)]
    alg: Vec<String>,
    /// Measure only these security levels, and the classical algorithms
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u8).range(1..=5))]
    level: Vec<u8>,
    /// Take fewer samples, and only one of the slowest operations
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    output: run::Options,
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<()> {
    let subjects = chosen(args, table)?;
    Lab::run(table, &args.output, |lab| {
        let rows = measure(lab, &subjects, Effort::new(args.quick))?;
        let failed = subjects.iter().filter(|subject| !rows.iter().any(|row| row.is_of(subject)));
        let failed: Vec<&str> = failed.map(|subject| subject.info().name).collect();
        ensure!(failed.is_empty() || interrupt::requested(), "{} failed", failed.join(", "));
        Ok(())
    })
}

/// Measures the subjects, with a classical one if they have none, and stores the rows. One that
/// fails or panics gets a warning in place of a row.
pub(crate) fn measure(lab: &mut Lab, subjects: &[Subject], effort: Effort) -> Result<Vec<Row>> {
    timing::measure(lab, KEY, &with_classical(subjects, lab.algorithms), effort)
}

fn chosen(args: &Args, table: &Algorithms) -> Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    for name in &args.alg {
        // A name can be that of a group and of a certificate's key.
        let group = table.group(name).map(Subject::Group);
        let key = table.key_algorithm(name).map(Subject::from);
        match (group, key) {
            (Err(as_group), Err(as_key)) => {
                let has_hint = |error: &dyn ToString| error.to_string().contains("did you mean");
                return Err(if has_hint(&as_key) || !has_hint(&as_group) {
                    as_key
                } else {
                    as_group
                }
                .into());
            }
            (group, key) => subjects.extend(group.into_iter().chain(key)),
        }
    }
    if args.alg.is_empty() {
        subjects.extend(everything(table));
    }
    if !args.level.is_empty() {
        let asked = |subject: &Subject| args.level.contains(&subject.info().level);
        if !subjects.iter().any(asked) {
            return Err(usage("none of these algorithms is at a level that --level names"));
        }
        subjects.retain(|subject| asked(subject) || subject.is_classical());
    }
    Ok(subjects)
}

fn everything(table: &Algorithms) -> impl Iterator<Item = Subject> {
    let groups = table.groups.iter().map(|&group| Subject::Group(group));
    groups.chain(table.key_algorithms().map(Subject::from))
}

/// Each subject once, and for the KEMs and the signatures a classical one to compare with.
fn with_classical(subjects: &[Subject], table: &Algorithms) -> Vec<Subject> {
    let mut all: Vec<Subject> = Vec::new();
    for subject in subjects {
        if !all.contains(subject) {
            all.push(*subject);
        }
    }
    for signs in [false, true] {
        let alike = |subject: &&Subject| matches!(subject, Subject::Signature(_)) == signs;
        if all.iter().any(|s| alike(&s)) && !all.iter().filter(alike).any(Subject::is_classical) {
            all.extend(everything(table).find(|s| alike(&s) && s.is_classical()));
        }
    }
    all
}

#[cfg(test)]
mod tests;
