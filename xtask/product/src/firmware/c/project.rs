//! The examples' CMake project with the test programs added, and how those run in QEMU.

use std::{env, fs, path::PathBuf, process::Command};

use anyhow::{Result, ensure};

use super::cores::Core;
use crate::{
    firmware::{build::Builder, qemu, servers::Desk},
    tools,
};

pub(super) struct Project<'a> {
    desk: &'a Desk,
    pub(super) core: &'static Core,
    pub(super) folder: PathBuf,
}

impl<'a> Project<'a> {
    pub(super) fn new(
        builder: &Builder,
        desk: &'a Desk,
        core: &'static Core,
        options: &str,
    ) -> Result<Self> {
        let name = if options.is_empty() { core.board } else { "options" };
        let (firmware, folder) = (tools::repository().join("firmware"), desk.folder.join(name));
        let keys = desk.folder.join(name).with_extension("c");
        fs::write(&keys, "")?;
        // The chore's other builds have compiled `core` there.
        let shared = firmware.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));

        let mut configure = cmake();
        configure.arg("-S").arg(firmware.join("c/examples")).arg("-B").arg(&folder);
        configure.arg(format!("-DBOARD={}", core.board)).args(options.split_whitespace());
        for (variable, path) in [
            ("KEYS", keys),
            ("CMAKE_PROJECT_examples_INCLUDE", firmware.join("c/tests/programs.cmake")),
            ("KEMTLS_MICRO_CARGO_DIR", shared),
            ("KEMTLS_MICRO_RUST_SOURCE", builder.library.clone().unwrap_or_default()),
        ] {
            configure.arg(format!("-D{variable}={}", path.display()));
        }
        let said = tools::output(&mut configure)?;
        ensure!(said.contains(core.target), "CMake did not choose {}: {said}", core.target);
        Ok(Self { desk, core, folder })
    }

    /// Builds each program with the keys that these options of `kemtls device keys` give.
    pub(super) fn build(&self, keys: &str) -> Result<()> {
        let name = self.folder.file_name().unwrap().display();
        self.desk.run(&format!("device keys {keys} --out {name}.c --force"))?;
        let mut build = cmake();
        build.env("CARGO_TERM_QUIET", "true").arg("--build").arg(&self.folder);
        tools::output(&mut build).map(drop)
    }

    /// Runs a program whose serial ports lead to `ports`, and which must print just this.
    pub(super) fn expect(&self, program: &str, ports: &[u16], expected: &str) -> Result<()> {
        let mut words = self.core.qemu.split(' ');
        let mut qemu = Command::new(words.next().unwrap());
        qemu.args(words).args(["-display", "none", "-monitor", "none"]);
        qemu.args([
            "-chardev",
            "stdio,id=console",
            "-semihosting-config",
            "enable=on,chardev=console",
        ]);
        for port in ports {
            qemu.args(["-serial", &format!("tcp:127.0.0.1:{port}")]);
        }
        let console = qemu::console_of(qemu.arg("-kernel").arg(self.folder.join(program)))?;
        ensure!(console == expected, "{program} printed this, and not {expected:?}:\n{console}");
        eprint!("{}: {program}.c: {console}", self.core.name);
        Ok(())
    }
}

fn cmake() -> Command {
    tools::without_cargo_variables(Command::new("cmake"))
}
