//! What the benchmarks share. Run them with `cargo xtask bench NAME`.

mod meter;

use anyhow::{Result, bail};

pub use meter::{heap_in_use, median, timed};

/// One comparison. Above 1, we are better.
pub struct Ratio {
    pub name: &'static str,
    pub value: f64,
    pub ours: f64,
    pub theirs: f64,
    pub unit: &'static str,
}

impl Ratio {
    /// Compares times or sizes, given as ours and theirs in each round. The result is the round
    /// whose ratio is the median, so its two figures give its value.
    pub fn of_costs(
        name: &'static str,
        unit: &'static str,
        rounds: impl IntoIterator<Item = [f64; 2]>,
    ) -> Self {
        let ratio =
            |[ours, theirs]: [f64; 2]| Self { name, value: theirs / ours, ours, theirs, unit };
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

    /// The comparison in which we do worst, which is the one with the best peer.
    pub fn worst(ratios: impl IntoIterator<Item = Self>) -> Self {
        ratios.into_iter().min_by(|a, b| a.value.total_cmp(&b.value)).expect("there is a ratio")
    }
}

/// A benchmark's `main`: prints what `measure` gives as a table, or with `--json` as one object.
pub fn main(measure: impl FnOnce() -> Result<Vec<Ratio>>) -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let json = match arguments.as_slice() {
        [] => false,
        [flag] if flag == "--json" => true,
        _ => bail!("the only option is --json"),
    };
    let ratios = measure()?;
    if json {
        let rounded =
            |ratio: &Ratio| (ratio.name.into(), ((ratio.value * 1000.0).round() / 1000.0).into());
        println!("{:#}", serde_json::Value::Object(ratios.iter().map(rounded).collect()));
        return Ok(());
    }
    println!("{:<26}{:>8}{:>10}{:>10}", "ratio", "value", "kemtls", "peer");
    for Ratio { name, value, ours, theirs, unit } in ratios {
        println!("{name:<26}{value:>8.2}{ours:>10.1}{theirs:>10.1} {unit}");
    }
    Ok(())
}
