//! Packages the crates, then installs and runs the two programs outside the checkout.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::tools;

const PROGRAMS: [&str; 2] = ["kemtls-cli", "kemtls-lab"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only see that the packages can be made, without building or installing them
    #[arg(long)]
    quick: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let scratch = scratch.path();
    let mut package = tools::cargo(".", "package");
    let names = published()?;
    package.arg("--quiet").args(names.iter().map(|name| format!("--package={name}")));
    if args.quick {
        package.args(["--no-verify", "--allow-dirty"]);
    } else {
        forget_earlier_packages()?;
    }
    tools::output(package.arg("--target-dir").arg(builds()))?;
    let crates = unpack(names, scratch)?;
    println!("{} crates are packaged", crates.len());
    if args.quick {
        return Ok(());
    }

    let url = format!("file://{}", tools::repository().display());
    for program in PROGRAMS {
        tools::output(install(scratch, "from-git").args(["--git", &url, program]))?;
    }
    try_out(&scratch.join("from-git"))?;

    // The packages name each other by version, and no registry has them yet.
    let patch = |(name, folder): &(String, PathBuf)| format!("{name} = {{ path = {folder:?} }}\n");
    let patches: String = crates.iter().map(patch).collect();
    fs::create_dir(scratch.join(".cargo"))?;
    fs::write(scratch.join(".cargo/config.toml"), format!("[patch.crates-io]\n{patches}"))?;
    for (_, folder) in crates.iter().filter(|(name, _)| PROGRAMS.contains(&name.as_str())) {
        // This points the package's lock file at the patches, and keeps its other versions.
        tools::output(cargo(folder).args(["fetch", "--quiet"]))?;
        let mut install = install(scratch, "from-packages");
        // A package carries no profile. With these settings, most dependencies are built already.
        install.env("CARGO_PROFILE_RELEASE_LTO", "thin");
        install.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1");
        tools::output(install.arg("--path").arg(folder))?;
    }
    try_out(&scratch.join("from-packages"))
}

fn builds() -> PathBuf {
    tools::repository().join("target/packaging")
}

/// Cargo checks each package against its siblings in a local registry, and takes it that a
/// version never changes. So it would use what it unpacked and built in an earlier run. An
/// install from git likewise takes the build of an earlier commit for this one's.
fn forget_earlier_packages() -> Result<()> {
    let within = |folder: PathBuf, prefix: &str| -> Vec<PathBuf> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        named.map(|entry| entry.path()).collect()
    };
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home =
        home.or_else(|| Some(env::home_dir()?.join(".cargo"))).context("there is no home")?;
    // A registry's folder is named after its host, which a local one lacks.
    let mut folders = within(home.join("registry/src"), "-");
    folders.extend(["debug", "release"].map(|profile| builds().join(profile).join(".fingerprint")));
    let mut stale = folders.into_iter().flat_map(|folder| within(folder, "kemtls-"));
    Ok(stale.try_for_each(fs::remove_dir_all)?)
}

/// The crates that users get. The workspace's other members are built only in a checkout.
fn published() -> Result<Vec<String>> {
    let folders = fs::read_dir(tools::repository().join("crates"))?;
    folders.map(|folder| Ok(folder?.file_name().to_string_lossy().into_owned())).collect()
}

/// The name and the unpacked folder of each of these crates.
fn unpack(names: Vec<String>, scratch: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut crates = Vec::new();
    for name in names {
        let stem = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = builds().join(format!("package/{stem}.crate"));
        tools::output(Command::new("tar").arg("-xzmf").arg(archive).current_dir(scratch))?;
        let folder = scratch.join(stem);
        for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
            ensure!(folder.join(licence).is_file(), "the package {name} lacks {licence}");
        }
        crates.push((name, folder));
    }
    Ok(crates)
}

/// Cargo as it is for a user who has no checkout, and so none of its settings.
fn cargo(folder: &Path) -> Command {
    let mut cargo = tools::cargo_in(folder);
    for name in ["AWS_LC_SYS_NO_JITTER_ENTROPY", "CC_x86_64_unknown_linux_gnu", "LIBSQLITE3_FLAGS"]
    {
        cargo.env_remove(name);
    }
    cargo
}

fn install(scratch: &Path, root: &str) -> Command {
    let mut install = cargo(scratch);
    install.args(["install", "--locked", "--root"]).arg(scratch.join(root));
    install.arg("--target-dir").arg(builds());
    install
}

fn try_out(root: &Path) -> Result<()> {
    let run = |program: &str, arguments: &[&str]| {
        tools::output(
            Command::new(root.join("bin").join(program)).args(arguments).current_dir(root),
        )
    };
    let count = |list: &Value| list.as_array().map_or(0, Vec::len);
    let handshakes = count(&run("kemtls", &["demo", "--json"])?.parse()?);
    run("kemtls-lab", &["algorithms", "--quick", "--out", "run"])?;
    let results: Value = fs::read_to_string(root.join("run/results.json"))?.parse()?;
    let algorithms = count(&results["algorithms"]);
    ensure!(handshakes > 0 && algorithms > 0, "the programs in {} did nothing", root.display());
    println!("{}: {handshakes} handshakes, {algorithms} algorithms", root.display());
    Ok(())
}
