//! `cargo xtask limits`: tries each limit of the `kemtls` command from just inside to far outside,
//! and measures what ten times the load costs. docs/contributing/testing.md has the method.

mod authority;
mod bodies;
mod certificates;
mod desk;
mod files;
mod growth;
mod messages;
mod peers;
mod times;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xtask::product::Limits;

use self::desk::Desk;
use crate::{install, tools};

type Trial = fn(&Desk) -> Result<()>;

const TRIALS: [(&str, Trial); 9] = [
    ("files", files::run),
    ("messages", messages::run),
    ("certificates", messages::certificates),
    ("chains", messages::chains),
    ("bodies", bodies::run),
    ("timeouts", times::set),
    ("growth of trust", peers::trust),
    ("growth of connections", peers::connections),
    ("growth of a CA", authority::run),
];

pub(crate) fn run(args: Limits) -> Result<()> {
    install::system_packages(&["sqlite3", "time", "util-linux"])?;
    let program = match args.program {
        Some(program) => program.canonicalize().context("--program")?,
        None => tools::program("bin", "kemtls")?,
    };
    let (desk, start) = (Desk::new(program)?, Instant::now());
    let is_wanted = |name: &str| name.contains(args.word.as_deref().unwrap_or_default());
    // The trial of the default timeouts waits for a minute, during which the others run.
    let defaults = is_wanted("default times").then(|| times::Defaults::start(&desk)).transpose()?;
    let trials: Vec<_> = TRIALS.into_iter().filter(|(name, _)| is_wanted(name)).collect();
    ensure!(defaults.is_some() || !trials.is_empty(), "no trial has that word in its name");
    for (name, trial) in trials {
        println!("\n{name} (at {:.0?})", start.elapsed());
        trial(&desk).context(name)?;
    }
    if let Some(defaults) = defaults {
        println!("\ndefault times (at {:.0?})", start.elapsed());
        defaults.finish()?;
    }
    Ok(())
}
