//! The experiments over a network. Counts and lower bounds are asserted, since those hold on a
//! busy machine.

#![cfg(target_os = "linux")]

mod choose;
mod comparison;
mod handshakes;
mod load;
mod reproduce;

use std::{
    env,
    path::Path,
    process::{Child, Command, Output},
};

use serde_json::Value;

use crate::kit::Desk;

const PROGRAM: &str = env!("CARGO_BIN_EXE_kemtls-lab");
const OUT: &str = "--out out --force";

/// A desk whose every run writes to `out`.
struct Bench(Desk);

impl Bench {
    fn new() -> Self {
        Self(Desk::new())
    }

    fn command(&self, arguments: &str) -> Command {
        self.0.command(&format!("{arguments} {OUT}"))
    }

    /// What it printed, warnings too.
    fn succeed(&self, arguments: &str) -> String {
        ended_with(0, &self.command(arguments).output().unwrap())
    }

    fn fail(&self, status: i32, arguments: &str, complaint: &str) {
        let printed = self.0.fails(status, &format!("{arguments} {OUT}"));
        assert!(printed.contains(complaint), "{arguments}: {printed}");
    }

    fn read(&self, name: &str) -> String {
        self.0.read(&format!("out/{name}"))
    }

    fn results(&self) -> Value {
        self.0.results("out")
    }

    fn rows(&self, key: &str) -> Vec<Value> {
        self.results()[key].as_array().unwrap().clone()
    }
}

/// A test of the workspace has built `kemtls` already; one of this crate alone has not.
fn search_path() -> String {
    let folder = Path::new(PROGRAM).parent().unwrap();
    if !folder.join("kemtls").exists() {
        let mut build = Command::new(env!("CARGO"));
        build
            .args(["build", "-p", "kemtls-cli"])
            .args(folder.ends_with("release").then_some("--release"));
        ended_with(0, &build.output().unwrap());
    }
    format!("{}:{}", folder.display(), env::var("PATH").unwrap())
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
