//! What the benchmarks share. Run them with `cargo xtask bench NAME`.

mod meter;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

pub use meter::{heap_in_use, median, timed};

/// One comparison. Above 1, we are better.
pub struct Ratio {
    pub name: &'static str,
    pub value: f64,
    pub ours: f64,
    pub theirs: f64,
    pub unit: &'static str,
    /// Which peer `theirs` is, where there are several to choose from.
    pub peer: Option<String>,
}

impl Ratio {
    /// Compares times or sizes, given as ours and theirs in each round. The result is the round
    /// whose ratio is the median, so its two figures give its value.
    pub fn of_costs(
        name: &'static str,
        unit: &'static str,
        rounds: impl IntoIterator<Item = [f64; 2]>,
    ) -> Self {
        let ratio = |[ours, theirs]: [f64; 2]| Self {
            name,
            value: theirs / ours,
            ours,
            theirs,
            unit,
            peer: None,
        };
        let mut rounds: Vec<_> = rounds.into_iter().map(ratio).collect();
        rounds.sort_by(|a, b| a.value.total_cmp(&b.value));
        rounds.swap_remove(rounds.len() / 2)
    }

    /// The same for rates, where more is better.
    pub fn of_rates(
        name: &'static str,
        unit: &'static str,
        rounds: impl IntoIterator<Item = [f64; 2]>,
    ) -> Self {
        let ratio = Self::of_costs(name, unit, rounds);
        Self { value: ratio.value.recip(), ..ratio }
    }

    /// Names the peer.
    pub fn against(self, peer: &str) -> Self {
        Self { peer: Some(peer.into()), ..self }
    }

    /// The comparison in which we do worst, which is the one with the best peer.
    pub fn worst(ratios: impl IntoIterator<Item = Self>) -> Self {
        ratios.into_iter().min_by(|a, b| a.value.total_cmp(&b.value)).expect("there is a ratio")
    }
}

/// One line of a benchmark's output.
pub enum Figure {
    Ratio(Ratio),
    /// The name and the milliseconds of work that no peer does.
    Milliseconds(&'static str, f64),
}

impl From<Ratio> for Figure {
    fn from(ratio: Ratio) -> Self {
        Self::Ratio(ratio)
    }
}

/// A benchmark's `main`: prints what `measure` gives as a table, or with `--json` as one object.
pub fn main<F: Into<Figure>>(measure: impl FnOnce() -> Result<Vec<F>>) -> Result<()> {
    main_with_peers(|peers| match peers {
        [] => measure(),
        _ => bail!("this benchmark takes no --peer"),
    })
}

/// The same, for a benchmark that takes `--peer PROGRAM` any number of times.
pub fn main_with_peers<F: Into<Figure>>(
    measure: impl FnOnce(&[PathBuf]) -> Result<Vec<F>>,
) -> Result<()> {
    let (mut json, mut peers) = (false, Vec::new());
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("--json") => json = true,
            Some("--peer") => peers.push(arguments.next().context("--peer needs a path")?.into()),
            _ => bail!("{argument:?} is neither --json nor --peer"),
        }
    }
    let figures = measure(&peers)?.into_iter().map(Into::into);
    if json {
        let rounded = |(Figure::Ratio(Ratio { name, value, .. })
                       | Figure::Milliseconds(name, value))| {
            (name.into(), ((value * 1000.0).round() / 1000.0).into())
        };
        println!("{:#}", serde_json::Value::Object(figures.map(rounded).collect()));
        return Ok(());
    }
    println!("{:<33}{:>8}{:>10}{:>10}", "", "ratio", "kemtls", "peer");
    for figure in figures {
        match figure {
            Figure::Ratio(Ratio { name, value, ours, theirs, unit, peer }) => {
                let peer = peer.map(|peer| format!("  {peer}")).unwrap_or_default();
                println!("{name:<33}{value:>8.2}{ours:>10.1}{theirs:>10.1} {unit}{peer}");
            }
            Figure::Milliseconds(name, time) => {
                println!("{name:<33}{:>8}{time:>10.1}{:>10} ms", "", "");
            }
        }
    }
    Ok(())
}
