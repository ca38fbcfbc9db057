//! Runs the commands that the manual shows, and follows its links.

mod links;
mod markdown;
mod script;
mod shell;

use std::{fs, time::Instant};

use anyhow::{Context, Result, ensure};

use crate::{install, tools};

/// The pages whose commands are run.
const RUN: [&str; 2] = ["README.md", "docs/operators.md"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run the cargo commands as written, which takes a release build and the whole test suite
    #[arg(long)]
    release: bool,
    /// Only check the links, which builds nothing
    #[arg(long, conflicts_with_all = ["release", "word"])]
    links: bool,
    /// Run only the pages whose names hold this; the links are always checked
    word: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    println!("{} links lead somewhere", links::check(tools::repository())?);
    if args.links {
        return Ok(());
    }
    let mut pages = RUN.to_vec();
    pages.retain(|page| args.word.iter().all(|word| page.contains(word)));
    ensure!(!pages.is_empty(), "the pages that can be run are {}", RUN.join(" and "));
    install::system_packages(&[
        "curl",
        "openssh-server",
        "openssl",
        "python3",
        "stunnel4",
        "systemd",
    ])?;
    // sshd needs this folder only when root runs it, who is also the only one who can make it.
    let _ = fs::create_dir_all("/run/sshd");
    let programs = match args.release {
        true => None,
        false => Some([tools::program("bin", "kemtls")?, tools::program("bin", "kemtls-lab")?]),
    };
    for page in pages {
        let (text, start) = (fs::read_to_string(tools::repository().join(page))?, Instant::now());
        let script = script::from_page(&text).and_then(script::on_free_ports);
        let done = script.and_then(|script| shell::run(&script, programs.as_ref()));
        done.with_context(|| format!("in {page}"))?;
        println!("{page} ran in {} s", start.elapsed().as_secs());
    }
    Ok(())
}
