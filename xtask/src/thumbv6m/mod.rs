//! Links the engine for a Cortex-M0+, and checks that a PDK-only client holds no other flow.

mod elf;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use self::elf::Image;
use crate::tools;

const TARGET: &str = "thumbv6m-none-eabi";

/// The engine's modules that hold states. A state is reached through a table of methods, so its
/// symbol survives inlining.
const FLOWS: [&str; 5] =
    ["client::pdk", "client::certificate", "client::kem", "client::signed", "server"];

/// A name, the features of `firmware/link-check`, and exactly the flows that must be linked.
/// The later two show that each flow is seen when it is there.
const BUILDS: [(&str, &str, &[&str]); 3] = [
    ("PDK-only client", "", FLOWS.split_at(1).0),
    ("client with every flow", "all-flows", FLOWS.split_at(4).0),
    ("client and server", "all-flows,server", &FLOWS),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Build core and alloc from source even if the target is installed
    #[arg(long)]
    build_std: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let library = (args.build_std || !has_target()?).then(library_source).transpose()?;
    println!("{:<24} {:>11}  flows linked", TARGET, "flash bytes");
    for (name, features, expected) in BUILDS {
        let image = link(features, library.as_deref())?;
        let linked: Vec<_> =
            FLOWS.into_iter().filter(|flow| symbol_of(&image, flow).is_some()).collect();
        println!("{name:<24} {:>11}  {}", image.flash_bytes, linked.join(", "));
        for flow in FLOWS {
            match symbol_of(&image, flow) {
                Some(symbol) => ensure!(expected.contains(&flow), "the {name} holds {symbol}"),
                None => ensure!(!expected.contains(&flow), "the {name} has no symbol of {flow}"),
            }
        }
    }
    Ok(())
}

fn symbol_of<'a>(image: &'a Image, flow: &str) -> Option<&'a String> {
    let module = format!("kemtls_proto::{flow}::");
    image.symbols.iter().find(|symbol| symbol.contains(&module))
}

fn link(features: &str, library: Option<&Path>) -> Result<Image> {
    let mut build = tools::cargo("firmware", "build");
    build.args(["--quiet", "--release", "--package=kemtls-link-check", "--target", TARGET]);
    build.args(["--features", features]);
    if let Some(library) = library {
        build.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
        build.arg("-Zbuild-std=core,alloc");
    }
    Image::parse(&fs::read(tools::built(&mut build)?)?)
}

fn has_target() -> Result<bool> {
    Ok(Path::new(rustc(&["--print=target-libdir", "--target", TARGET])?.trim()).is_dir())
}

/// The standard library's source, which only the very same compiler can build.
fn library_source() -> Result<PathBuf> {
    let banner = rustc(&["--version"])?;
    let version = banner.split(' ').nth(1).context("rustc tells no version")?;
    let (package, name) = (format!("rust-src=={version}"), format!("rust-src-{version}"));
    tools::from_conda_forge(&package, &name, "lib/rustlib/src/rust/library")
        .with_context(|| format!("run `rustup target add {TARGET}`, or put micromamba on the PATH"))
}

fn rustc(arguments: &[&str]) -> Result<String> {
    tools::output(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(arguments))
}
