//! `cargo xtask bench bindings`: each binding against its language's own TLS.
//!
//! A language has one program, `connections|bulk ours|theirs COUNT`, which runs both sides over
//! loopback and prints its CPU seconds for COUNT units. A unit is a full handshake with a byte each
//! way, or a MiB in writes of 64 KiB. Its certificates are in the folders `ours` and `theirs`.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{Files, c::Library, go, process::Program, python};
use crate::tools;

const ROUNDS: usize = 9;

/// Each work, with its count in a round and its unit.
const WORKS: [(&str, u32, &str); 2] = [("connections", 500, "connections"), ("bulk", 400, "MiB")];

pub(crate) fn run(as_json: bool) -> Result<()> {
    let (files, library) = (Files::new()?, Library::as_shipped()?);
    // Each program, with the names of its ratios.
    let pairs = [
        (
            Program::new("Go", go::build(&library, "kemtls", "internal/bench")?),
            ["go_vs_crypto_tls", "go_bulk"],
        ),
        (python::Environment::as_shipped()?.program("bench.py"), ["python_vs_ssl", "python_bulk"]),
    ];
    let mut ratios = Map::new();
    for (program, names) in pairs {
        for (name, (work, count, unit)) in names.into_iter().zip(WORKS) {
            let rate = |stack| -> Result<f64> {
                let mut command = program.command(&files, &format!("{work} {stack} {count}"));
                Ok(f64::from(count) / tools::output(&mut command)?.trim().parse::<f64>()?)
            };
            let rounds = (0..ROUNDS).map(|_| Ok((rate("ours")?, rate("theirs")?)));
            let mut rounds = rounds.collect::<Result<Vec<_>>>()?;
            rounds.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
            let (ours, theirs) = rounds[ROUNDS / 2];
            if !as_json {
                println!(
                    "{name:<18}{:.2}  {ours:.0} against {theirs:.0} {unit} a CPU second",
                    ours / theirs
                );
            }
            ratios.insert(name.into(), json!((100.0 * ours / theirs).round() / 100.0));
        }
    }
    if as_json {
        println!("{}", Value::from(ratios));
    }
    Ok(())
}
