use std::{fs, process::Command};

use serde_json::Value;

/// An empty folder in which commands run.
pub(crate) struct Desk(pub(crate) tempfile::TempDir);

impl Desk {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a default CA in `ca`, and its certificate for db.test in db.pem and db.key.
    pub(crate) fn with_certificate() -> Self {
        let desk = Self::new();
        desk.ok("ca init ca");
        desk.ok("ca issue ca --name db.test --out db");
        desk
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kemtls"));
        command.args(line.split(' ')).current_dir(&self.0).env_remove("KEMTLS_PASSPHRASE");
        command
    }

    /// Gives stdout and stderr.
    #[track_caller]
    pub(crate) fn run(&self, line: &str, status: i32) -> [String; 2] {
        let output = self.command(line).output().unwrap();
        let text = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}: {text:?}");
        text
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        let [stdout, stderr] = self.run(line, 0);
        assert_eq!(stderr, "");
        stdout
    }

    #[track_caller]
    pub(crate) fn fails(&self, line: &str, status: i32, words: &str) {
        let [stdout, stderr] = self.run(line, status);
        assert!(stderr.starts_with("error: ") && stderr.contains(words), "{stderr}");
        assert_eq!(stdout, "");
    }

    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}
