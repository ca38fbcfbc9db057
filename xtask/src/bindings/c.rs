//! Installs the C library as its page says, and tests what was installed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{Files, process::Process, scratch, snippets};
use crate::{install, tools};

const WARNINGS: &str = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror";
const SANITIZERS: &str = "-g -fsanitize=address,leak,undefined -fno-sanitize-recover=all";
const C99: &str = "cc -std=c99";
const CPP: &str = "c++ -std=c++11 -x c++";

/// The installed library. There is one place for it, since Go's cache remembers where it was.
pub(super) struct Library {
    prefix: PathBuf,
    /// Where cargo put the archives, if this is the tests' build.
    archives: Option<PathBuf>,
}

impl Library {
    pub(super) fn for_tests() -> Result<Self> {
        let mut build = tools::cargo(".", "build");
        // This selection has the features of the tests, as `tools::program` explains.
        let built =
            tools::artifacts(build.args(["--workspace", "--example=client", "--lib"]), &[])?;
        let ours = built.iter().find(|artifact| artifact["target"]["name"] == "kemtls_c");
        let archive = ours.and_then(|artifact| artifact["filenames"][0].as_str());
        Self::install(Some(Path::new(archive.context("cargo built no libkemtls_c.a")?)))
    }

    /// The release build, which CMake has cargo make.
    pub(super) fn as_shipped() -> Result<Self> {
        Self::install(None)
    }

    fn install(archive: Option<&Path>) -> Result<Self> {
        install::system_packages(&["cmake", "g++", "make", "pkgconf"])?;
        let (build, prefix) = (scratch("build"), scratch("prefix"));
        for folder in [&build, &prefix].into_iter().filter(|folder| folder.exists()) {
            fs::remove_dir_all(folder)?;
        }
        let given = archive.map(|archive| format!("-DKEMTLS_ARCHIVE={}", archive.display()));
        cmake_build("bindings/c", &build, given.as_deref().unwrap_or("-DKEMTLS_ARCHIVE="))?;
        let mut cmake = Command::new("cmake");
        tools::output(cmake.arg("--install").arg(build).arg("--prefix").arg(&prefix))?;
        Ok(Self { prefix, archives: archive.and_then(Path::parent).map(Into::into) })
    }

    /// Lets a command find the library through pkg-config.
    pub(super) fn reveal<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("PKG_CONFIG_PATH", self.prefix.join("lib/pkgconfig"))
    }

    /// Builds a program with the flags of a pkg-config package, and with `more` behind them.
    fn compile(
        &self,
        compiler: &str,
        source: &Path,
        package: &str,
        more: &[String],
    ) -> Result<PathBuf> {
        let mut query = Command::new("pkg-config");
        let flags = tools::output(self.reveal(&mut query).args(["--cflags", "--libs", package]))?;
        let words = Vec::from_iter(compiler.split(' ').chain(WARNINGS.split(' ')));
        let name = source.file_stem().unwrap().display();
        let program = scratch(&format!("{name}-{}-{package}", words[0]));
        let mut command = Command::new(words[0]);
        command.current_dir(tools::repository().join("bindings/c")).args(&words[1..]).arg(source);
        command.args(["-x", "none"]).args(flags.split_whitespace()).args(more);
        command.arg(format!("-Wl,-rpath,{}/lib", self.prefix.display()));
        tools::run(command.arg("-o").arg(&program))?;
        Ok(program)
    }
}

fn cmake_build(source: &str, build: &Path, definition: &str) -> Result<()> {
    let mut cmake = Command::new("cmake");
    cmake.arg("-S").arg(tools::repository().join(source)).arg("-B").arg(build);
    tools::output(cmake.args([definition, "-DCMAKE_INSTALL_LIBDIR=lib", "--no-warn-unused-cli"]))?;
    // Whatever the build prints must stay out of a benchmark's JSON.
    let mut build_it = tools::without_cargo_variables(Command::new("cmake"));
    tools::run(build_it.arg("--build").arg(build).stdout(std::io::stderr()))
}

pub(super) fn peer(library: &Library) -> Result<PathBuf> {
    library.compile(C99, "tests/peer.c".as_ref(), "kemtls", &[])
}

pub(super) fn check(library: &Library, files: &Files) -> Result<()> {
    test_interface(library, files)?;
    for (compiler, package) in [(C99, "kemtls-static"), (CPP, "kemtls")] {
        let compiler = format!("{compiler} {SANITIZERS}");
        let build = |source: &str| library.compile(&compiler, source.as_ref(), package, &[]);
        run_examples(&build("examples/client.c")?, &build("examples/epoll_server.c")?, files)?;
    }
    let build = files.path().join("examples");
    let prefix = format!("-DCMAKE_PREFIX_PATH={}", library.prefix.display());
    cmake_build("bindings/c/examples", &build, &prefix)?;
    run_examples(&build.join("client"), &build.join("epoll_server"), files)?;
    compile_page(library)
}

/// Links both C libraries into one program, as archives and as shared objects.
fn test_interface(library: &Library, files: &Files) -> Result<()> {
    let folder = library.archives.as_ref().context("this is not the tests' build")?.display();
    for (package, pop) in [("kemtls-static", "a"), ("kemtls", "so")] {
        let more = [
            "-I../../crates/kemtls-pop-c/include".into(),
            format!("{folder}/libkemtls_pop_c.{pop}"),
            "-pthread".into(),
        ];
        let compiler = format!("{C99} {SANITIZERS}");
        let program = library.compile(&compiler, "tests/interface.c".as_ref(), package, &more)?;
        tools::run(&mut files.command(&program, ""))?;
    }
    Ok(())
}

/// A sanitizer's finding, a leak among them, shows in a program's exit code.
fn run_examples(client: &Path, server: &Path, files: &Files) -> Result<()> {
    let with_code = |mut command: Command| {
        let codes = [("ASAN_OPTIONS", "exitcode=99"), ("UBSAN_OPTIONS", "exitcode=99")];
        Process::start(command.envs(codes), "")
    };
    let server = with_code(files.command(server, "0 cert server.pem key server.key"))?;
    let (port, message) = (server.line()?, "0123456789".repeat(10_000));
    // It stays silent to the end, and must hold up no other client.
    let _silent = std::net::TcpStream::connect(format!("127.0.0.1:{port}"))?;
    for (ca, expected) in [("ca", (Some(0), vec![message.clone()])), ("other", (Some(1), vec![]))] {
        let arguments = format!("localhost:{port} {message} ca {ca}/root.pem");
        let outcome = with_code(files.command(client, &arguments))?.finish()?;
        ensure!(
            outcome == expected,
            "under the roots of {ca}, the client ended with {:?}",
            outcome.0
        );
    }
    server.stop()
}

/// Compiles each block of C on the page as the body of a function.
fn compile_page(library: &Library) -> Result<()> {
    let headers = ["kemtls.h", "stdio.h", "sys/socket.h", "unistd.h"];
    let mut text = String::from_iter(headers.map(|name| format!("#include <{name}>\n")));
    for (index, code) in snippets("docs/c.md", "c")?.iter().enumerate() {
        text +=
            &format!("int block{index}(int listener) {{\n(void)listener;\n{code}return 0;\n}}\n");
    }
    fs::write(scratch("page.c"), text + "int main(void) { return 0; }\n")?;
    library.compile(C99, &scratch("page.c"), "kemtls", &[]).map(drop)
}
