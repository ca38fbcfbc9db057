//! Counts a handshake's instructions under callgrind, and fails if they have risen.
//!
//! Valgrind presents the same CPU, with AVX2 and no more, on every machine that has that much. So
//! the counts do not depend on the machine, and the libraries do the work of the AVX-512 kernels.
//! Their instructions would hide a rise in ours, which are therefore held to a count of their own.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::{install, tools};

const RECORD: &str = "xtask/instructions/counts.json";
const FLOWS: [&str; 3] = ["kemtls", "kemtls-pdk", "tls13"];
/// Enough that rejection sampling and ECDSA move the average by far less than the allowance.
const HANDSHAKES: u64 = 32;
const ALLOWED_RISE_PERCENT: u64 = 3;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Make these counts the ones that later runs are held to
    #[arg(long)]
    record: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    install::system_packages(&["valgrind"])?;
    let program =
        tools::built(tools::cargo(".", "build").args(["--release", "--package=handshakes"]))?;
    let mut counts = Map::new();
    for flow in FLOWS {
        for side in ["client", "server"] {
            let [all, ours] = count(&program, flow, side)?;
            counts.insert(format!("{flow} {side}, all code"), json!(all));
            counts.insert(format!("{flow} {side}, our code"), json!(ours));
        }
    }
    let path = tools::repository().join(RECORD);
    if args.record {
        fs::write(&path, format!("{:#}\n", Value::Object(counts.clone())))?;
    }
    compare(&counts, &serde_json::from_slice(&fs::read(&path)?)?)
}

/// The instructions of one side in a handshake: all of them, and those in our own functions.
fn count(program: &Path, flow: &str, side: &str) -> Result<[u64; 2]> {
    let profile = tempfile::NamedTempFile::new()?;
    let mut callgrind = Command::new("valgrind");
    callgrind.args(["--quiet", "--tool=callgrind", "--compress-strings=no"]);
    callgrind.arg("--toggle-collect=handshakes::counted*");
    callgrind.arg(format!("--callgrind-out-file={}", profile.path().display()));
    tools::run(callgrind.arg(program).args([flow, side, &HANDSHAKES.to_string()]))?;
    let [all, ours] = sum(&fs::read_to_string(&profile)?)?;
    ensure!(0 < ours && ours < all, "callgrind did not find the {side}'s work in {flow}");
    Ok([all / HANDSHAKES, ours / HANDSHAKES])
}

/// Adds up a callgrind profile. A line of costs is a position and a count, and belongs to the last
/// `fn=` above it, unless it follows `calls=`: then it repeats what the callee spent.
fn sum(profile: &str) -> Result<[u64; 2]> {
    let ([mut all, mut ours], mut is_ours, mut lines) = ([0; 2], false, profile.lines());
    while let Some(line) = lines.next() {
        if let Some(function) = line.strip_prefix("fn=") {
            is_ours = function.contains("kemtls");
        } else if line.starts_with("calls=") {
            lines.next();
        } else if line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first)) {
            let cost: u64 = line.split(' ').nth(1).unwrap_or("0").parse()?;
            all += cost;
            ours += if is_ours { cost } else { 0 };
        }
    }
    Ok([all, ours])
}

fn compare(counts: &Map<String, Value>, recorded: &Value) -> Result<()> {
    let mut risen = Vec::new();
    for (name, count) in counts {
        let (count, before) = (count.as_u64().zip(recorded[name].as_u64()))
            .with_context(|| format!("{RECORD} has no count for {name}"))?;
        let change = (count as f64 / before as f64 - 1.0) * 100.0;
        println!("{name:<30}{count:>10} instructions, {change:+.1}%");
        if count * 100 > before * (100 + ALLOWED_RISE_PERCENT) {
            risen.push(name.as_str());
        }
    }
    ensure!(
        risen.is_empty(),
        "these rose by more than {ALLOWED_RISE_PERCENT}%: {}\n  If that is meant, or comes from \
         another compiler, run `cargo xtask instructions --record`.",
        risen.join("; ")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_counted_once_and_in_the_function_that_did_the_work() {
        let profile = "events: Ir\nsummary: 47\nfn=kemtls::a\n10 5\ncfn=memcpy\ncalls=1 0\n* 40\n\
                       +2 2\nfn=memcpy\n0 40\ntotals: 47\n";
        assert_eq!(sum(profile).unwrap(), [47, 7]);
    }

    #[test]
    fn a_rise_past_the_allowance_or_a_missing_record_fails() {
        let counts = Map::from_iter([("a".into(), json!(1031))]);
        let error = compare(&counts, &json!({ "a": 1000 })).unwrap_err();
        assert!(error.to_string().starts_with("these rose by more than 3%: a"));
        compare(&counts, &json!({ "a": 1001 })).unwrap();
        compare(&counts, &json!({ "b": 2000 })).unwrap_err();
    }
}
