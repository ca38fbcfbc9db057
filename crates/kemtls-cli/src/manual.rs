//! `kemtls man` and `kemtls completions`, made from the definitions of the commands.

use std::{fs, path::PathBuf};

use clap::Command;
use clap_complete::Shell;
use kemtls_util::file::{Access, AtomicFile};

use crate::{failure::Failure, options, output};

#[derive(clap::Args)]
pub(crate) struct Man {
    /// The folder for the pages, such as /usr/local/share/man/man1
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace pages that are there
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

pub(crate) fn man(Man { out, force }: Man, root: Command) -> Result<(), Failure> {
    let failed = |error| Failure::new(format_args!("cannot write to {}: {error}", out.display()));
    fs::create_dir_all(&out).map_err(failed)?;
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let (mut commands, mut pages) = (vec![&root], Vec::new());
    while let Some(command) = commands.pop() {
        commands.extend(command.get_subcommands().filter(|inner| !inner.is_hide_set()));
        let source = concat!("kemtls ", env!("CARGO_PKG_VERSION"));
        let (page, mut text) = (clap_mangen::Man::new(command.clone()).source(source), Vec::new());
        page.render(&mut text).map_err(failed)?;
        let path = out.join(page.get_filename());
        pages.push((AtomicFile::create(path, Access::Public, options::overwrite(force))?, text));
    }
    let count = pages.len();
    pages.into_iter().try_for_each(|(file, text)| file.commit(&text))?;
    output::print(&format!("Wrote {count} pages to {}\n", out.display()))
}

pub(crate) fn completions(args: Completions, mut root: Command) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "kemtls", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}
