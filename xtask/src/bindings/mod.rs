//! `cargo xtask bindings`: lints and tests each language's binding, and then runs every language
//! against every other. It uses the tests' build, so that it compiles little that they have not.

pub(crate) mod bench;
mod c;
mod files;
mod go;
mod matrix;
mod process;
mod python;
mod relay;

use std::{fs, path::PathBuf, time::Instant};

use anyhow::Result;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use self::{files::Files, process::Program};
use crate::tools;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Part {
    C,
    Go,
    Python,
    Matrix,
    /// pip's three ways of installing, each a release build; it runs only if it is named
    PythonPackages,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only these parts
    parts: Vec<Part>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let (files, library) = (Files::new()?, c::Library::for_tests()?);
    let python = python::Environment::for_tests()?;
    let part = |part: Part, check: &dyn Fn() -> Result<()>| -> Result<()> {
        if args.parts.is_empty() && part != Part::PythonPackages || args.parts.contains(&part) {
            let start = Instant::now();
            check()?;
            println!("{part:?} passed in {} s", start.elapsed().as_secs());
        }
        Ok(())
    };
    part(Part::C, &|| c::check(&library, &files))?;
    part(Part::Go, &|| go::check(&library, &files))?;
    part(Part::Python, &|| python::check(&python, &files))?;
    part(Part::PythonPackages, &|| python::check_packages(&files))?;
    part(Part::Matrix, &|| {
        let peers = [
            Program::new("Rust", tools::program("example", "peer")?),
            Program::new("C", c::peer(&library)?),
            Program::new("Go", go::build(&library, "kemtls", "internal/peer")?),
            python.program("peer.py"),
        ];
        matrix::run(&peers, &files)
    })
}

/// Where the library is installed and the programs are built.
fn scratch(name: &str) -> PathBuf {
    tools::repository().join("target/bindings").join(name)
}

/// The blocks of code in one language on a page of the manual.
fn snippets(page: &str, language: &str) -> Result<Vec<String>> {
    let text = fs::read_to_string(tools::repository().join(page))?;
    let events = Vec::from_iter(Parser::new(&text));
    let code = events.windows(2).filter_map(|pair| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), Event::Text(code)] => {
            (**name == *language).then(|| code.to_string())
        }
        _ => None,
    });
    let code = Vec::from_iter(code);
    anyhow::ensure!(!code.is_empty(), "{page} shows no {language}");
    Ok(code)
}
