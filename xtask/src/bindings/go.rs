//! Lints and tests the Go modules over the installed C library.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};

use super::{
    Files,
    c::Library,
    matrix,
    process::{Process, Program},
    scratch, snippets,
};
use crate::tools;

pub(super) fn check(library: &Library, files: &Files) -> Result<()> {
    let unformatted = tools::output(Command::new("gofmt").arg("-l").arg(module("")))?;
    ensure!(unformatted.is_empty(), "gofmt would change\n{unformatted}");
    for name in ["kemtls", "kemtlsgrpc", "examples"] {
        tools::run(&mut go(library, &module(name), "vet ./..."))?;
    }
    // gRPC would take a minute more to compile for the race detector.
    for (name, flags) in [("kemtls", "-race"), ("kemtlsgrpc", "")] {
        let mut test = go(library, &module(name), &format!("test -count=1 -vet=off {flags} ./..."));
        tools::run(test.env("KEMTLS_TEST_FILES", files.path()))?;
    }
    get_certificate(library, files)?;
    compile_page(library, files)
}

/// Builds one program of a module.
pub(super) fn build(library: &Library, name: &str, package: &str) -> Result<PathBuf> {
    // Go does not notice that a C library has changed, but does link a program that is missing.
    let program = scratch(&format!("go-{}", package.replace('/', "-")));
    if program.exists() {
        fs::remove_file(&program)?;
    }
    let mut build = go(library, &module(name), "build -buildvcs=false -o");
    tools::output(build.arg(&program).arg(format!("./{package}")))?;
    Ok(program)
}

/// Runs the ACME example, and serves KEMTLS with what it got.
fn get_certificate(library: &Library, files: &Files) -> Result<()> {
    let example = build(library, "examples", "acme")?;
    let listeners = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
    let [https, http] = listeners.map(|listener| listener.local_addr().unwrap());
    let policy =
        format!("--allow localhost --allow-network 127.0.0.0/8 --http-port {}", http.port());
    let mut serve = files.kemtls(&format!("acme serve ca --listen {https} {policy}"));
    let _ca = Process::start(serve.stderr(Stdio::null()), "")?;
    files.run_kemtls(&format!("connect {https} --ca ca/root.pem --wait 1m"))?;
    let order = format!("-directory https://{https}/directory -http-listen {http}");
    tools::run(
        &mut files.command(&example, &format!("{order} -ca ca/root.pem -name localhost -out acme")),
    )?;
    let peer = Program::new("Go", build(library, "kemtls", "internal/peer")?);
    matrix::greet(&peer, files, "cert=acme.pem key=acme.key").map(drop)
}

/// Compiles the blocks of Go on the page, but for gRPC's, in a new module outside the checkout.
fn compile_page(library: &Library, files: &Files) -> Result<()> {
    let mut text = String::from(
        "package main\nimport (\"errors\"; \"fmt\"; \"io\"; \"log\"; \"net/http\"; \"os\"; \
         \"kemtls\"; \"kemtls/kemtlshttp\")\nfunc main() {}\n",
    );
    for code in snippets("docs/go.md", "go")?.iter().filter(|code| !code.contains("grpc.")) {
        text += &format!("func _() {{\n{code}}}\n");
    }
    let folder = files.path().join("module");
    fs::create_dir(&folder)?;
    fs::write(folder.join("main.go"), text)?;
    tools::run(&mut go(library, &folder, "mod init example"))?;
    let replace = format!("-replace=kemtls={}", module("kemtls").display());
    tools::run(go(library, &folder, "mod edit -require=kemtls@v0.0.0").arg(replace))?;
    tools::run(&mut go(library, &folder, "build"))
}

fn go(library: &Library, folder: &Path, arguments: &str) -> Command {
    let mut go = Command::new("go");
    library.reveal(&mut go).current_dir(folder).envs([("CGO_ENABLED", "1"), ("CC", "cc")]);
    go.args(arguments.split_whitespace());
    go
}

fn module(name: &str) -> PathBuf {
    tools::repository().join("bindings/go").join(name)
}
