//! What the benchmarks share. Run them with `cargo xtask bench NAME`.

mod meter;

use anyhow::{Result, bail};

pub use meter::{heap_in_use, median, timed};

/// One comparison. Above 1, we are better.
pub struct Ratio {
    pub name: &'static str,
    /// The median over the rounds of their ratios.
    pub value: f64,
    pub target: f64,
    pub ours: f64,
    pub theirs: f64,
    pub unit: &'static str,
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
    println!("{:<26}{:>8}{:>8}{:>10}{:>10}", "ratio", "value", "target", "kemtls", "peer");
    for Ratio { name, value, target, ours, theirs, unit } in ratios {
        let verdict = if value < target { "  below the target" } else { "" };
        println!("{name:<26}{value:>8.2}{target:>8.2}{ours:>10.1}{theirs:>10.1} {unit}{verdict}");
    }
    Ok(())
}
