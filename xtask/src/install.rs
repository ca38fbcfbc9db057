//! The programs that chores need. System packages are installed only under `--install`. Other
//! tools go into `target/tools`, which needs no rights and changes nothing outside the checkout.

use std::{
    env, fs,
    io::ErrorKind,
    path::{self, Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result, ensure};

use crate::tools;

/// A later release may share more algorithms with us, which the interop matrix must then gain.
const OPENSSL_PACKAGE: &str = "openssl=4.0";

/// Packages that are needed for one program alone, which may also have come from elsewhere.
const PROGRAMS: [(&str, &str); 11] = [
    ("cmake", "cmake"),
    ("curl", "curl"),
    ("g++", "c++"),
    ("gnutls-bin", "gnutls-cli"),
    ("lego", "lego"),
    ("nodejs", "node"),
    ("npm", "npm"),
    ("pebble", "pebble"),
    ("python3", "python3"),
    ("qemu-system-arm", "qemu-system-arm"),
    ("valgrind", "valgrind"),
];

static IS_ALLOWED: AtomicBool = AtomicBool::new(false);

pub(crate) fn set_allowed(is_allowed: bool) {
    IS_ALLOWED.store(is_allowed, Ordering::Relaxed);
}

/// Whether the command line had `--install`.
pub fn is_allowed() -> bool {
    IS_ALLOWED.load(Ordering::Relaxed)
}

/// Requires these Debian packages. Under `--install` it installs those that are missing, and
/// otherwise its error names them. A system without dpkg cannot be asked, so there it only says
/// what the chore needs.
pub fn system_packages(packages: &[&str]) -> Result<()> {
    let mut missing = Vec::new();
    for &package in packages.iter().filter(|package| !has_program_of(package)) {
        match Command::new("dpkg-query").args(["-W", "-f=${db:Status-Status}", package]).output() {
            Ok(query) if query.stdout == b"installed" => {}
            Ok(_) => missing.push(package),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                eprintln!("note: this chore needs what Debian has in its package {package}");
            }
            Err(error) => return Err(error).context("cannot run dpkg-query"),
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let list = missing.join(" ");
    ensure!(
        is_allowed(),
        "this chore needs packages that are not installed\n  \
         run `sudo apt-get install {list}`, or run the chore as root with --install"
    );
    eprintln!("installing {list}");
    let apt = |arguments: &[&str]| {
        let mut apt = Command::new("apt-get");
        apt.env("DEBIAN_FRONTEND", "noninteractive");
        tools::output(apt.args(["--quiet", "--yes", "-oDPkg::Lock::Timeout=600"]).args(arguments))
    };
    apt(&["update"])
        .and_then(|_| apt(&[&["install", "--no-install-recommends"], &missing[..]].concat()))
        .with_context(|| format!("cannot install {list}"))?;
    Ok(())
}

fn has_program_of(package: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut programs = PROGRAMS.iter().filter(|(name, _)| *name == package);
    programs.any(|(_, program)| env::split_paths(&path).any(|bin| bin.join(program).is_file()))
}

/// The file `wanted` of some conda-forge packages, separated by spaces. Unless the file is there,
/// they are installed in `target/tools/NAME`.
pub fn from_conda_forge(packages: &str, name: &str, wanted: &str) -> Result<PathBuf> {
    let prefix = tools::path(name);
    let wanted = prefix.join(wanted);
    if !wanted.exists() {
        eprintln!("installing {packages} in {}", prefix.display());
        // micromamba refuses a folder that an interrupted installation left behind.
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
        tools::output(create.arg("--prefix").arg(&prefix).args(packages.split(' ')))?;
        ensure!(wanted.exists(), "{packages} does not hold {}", wanted.display());
    }
    Ok(wanted)
}

/// Makes an empty virtual environment for Python, in place of any that is there.
pub fn virtual_environment(folder: &Path) -> Result<()> {
    let create =
        || tools::output(Command::new("python3").args(["-m", "venv", "--clear"]).arg(folder));
    create().or_else(|_| system_packages(&["python3-venv"]).and_then(|()| create())).map(drop)
}

/// The `openssl` program of OpenSSL 4: the one that `OPENSSL` names, or else conda-forge's.
pub fn openssl() -> Result<PathBuf> {
    let program = match env::var_os("OPENSSL").filter(|path| !path.is_empty()).map(PathBuf::from) {
        // Tests run it from other folders. A bare name is left to the PATH.
        Some(path) if path.components().count() > 1 => path::absolute(path)?,
        Some(name) => name,
        None => from_conda_forge(OPENSSL_PACKAGE, "openssl", "bin/openssl").context(
            "OpenSSL 4 is needed: set OPENSSL to its `openssl` program, or put micromamba on the PATH",
        )?,
    };
    let version = tools::output(Command::new(&program).arg("version"))?;
    ensure!(version.starts_with("OpenSSL 4."), "{} is {}", program.display(), version.trim());
    print!("{version}");
    Ok(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_the_flag_a_missing_package_is_named_and_not_installed() {
        let outcome = system_packages(&["dpkg", "kemtls-absent"]).map_err(|it| it.to_string());
        if Command::new("dpkg-query").arg("--version").output().is_ok() {
            assert!(outcome.unwrap_err().contains("`sudo apt-get install kemtls-absent`"));
        } else {
            assert_eq!(outcome, Ok(()));
        }
    }
}
