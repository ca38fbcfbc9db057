//! Benchmarks of kemtls against other stacks. Run them with `cargo xtask bench NAME`.

mod endpoint;
mod handshake;
mod meter;
mod setup;

use anyhow::{Result, bail};

/// One comparison. Above 1, we are better.
struct Ratio {
    name: &'static str,
    /// The median over the rounds of the peer's figure divided by ours.
    value: f64,
    target: f64,
    ours: f64,
    theirs: f64,
    unit: &'static str,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (ratios, json) = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["handshake"] => (handshake::run()?, false),
        ["handshake", "--json"] => (handshake::run()?, true),
        _ => bail!("usage: kemtls-bench handshake [--json]"),
    };
    if json {
        let rounded =
            |ratio: &Ratio| (ratio.name.into(), ((ratio.value * 1000.0).round() / 1000.0).into());
        println!("{:#}", serde_json::Value::Object(ratios.iter().map(rounded).collect()));
        return Ok(());
    }
    println!("{:<22}{:>8}{:>8}{:>10}{:>10}", "ratio", "value", "target", "kemtls", "peer");
    for Ratio { name, value, target, ours, theirs, unit } in ratios {
        let verdict = if value < target { "  below the target" } else { "" };
        println!("{name:<22}{value:>8.2}{target:>8.2}{ours:>10.1}{theirs:>10.1} {unit}{verdict}");
    }
    Ok(())
}
