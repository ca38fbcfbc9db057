//! Running other programs, and installing those that the chores need.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Where a tool that we install or build is kept.
pub(crate) fn path(name: &str) -> PathBuf {
    repository().join("target/tools").join(name)
}

/// A cargo subcommand in one of the repository's workspaces.
pub(crate) fn cargo(workspace: &str, subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(repository().join(workspace)).args([subcommand, "--locked"]);
    command
}

/// Runs a command that must succeed, and gives its standard output.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Runs a `cargo build` of one program. Only cargo knows where its settings put the result.
pub(crate) fn built(build: &mut Command) -> Result<PathBuf> {
    executables(build)?.pop().context("cargo built no program")
}

/// Builds a binary or an example of the product as `cargo test --workspace` does. With any other
/// selection the dependencies get other features, and so are all compiled again.
pub(crate) fn program(kind: &str, name: &str) -> Result<PathBuf> {
    let mut build = cargo(".", "build");
    // Naming an example is what brings in the features of the tests.
    build.args(["--workspace", "--example=client", &format!("--{kind}={name}")]);
    let mut programs = executables(&mut build)?.into_iter();
    programs.find(|path| path.ends_with(name)).with_context(|| format!("cargo built no {name}"))
}

fn executables(build: &mut Command) -> Result<Vec<PathBuf>> {
    let messages = output(build.arg("--message-format=json-render-diagnostics"))?;
    let executable = |line: &str| Some(line.parse::<Value>().ok()?["executable"].as_str()?.into());
    Ok(messages.lines().filter_map(executable).collect())
}

/// Installs those of these Debian packages that are missing.
pub(crate) fn from_debian(packages: &[&str]) -> Result<()> {
    let is_installed = |package: &&str| {
        let query =
            Command::new("dpkg-query").args(["-W", "-f=${db:Status-Status}", package]).output();
        query.is_ok_and(|query| query.stdout == b"installed")
    };
    let missing: Vec<&str> = packages.iter().copied().filter(|name| !is_installed(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("installing {}", missing.join(" "));
    let apt = |arguments: &[&str]| {
        let mut apt = Command::new("apt-get");
        apt.env("DEBIAN_FRONTEND", "noninteractive");
        output(apt.args(["--quiet", "--yes", "-oDPkg::Lock::Timeout=600"]).args(arguments))
    };
    apt(&["update"])
        .and_then(|_| apt(&[&["install", "--no-install-recommends"], &missing[..]].concat()))
        .with_context(|| format!("install these Debian packages: {}", missing.join(" ")))?;
    Ok(())
}

/// The file `wanted` of conda-forge packages, which are installed under `name` unless it is there.
/// Spaces separate the packages.
pub(crate) fn from_conda_forge(package: &str, name: &str, wanted: &str) -> Result<PathBuf> {
    let prefix = path(name);
    let wanted = prefix.join(wanted);
    if !wanted.exists() {
        eprintln!("installing {package} in {}", prefix.display());
        // micromamba refuses a folder that an interrupted installation left behind.
        if prefix.exists() {
            std::fs::remove_dir_all(&prefix)?;
        }
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
        output(create.arg("--prefix").arg(&prefix).args(package.split(' ')))?;
        ensure!(wanted.exists(), "{package} does not hold {}", wanted.display());
    }
    Ok(wanted)
}
