//! Running cargo and other programs, and finding what cargo has built.

use std::{
    env,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Where a tool that we install or build is kept.
pub fn path(name: &str) -> PathBuf {
    repository().join("target/tools").join(name)
}

/// Cargo in `folder`.
pub fn cargo_in(folder: &Path) -> Command {
    let mut cargo = without_cargo_variables(Command::new(env!("CARGO")));
    cargo.current_dir(folder);
    cargo
}

/// A command without the variables by which `cargo run` describes xtask to itself. A build script
/// that watches one of those would run again.
pub fn without_cargo_variables(mut command: Command) -> Command {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// A cargo subcommand in one of the repository's workspaces, which may not change its lock file.
pub fn cargo(workspace: &str, subcommand: &str) -> Command {
    let mut cargo = cargo_in(&repository().join(workspace));
    cargo.args([subcommand, "--locked"]);
    cargo
}

/// Runs a command that must succeed, and lets it print.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {}", program_of(command)))?;
    ensure!(status.success(), "`{}` failed ({status})", shown(command));
    Ok(())
}

/// Runs a command that must succeed, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let program = program_of(command);
    let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Runs a `cargo test`. Unlike cargo, it fails if no test was selected, or all were ignored.
pub fn test(command: &mut Command) -> Result<()> {
    let mut child = command.stdout(Stdio::piped()).spawn().context("cannot run cargo")?;
    let mut passed = 0;
    for line in BufReader::new(child.stdout.take().unwrap()).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        let count = line.strip_prefix("test result: ").and_then(|rest| rest.split(' ').nth(1));
        passed += count.map_or(Ok(0), str::parse::<usize>)?;
    }
    let status = child.wait()?;
    ensure!(status.success(), "`{}` failed ({status})", shown(command));
    ensure!(passed > 0, "`{}` ran no test", shown(command));
    Ok(())
}

/// A command as one would type it.
pub fn shown(command: &Command) -> String {
    let arguments = command.get_args().map(|argument| format!(" {}", argument.display()));
    program_of(command) + &String::from_iter(arguments)
}

fn program_of(command: &Command) -> String {
    Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string()
}

/// Runs a cargo command that compiles, and returns its JSON message on each thing that it built.
/// Only cargo knows where its settings put the results. `flags` are for a `cargo rustc` to pass on.
pub fn artifacts(build: &mut Command, flags: &[&str]) -> Result<Vec<Value>> {
    build.arg("--message-format=json-render-diagnostics");
    let messages = output(build.args(flags.first().map(|_| "--")).args(flags))?;
    let messages = messages.lines().filter_map(|line| line.parse::<Value>().ok());
    Ok(messages.filter(|message| message["reason"] == "compiler-artifact").collect())
}

/// Runs a `cargo build` of one program, and returns its path.
pub fn built(build: &mut Command) -> Result<PathBuf> {
    built_with(build, &[])
}

/// Runs a `cargo rustc` of one program with these flags for rustc, and returns its path.
pub fn built_with(build: &mut Command, flags: &[&str]) -> Result<PathBuf> {
    executables(build, flags)?.pop().context("cargo built no program")
}

/// Runs a cargo command that builds one library, and returns the path of its first file.
pub fn built_library(build: &mut Command) -> Result<PathBuf> {
    let library = artifacts(build, &[])?.pop().unwrap_or_default();
    Ok(library["filenames"][0].as_str().context("cargo built no library")?.into())
}

/// Builds a binary or an example of the root's workspace as `cargo test --workspace` does. With any
/// other selection the dependencies get other features, and so are all compiled again.
pub fn program(kind: &str, name: &str) -> Result<PathBuf> {
    let mut build = cargo(".", "build");
    // Naming an example is what brings in the features of the tests.
    build.args(["--workspace", "--example=client", &format!("--{kind}={name}")]);
    let mut programs = executables(&mut build, &[])?.into_iter();
    programs.find(|path| path.ends_with(name)).with_context(|| format!("cargo built no {name}"))
}

fn executables(build: &mut Command, flags: &[&str]) -> Result<Vec<PathBuf>> {
    let executable = |artifact: &Value| Some(artifact["executable"].as_str()?.into());
    Ok(artifacts(build, flags)?.iter().filter_map(executable).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_run_passes_only_if_it_succeeds_and_some_test_ran() {
        let run = |counts: &[u8], status: u8| {
            let line = |count| format!("echo 'test result: ok. {count} passed; 0 failed'; ");
            let script = String::from_iter(counts.iter().map(line)) + &format!("exit {status}");
            test(Command::new("sh").args(["-c", &script])).map_err(|error| error.to_string())
        };
        assert_eq!(run(&[0, 2, 0], 0), Ok(()));
        assert!(run(&[0, 0], 0).unwrap_err().ends_with("ran no test"));
        assert!(run(&[], 0).unwrap_err().ends_with("ran no test"));
        assert!(run(&[2], 101).unwrap_err().ends_with("failed (exit status: 101)"));
    }
}
