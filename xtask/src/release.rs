//! Runs the checks that take too long for CI, or need what it lacks. Each is a chore of its own.
//! One that fails does not stop the others, and the end lists how each went.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::{install, tools};

/// Each check's name, and the chore that makes it. The quick ones come first.
const CHECKS: [(&str, &str); 15] = [
    ("advisories", "deny --advisories"),
    ("bogo", "bogo"),
    ("external-kems", "external-kems"),
    ("oqs", "oqs"),
    ("model", "model"),
    ("systemd", "systemd"),
    ("report", "report"),
    ("constant-time", "constant-time --thorough"),
    ("kernels", "kernels"),
    ("package", "package"),
    ("python", "bindings python-packages"),
    ("manual", "manual --release"),
    ("nehalem", "machines nehalem"),
    ("aarch64", "machines aarch64"),
    ("fuzz", "fuzz"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only these checks
    #[arg(value_name = "CHECK", value_parser = PossibleValuesParser::new(CHECKS.map(|it| it.0)))]
    only: Vec<String>,
    /// The runner of BoringSSL's test suite, as a program; without it, BoGo is not run
    #[arg(long, value_name = "PATH")]
    runner: Option<PathBuf>,
    /// ProVerif 2.05, as a program; without it, the formal models are not checked
    #[arg(long, value_name = "PATH")]
    proverif: Option<PathBuf>,
}

impl Args {
    /// For a check that needs a program built elsewhere: its flag, and the path if one was given.
    fn program_for(&self, check: &str) -> Option<(&'static str, Option<&Path>)> {
        match check {
            "bogo" => Some(("--runner", self.runner.as_deref())),
            "model" => Some(("--proverif", self.proverif.as_deref())),
            _ => None,
        }
    }
}

enum Outcome {
    Passed,
    Failed,
    Lacks(&'static str),
}

pub(crate) fn run(args: Args) -> Result<()> {
    let is_named = |name: &str| args.only.iter().any(|only| only == name);
    for (name, _) in CHECKS {
        match args.program_for(name) {
            Some((flag, Some(path))) => {
                ensure!(path.is_file(), "{flag}: there is no program at {}", path.display());
            }
            Some((flag, None)) => ensure!(!is_named(name), "{name} needs {flag}"),
            None => {}
        }
    }
    let xtask = env::current_exe()?;
    let mut outcomes = Vec::new();
    for (name, line) in CHECKS.iter().filter(|(name, _)| args.only.is_empty() || is_named(name)) {
        let mut chore = Command::new(&xtask);
        chore.args(install::is_allowed().then_some("--install")).args(line.split(' '));
        // A check must not replace the programs that the user's own lab runs.
        chore.env("KEMTLS_LAB_KEMS", tools::path("kems"));
        if let Some((flag, path)) = args.program_for(name) {
            let Some(path) = path else {
                outcomes.push((*name, Outcome::Lacks(flag), Duration::ZERO));
                continue;
            };
            chore.arg(flag).arg(path);
        }
        println!("\ncargo xtask {line}");
        let start = Instant::now();
        let outcome = if chore.status()?.success() { Outcome::Passed } else { Outcome::Failed };
        outcomes.push((*name, outcome, start.elapsed()));
    }
    conclude(&outcomes)
}

fn conclude(outcomes: &[(&str, Outcome, Duration)]) -> Result<()> {
    println!();
    let mut failed = Vec::new();
    for (name, outcome, time) in outcomes {
        match outcome {
            Outcome::Passed => println!("{name:<14} passed in {} s", time.as_secs()),
            Outcome::Lacks(flag) => println!("{name:<14} NOT RUN: it needs {flag}"),
            Outcome::Failed => {
                println!("{name:<14} FAILED after {} s", time.as_secs());
                failed.push(*name);
            }
        }
    }
    ensure!(failed.is_empty(), "to repeat what failed: cargo xtask release {}", failed.join(" "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::{Command, Subcommand};

    use super::*;

    #[test]
    fn each_check_is_a_command_line_of_a_chore() {
        let args = Args { only: Vec::new(), runner: None, proverif: None };
        for (name, line) in CHECKS {
            let program = args.program_for(name).into_iter().flat_map(|(flag, _)| [flag, "path"]);
            let words = ["xtask"].into_iter().chain(line.split(' ')).chain(program);
            let chores = crate::Chore::augment_subcommands(Command::new("xtask"));
            chores.try_get_matches_from(words).unwrap();
        }
    }

    #[test]
    fn one_failure_among_passes_fails_the_release_and_is_named() {
        let outcomes = [("a", Outcome::Passed), ("b", Outcome::Failed), ("c", Outcome::Passed)];
        let outcomes = outcomes.map(|(name, outcome)| (name, outcome, Duration::ZERO));
        assert!(conclude(&outcomes).unwrap_err().to_string().ends_with("release b"));
        conclude(&outcomes[..1]).unwrap();
    }
}
