//! From stored results to tables on the terminal, CSV, charts and `report.html`.

mod compare;
mod csv;
mod html;
mod latex;
mod record;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use kemtls_traits::Algorithms;

use crate::{
    algorithms, cpu, draw,
    failure::usage,
    firmware,
    folder::Folder,
    machine::Machine,
    network, possession,
    results::{self, Results},
    run::{Finished, Options},
    samples::{self, Series},
    status, terminal,
    view::{Block, Section, slug},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Folders with a results.json, or such files. Later runs are compared with the first. Or,
    /// alone, the output of `cargo xtask firmware --json`
    #[arg(value_name = "DIR", required = true)]
    runs: Vec<PathBuf>,
    /// The folder for the report [default: that of a single run; else a new one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also replace files that were edited, or that are not the lab's
    #[arg(long)]
    force: bool,
}

/// One run, ready to be shown.
struct Run {
    /// Among other runs, and alone.
    name: String,
    title: String,
    warnings: Vec<String>,
    link: Option<String>,
    machine: String,
    sections: Vec<Section>,
    record: Section,
    samples: Vec<Series>,
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<()> {
    let mut runs = Vec::new();
    for path in &args.runs {
        let file = file_at(path);
        let context = || format!("cannot read {}", file.display());
        let json = results::read_json(&file).with_context(context)?;
        if firmware::is_its_output(&json) {
            firmware::check(&json).with_context(context)?;
            if args.runs.len() > 1 {
                let file = file.display();
                return Err(usage(format!(
                    "report on {file} alone, and compare the folder that makes"
                )));
            }
            let options = Options::new(args.out.clone(), args.force);
            return conclude(firmware::run(&json, table, &options)?);
        }
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
        let run = Results::from_json(json).and_then(|results| Run::of(&results, &name));
        runs.push(run.with_context(context)?);
    }
    let out = match (&args.out, args.runs.as_slice()) {
        (Some(out), _) => Some(out.as_path()),
        (None, [only]) if only.is_dir() => Some(only.as_path()),
        (None, _) => None,
    };
    for warning in runs.iter().flat_map(|run| &run.warnings) {
        terminal::note(format_args!("warning: {warning}"));
    }
    write(runs, &Folder::open(out, args.force)?)
}

/// Shows what a run that has just ended has measured, and then gives its failure, if it had one.
/// If its results could not be stored, the figures can thus still be read on the terminal.
pub(crate) fn conclude(run: Finished) -> Result<()> {
    let Finished { results, folder, outcome, interrupted } = run;
    if !results.has_figures() {
        ensure!(!interrupted, "interrupted before anything was measured");
        return outcome;
    }
    outcome.and(publish(&results, &folder))?;
    ensure!(!interrupted, "interrupted; what was measured is in {}", folder.path().display());
    Ok(())
}

/// Prints the tables of one run, and writes its CSV, charts and page.
pub(crate) fn publish(results: &Results, folder: &Folder) -> Result<()> {
    write(vec![Run::of(results, "")?], folder)
}

impl Run {
    fn of(results: &Results, fallback_name: &str) -> Result<Self> {
        let mut sections = network::present(results)?;
        let leading = sections.len();
        sections.extend(algorithms::present(results)?);
        sections.extend(cpu::present(results)?);
        sections.extend(possession::present(results)?);
        sections.extend(firmware::present(results)?);
        // Behind a study, these are only the measurements that it rests on.
        sections.iter_mut().skip(leading).for_each(|section| section.folded |= leading > 0);
        let mut samples = network::samples(results)?;
        samples.extend(results.get::<Vec<Series>>(samples::KEY)?.unwrap_or_default());
        let mut warnings = results.warnings.clone();
        if !results.complete {
            warnings.insert(0, "the run did not finish; this is what it had measured".into());
        }
        let name = results.label.clone().unwrap_or_else(|| fallback_name.into());
        let is_subcommand = |word: &&String| !word.starts_with('-') && slug(word) == **word;
        let experiment = results.command.iter().take_while(is_subcommand);
        let experiment = experiment.map(String::as_str).collect::<Vec<_>>().join(" ");
        let title = results.label.clone().unwrap_or(experiment);
        let Machine { cores, cpu, optimised, .. } = &results.machine;
        let machine = format!("{cores} × {cpu}, {}optimised", if *optimised { "" } else { "not " });
        let link = network::link(results)?;
        Ok(Self {
            name,
            title,
            warnings,
            link,
            machine,
            sections,
            record: record::section(results).folded(),
            samples,
        })
    }
}

fn file_at(path: &Path) -> PathBuf {
    let (results, firmware) = (path.join(results::FILE_NAME), path.join(firmware::FILE_NAME));
    match path.is_dir() {
        true if !results.exists() && firmware.exists() => firmware,
        true => results,
        false => path.into(),
    }
}

fn write(mut runs: Vec<Run>, folder: &Folder) -> Result<()> {
    let subject = match runs.as_slice() {
        [only] => only.title.clone(),
        _ => runs.iter().map(|run| run.name.as_str()).collect::<Vec<_>>().join(" · "),
    };
    let samples = runs.iter_mut().zip(1_u32..).flat_map(|(run, number)| {
        run.samples.drain(..).map(move |series| (number.to_string(), series))
    });
    let samples: Vec<_> = samples.collect();
    let (warnings, mut sections) = merge(runs);
    say_once(&mut sections);
    // Ids name files, and can come from stored names.
    let mut used = HashSet::new();
    for section in &mut sections {
        section.rename(|kind, id| {
            let numbered = (2..).map(|number| format!("{}-{number}", slug(id)));
            let mut ids = [slug(id)].into_iter().chain(numbered);
            ids.find(|id| !id.is_empty() && used.insert((kind, id.clone()))).unwrap_or_default()
        });
    }

    let shown = terminal::show(&sections);
    for table in sections.iter().flat_map(Section::tables) {
        folder.write_drawn(&table.id, "csv", &csv::of(table)?)?;
        folder.write_drawn(&format!("tables/{}", table.id), "tex", &latex::of(table))?;
    }
    if !samples.is_empty() {
        folder.write_drawn(samples::KEY, "csv", &csv::of_samples(&samples)?)?;
    }
    let mut charts = html::Charts::new();
    for figure in sections.iter().flat_map(Section::figures) {
        for view in &figure.views {
            let id = figure.id_of(view);
            let element = draw::element(&view.chart, &id);
            let file = draw::standalone(&view.chart, &element);
            folder.write_drawn(&format!("charts/{id}"), "svg", &file)?;
            charts.insert(id, element);
        }
    }
    let page = html::page(&subject, &warnings, &sections, &charts);
    let path = folder.write_drawn("report", "html", &page)?;
    terminal::note(format_args!("report: {}", path.display()));
    shown
}

/// Keeps each note where it comes first, and adds the statuses of all algorithms at the end.
fn say_once(sections: &mut Vec<Section>) {
    let mut said = HashSet::new();
    for section in &mut *sections {
        section.blocks.retain(|block| !matches!(block, Block::Note(note) if !said.insert(*note)));
    }
    let statuses = status::by_status(sections.iter().flat_map(Section::algorithms));
    let list = Section::new("statuses", "The algorithms' statuses and revisions").folded();
    sections.push(statuses.into_iter().fold(list, Section::text));
}

/// One run as it is; several after their comparison, each under its number and name.
fn merge(mut runs: Vec<Run>) -> (Vec<String>, Vec<Section>) {
    let several = runs.len() > 1;
    for (number, run) in (1..).zip(&mut runs).filter(|_| several) {
        run.name = format!("{number}: {}", run.name);
    }
    let mut sections = Vec::from_iter(compare::section(&runs));
    let mut warnings = Vec::new();
    for (number, run) in (1..).zip(runs) {
        let prefix = if several { format!("run {}: ", run.name) } else { String::new() };
        warnings.extend(run.warnings.iter().map(|warning| format!("{prefix}{warning}")));
        for mut section in run.sections.into_iter().chain([run.record]) {
            if several {
                section.folded = true;
                section.title = format!("{} ({})", section.title, run.name);
                section.rename(|_, id| format!("run-{number}-{id}"));
            }
            sections.push(section);
        }
    }
    (warnings, sections)
}
