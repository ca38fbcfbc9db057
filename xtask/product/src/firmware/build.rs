//! Compiles and links for one of Rust's targets.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::elf::Image;
use crate::{install, tools};

pub(super) const ARMV6M: &str = "thumbv6m-none-eabi";

pub(super) struct Builder {
    folder: PathBuf,
    target: &'static str,
    build_std: bool,
    /// The standard library's source, where the target is not installed.
    pub(super) library: Option<PathBuf>,
    linker: PathBuf,
}

impl Builder {
    pub(super) fn new(folder: &Path, target: &'static str, build_std: bool) -> Result<Self> {
        std::fs::create_dir_all(folder)?;
        let library =
            (build_std || !has_target(target)?).then(|| library_source(target)).transpose()?;
        let libraries = PathBuf::from(rustc(&["--print=target-libdir"])?.trim());
        Ok(Self {
            folder: folder.into(),
            target,
            build_std,
            library,
            linker: libraries.join("../bin/rust-lld"),
        })
    }

    pub(super) fn for_target(&self, target: &'static str) -> Result<Self> {
        Self::new(&self.folder.join(target), target, self.build_std)
    }

    /// Builds `firmware/pdk-client`, and keeps the program under `name`.
    pub(super) fn client(&self, name: &str, features: &str) -> Result<Image> {
        let program = self.folder.join(name);
        let mut build = self.cargo("build", "pdk-client", "release", features);
        std::fs::copy(tools::built(&mut build)?, &program)?;
        Image::load(&program)
    }

    /// Builds `firmware/kem-bench` as a library, with the KEMs of the crate that `feature` names.
    pub(super) fn kem_library(&self, feature: &str) -> Result<PathBuf> {
        let mut build = self.cargo("rustc", "kem-bench", "speed", feature);
        tools::built_library(build.arg("--crate-type=staticlib"))
    }

    /// The same with our own code alone, built for size as the client is.
    pub(super) fn small_library(&self) -> Result<PathBuf> {
        let mut build = self.cargo("rustc", "kem-bench", "release", "kemtls-micro");
        tools::built_library(build.arg("--crate-type=staticlib"))
    }

    /// Links what one table of a library needs, and nothing else.
    pub(super) fn link(&self, library: &Path, table: &str) -> Result<Image> {
        let program = self.folder.join(table);
        let mut link = Command::new(&self.linker);
        link.args(["-flavor", "gnu", "--gc-sections", "--entry", table, "--script"]);
        link.arg(tools::repository().join("firmware/kem-bench/link.x"));
        tools::output(link.arg(library).arg("-o").arg(&program))?;
        Image::load(&program)
    }

    fn cargo(&self, subcommand: &str, package: &str, profile: &str, features: &str) -> Command {
        let mut build = tools::cargo("firmware", subcommand);
        build.args([
            "--quiet",
            "--target",
            self.target,
            "--package",
            package,
            "--profile",
            profile,
        ]);
        // Flags meant for the host would replace those of firmware/.cargo/config.toml.
        build.args(["--features", features]).env_remove("RUSTFLAGS");
        if let Some(library) = &self.library {
            build.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
            build.arg("-Zbuild-std=core,alloc");
        }
        build
    }
}

fn has_target(target: &str) -> Result<bool> {
    Ok(Path::new(rustc(&["--print=target-libdir", "--target", target])?.trim()).is_dir())
}

/// The standard library's source, which only the very same compiler can build.
fn library_source(target: &str) -> Result<PathBuf> {
    let banner = rustc(&["--version"])?;
    let version = banner.split(' ').nth(1).context("rustc tells no version")?;
    let (package, name) = (format!("rust-src=={version}"), format!("rust-src-{version}"));
    install::from_conda_forge(&package, &name, "lib/rustlib/src/rust/library")
        .with_context(|| format!("run `rustup target add {target}`, or put micromamba on the PATH"))
}

fn rustc(arguments: &[&str]) -> Result<String> {
    tools::output(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(arguments))
}
