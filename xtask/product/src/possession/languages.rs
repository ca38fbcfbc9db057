//! Builds and tests the C library, and the Go package over it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use kemtls_pop::{Options, Parameters};

use crate::tools;

/// The first context string, which `bindings/go/internal/exchange` uses too.
const CTX1: &[u8] = b"example.com";

/// The folder that holds the built library.
pub(super) struct Library(PathBuf);

pub(super) struct Key {
    pub(super) parameters: Parameters,
    pub(super) public: Vec<u8>,
    pub(super) private: Vec<u8>,
}

impl Library {
    pub(super) fn build(flags: &[&str]) -> Result<Self> {
        fs::create_dir_all(scratch(""))?;
        let mut build = tools::cargo(".", "build");
        let library = tools::built_library(build.arg("--package=kemtls-pop-c").args(flags))?;
        Ok(Self(library.parent().context("the library has no folder")?.into()))
    }

    /// Tests the shared library. Go links the static one.
    pub(super) fn test_from_c(&self) -> Result<()> {
        let program = scratch("interface");
        let mut cc = Command::new("cc");
        cc.current_dir(tools::repository().join("crates/kemtls-pop-c"))
            .args(["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-pthread"])
            .args(["-Iinclude", "tests/interface.c", "-lkemtls_pop_c", "-o"])
            .arg(&program)
            .arg("-L")
            .arg(&self.0);
        tools::output(&mut cc)?;
        tools::output(Command::new(program).env("LD_LIBRARY_PATH", &self.0))?;
        println!("the C interface passes its tests");
        Ok(())
    }

    pub(super) fn test_from_go(&self) -> Result<()> {
        let status = self.go().args(["test", "-count=1", "."]).status()?;
        ensure!(status.success(), "the Go package fails its tests");
        Ok(())
    }

    pub(super) fn go_program(&self) -> Result<PathBuf> {
        // Go does not notice that a C library has changed, but does link a program that is missing.
        let program = scratch("exchange");
        if program.exists() {
            fs::remove_file(&program)?;
        }
        let mut build = self.go();
        tools::output(
            build.args(["build", "-buildvcs=false", "-o"]).arg(&program).arg("./internal/exchange"),
        )?;
        Ok(program)
    }

    fn go(&self) -> Command {
        let mut go = Command::new("go");
        go.current_dir(go_folder()).envs([("CGO_ENABLED", "1"), ("CC", "cc")]);
        go.env("CGO_LDFLAGS", format!("'-L{}'", self.0.display()));
        go
    }
}

/// For every KEM, a proof from Go verifies in Rust and the reverse. Gives the keys that Go made.
pub(super) fn exchange(go_program: &Path) -> Result<Vec<Key>> {
    let usual = Parameters::new("MLKEM768-X25519", Parameters::DEFAULT_PARTIES)?;
    let sets = Parameters::all().filter(|parameters| parameters.parties() == 32).chain([usual]);
    let go = |command: &str, parameters: Parameters, input: &[u8]| {
        fs::write(scratch("input"), input)?;
        let mut go = Command::new(go_program);
        let output =
            go.args([command, parameters.oid()]).stdin(File::open(scratch("input"))?).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    };
    sets.map(|parameters| {
        let pending = kemtls_pop::generate(parameters, CTX1, Options::default())?;
        let ctx2 = [CTX1, pending.public_key()].concat();
        let ours = pending.prove(&ctx2)?;
        let mut input = [ours.public_key(), ours.proof()].concat();
        ensure!(go("verify", parameters, &input)? == b"<nil>", "Go refuses our {parameters}");
        input[parameters.public_key_len()] ^= 1;
        let verdict = String::from_utf8(go("verify", parameters, &input)?)?;
        ensure!(verdict.contains("does not belong"), "of a changed proof, Go says {verdict}");

        let theirs = go("generate", parameters, &[])?;
        let (public, rest) = theirs.split_at(parameters.public_key_len());
        let (proof, private) = rest.split_at(parameters.proof_len());
        kemtls_pop::verify(
            parameters,
            public,
            CTX1,
            &[CTX1, public].concat(),
            proof,
            Options::default(),
        )
        .with_context(|| format!("Go's {parameters}"))?;
        println!("{:<36}Go and Rust accept each other's proofs", parameters.to_string());
        Ok(Key { parameters, public: public.into(), private: private.into() })
    })
    .collect()
}

pub(super) fn scratch(name: &str) -> PathBuf {
    tools::path("possession").join(name)
}

fn go_folder() -> PathBuf {
    tools::repository().join("bindings/go")
}
