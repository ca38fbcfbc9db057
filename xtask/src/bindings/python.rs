//! Lints and tests the Python package, and installs it in each way that its page shows.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use super::{
    Files,
    process::{Process, Program},
    scratch, snippets,
};
use crate::{install, tools};

/// A virtual environment that has the package.
pub(super) struct Environment {
    python: PathBuf,
}

impl Environment {
    /// With the linters and the tests' libraries. The extension is the workspace's debug build, put in
    /// place by hand: maturin would select other features, and so compile everything again.
    pub(super) fn for_tests() -> Result<Self> {
        let environment = Self::with_tools()?;
        let query = "import sysconfig; print(sysconfig.get_path('platlib'))";
        let packages = tools::output(Command::new(&environment.python).args(["-c", query]))?;
        let package = Path::new(packages.trim_end()).join("kemtls");
        if package.exists() {
            fs::remove_dir_all(&package)?;
        }
        tools::run(Command::new("cp").arg("-R").arg(folder().join("python/kemtls")).arg(&package))?;

        let mut build = tools::cargo(".", "build");
        let built =
            tools::artifacts(build.args(["--workspace", "--example=client", "--lib"]), &[])?;
        let ours = built.iter().find(|artifact| artifact["target"]["name"] == "kemtls_python");
        let extension = ours.and_then(|artifact| artifact["filenames"][0].as_str());
        fs::copy(extension.context("cargo built no extension")?, package.join("_native.abi3.so"))?;
        Ok(environment)
    }

    /// The release build, as pip makes it.
    pub(super) fn as_shipped() -> Result<Self> {
        Self::install(&scratch("python"), &folder(), &tools::repository().join("target"))
    }

    /// One of the scripts among the tests.
    pub(super) fn program(&self, script: &str) -> Program {
        let mut program = Program::new("Python", self.python.clone());
        program.script = Some(folder().join("tests").join(script));
        program
    }

    fn with_tools() -> Result<Self> {
        let python = tools::path("python/bin/python");
        if !python.exists() {
            install::virtual_environment(&tools::path("python"))?;
        }
        let environment = Self { python };
        tools::output(&mut environment.module("pip install --quiet -r tests/requirements.txt"))?;
        Ok(environment)
    }

    fn install(place: &Path, source: &Path, builds: &Path) -> Result<Self> {
        install::virtual_environment(place)?;
        let environment = Self { python: place.join("bin/python") };
        let mut pip = environment.module("pip install --quiet --no-cache-dir");
        tools::output(pip.env("CARGO_TARGET_DIR", builds).arg(source))?;
        Ok(environment)
    }

    /// `python -m`, in the package's folder.
    fn module(&self, arguments: &str) -> Command {
        let mut python = tools::without_cargo_variables(Command::new(&self.python));
        python.current_dir(folder()).args(["-B", "-m"]).args(arguments.split(' '));
        python.env("PIP_DISABLE_PIP_VERSION_CHECK", "1").env("MYPY_CACHE_DIR", scratch("mypy"));
        python
    }
}

pub(super) fn check(environment: &Environment, files: &Files) -> Result<()> {
    for linter in ["ruff format --check --no-cache", "ruff check --no-cache", "mypy"] {
        tools::run(&mut environment.module(linter))?;
    }
    // This compares the stubs with the extension. It keeps a cache wherever it runs.
    let mut stubtest = environment.module("mypy.stubtest kemtls._native");
    tools::run(stubtest.current_dir(scratch("")))?;
    let mut tests = environment.module("pytest --quiet -p no:cacheprovider");
    tools::run(tests.env("KEMTLS_BIN", files.kemtls("").get_program()))?;
    run_page(environment, files)
}

/// Installs the folder, its sdist and the repository's last commit, each outside the checkout.
pub(super) fn check_packages(files: &Files) -> Result<()> {
    let outside = tempfile::tempdir()?;
    tools::output(Environment::with_tools()?.module("maturin sdist --out").arg(outside.path()))?;
    let sdist = outside.path().join(format!("kemtls-{}.tar.gz", env!("CARGO_PKG_VERSION")));
    let url = format!("git+file://{}#subdirectory=bindings/python", tools::repository().display());
    // The three share their builds, which cargo must not later take for those of the checkout.
    let (place, builds) = (outside.path().join("environment"), outside.path().join("target"));
    for source in [folder(), sdist, url.into()] {
        run_page(&Environment::install(&place, &source, &builds)?, files)?;
        println!("pip installs {}", source.display());
    }
    Ok(())
}

/// Runs the page's blocks of Python, the first of which is a server.
fn run_page(environment: &Environment, files: &Files) -> Result<()> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let python = |code: &str| {
        let mut python = files.command(&environment.python, "-c");
        python.arg(code.replace("4433", &port)).env("no_proxy", "*");
        python
    };
    fs::create_dir_all(files.path().join("www"))?;
    fs::write(files.path().join("www/index.html"), "the page")?;
    let blocks = snippets("docs/python.md", "python")?;
    let _server = Process::start(python(&blocks[0]).stderr(Stdio::null()), "")?;
    files.run_kemtls(&format!("connect localhost:{port} --ca ca/root.pem --wait 1m"))?;
    let printed = blocks[1..].iter().map(|code| tools::output(&mut python(code)));
    let printed = printed.collect::<Result<String>>()?;
    ensure!(printed == "b'the page'\n", "the page's Python printed {printed:?}");
    Ok(())
}

fn folder() -> PathBuf {
    tools::repository().join("bindings/python")
}
