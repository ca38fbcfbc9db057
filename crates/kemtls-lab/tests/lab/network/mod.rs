//! The experiments over a network. Counts and lower bounds are asserted, since those hold on a
//! busy machine.

#![cfg(target_os = "linux")]

mod choose;
mod handshakes;
mod load;
mod reproduce;

use std::{
    fs,
    process::{Child, Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_kemtls-lab");

/// A folder to run in, whose `out` gets the results.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command_of(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).args(arguments.split(' ')).args(["--out", "out", "--force"]);
        command
    }

    fn command(&self, arguments: &str) -> Command {
        self.command_of(PROGRAM, arguments)
    }

    /// What it printed.
    fn succeed(&self, arguments: &str) -> String {
        ended_with(0, &self.command(arguments).output().unwrap())
    }

    fn fail(&self, status: i32, arguments: &str, complaint: &str) {
        let printed = ended_with(status, &self.command(arguments).output().unwrap());
        assert!(printed.contains(complaint), "{arguments}: {printed}");
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join("out").join(name)).unwrap()
    }

    fn results(&self) -> Value {
        serde_json::from_str(&self.read("results.json")).unwrap()
    }

    fn rows(&self, key: &str) -> Vec<Value> {
        self.results()[key].as_array().unwrap().clone()
    }
}

fn ended_with(status: i32, output: &Output) -> String {
    let printed = String::from_utf8_lossy(&[&*output.stdout, &output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{printed}");
    printed
}

fn figure(row: &Value, pointer: &str) -> f64 {
    row.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {pointer} in {row}"))
}

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
