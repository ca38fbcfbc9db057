//! Runs the commands that the manual shows, and follows its links.

mod links;
mod markdown;
mod script;
mod shell;

use std::{fs, time::Instant};

use anyhow::{Context, Result};

use crate::tools;

const RUN: [&str; 2] = ["README.md", "docs/operators.md"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run the cargo commands as written, which takes a release build and the whole test suite
    #[arg(long)]
    release: bool,
    /// Run only the pages whose names hold this; the links are always checked
    word: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    println!("{} links lead somewhere", links::check(tools::repository())?);
    tools::from_debian(&["curl", "python3", "systemd"])?;
    let programs = match args.release {
        true => None,
        false => Some([tools::program("bin", "kemtls")?, tools::program("bin", "kemtls-lab")?]),
    };
    for page in RUN.iter().filter(|page| args.word.iter().all(|word| page.contains(word))) {
        let (text, start) = (fs::read_to_string(tools::repository().join(page))?, Instant::now());
        let script = script::from_page(&text).and_then(script::on_free_ports);
        let done = script.and_then(|script| shell::run(&script, programs.as_ref()));
        done.with_context(|| format!("in {page}"))?;
        println!("{page} ran in {} s", start.elapsed().as_secs());
    }
    Ok(())
}
