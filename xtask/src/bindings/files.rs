//! The certificates among which the bindings' tests and benchmarks run.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::tools;

const COMMANDS: [&str; 13] = [
    "ca init ca --alg ML-DSA-65",
    "ca issue ca --name localhost --alg MLKEM768-X25519 --out server",
    "ca issue ca --name localhost --alg ML-DSA-65 --out signing",
    "ca issue ca --name client.test --alg MLKEM768-X25519 --usage client --out client",
    "ca issue ca --name revoked.test --alg MLKEM768-X25519 --usage both --out revoked",
    "ca revoke ca revoked.pem",
    "ca crl ca --out ca.crl",
    "ca init other --alg ML-DSA-65",
    "ca issue other --name client.test --alg MLKEM768-X25519 --usage client --out stranger",
    // The two sides of a benchmark, whose chains have the same shape.
    "ca init ours --alg ML-DSA-65",
    "ca issue ours --name localhost --alg MLKEM768-X25519 --out ours/server",
    "ca init theirs --alg ECDSA-P256",
    "ca issue theirs --name localhost --alg ECDSA-P256 --out theirs/server",
];

/// A temporary folder with what [`COMMANDS`] make.
pub(super) struct Files {
    folder: TempDir,
    kemtls: PathBuf,
}

impl Files {
    pub(super) fn new() -> Result<Self> {
        fs::create_dir_all(super::scratch(""))?;
        let files = Self { folder: tempfile::tempdir()?, kemtls: tools::program("bin", "kemtls")? };
        COMMANDS.iter().try_for_each(|command| files.run_kemtls(command))?;
        Ok(files)
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A program that runs in the folder, with arguments that are separated by spaces.
    pub(super) fn command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).args(arguments.split_whitespace());
        command
    }

    pub(super) fn kemtls(&self, arguments: &str) -> Command {
        self.command(&self.kemtls, arguments)
    }

    /// Runs `kemtls`, and shows what it says only if it fails.
    pub(super) fn run_kemtls(&self, arguments: &str) -> Result<()> {
        let output = self.kemtls(arguments).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "kemtls {arguments}: {said}");
        Ok(())
    }
}
