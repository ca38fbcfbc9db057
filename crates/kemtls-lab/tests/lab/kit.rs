//! A folder to work in, and the command.

use std::{
    collections::HashMap,
    fs,
    iter::repeat,
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Desk(TempDir);

impl Desk {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kemtls-lab"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        command.env("KEMTLS_LAB_KEMS", self.path("kems"));
        command
    }

    /// Gives the standard output.
    pub(crate) fn succeeds(&self, arguments: &str) -> String {
        String::from_utf8(self.ends_with(0, arguments).stdout).unwrap()
    }

    /// Gives the standard error.
    pub(crate) fn fails(&self, status: i32, arguments: &str) -> String {
        String::from_utf8(self.ends_with(status, arguments).stderr).unwrap()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, text: impl ToString) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text.to_string()).unwrap();
    }

    pub(crate) fn results(&self, folder: &str) -> Value {
        self.read(&format!("{folder}/results.json")).parse().unwrap()
    }

    /// The rows of a CSV file, by their columns' names.
    pub(crate) fn table(&self, name: &str) -> Vec<HashMap<String, String>> {
        let mut reader = csv::Reader::from_path(self.path(name)).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }

    /// Every table and chart of a run gives the status and revision of its algorithms.
    pub(crate) fn marks_every_algorithm(&self, folder: &str, printed: &str) {
        const STATUSES: [&str; 4] = ["standard", "candidate", "withdrawn", "broken"];
        let files = |folder: String, kind: &str| {
            let names =
                self.path(&folder).read_dir().unwrap().map(|file| file.unwrap().file_name());
            let names = names.map(|name| format!("{folder}/{}", name.display()));
            let names: Vec<String> = names.filter(|name| name.ends_with(kind)).collect();
            assert!(!names.is_empty(), "{folder} has no {kind}");
            names
        };
        let mut tables = files(folder.into(), ".csv");
        tables.retain(|name| !name.ends_with("/samples.csv"));
        for (name, row) in tables.iter().flat_map(|name| repeat(name).zip(self.table(name))) {
            let (status, revision) = (&row["Status"], &row["Revision"]);
            let is_absent = row.values().any(|cell| cell == "not measured");
            assert!(STATUSES.contains(&status.as_str()) || is_absent, "{name}: {row:?}");
            assert!(status != "withdrawn" || !revision.is_empty(), "{name}: {row:?}");
        }
        let page = self.read(&format!("{folder}/report.html"));
        assert_eq!(page.matches(">Status<small>").count(), tables.len());
        assert!(printed.contains("  Status  "), "{printed}");
        assert_eq!(page.matches("statuses and revisions").count(), 1);
        assert_eq!(files(format!("{folder}/tables"), ".tex").len(), tables.len());
        // The answer comes before any table or chart, and PDK is explained at most once.
        let answer = page.find(r#"<p class="answer">"#).unwrap();
        assert!(answer < page.find(r#"class="card""#).unwrap());
        assert!(page.matches("pre-distributed key").count() <= 1);
        for name in files(format!("{folder}/charts"), ".svg") {
            let chart = self.read(&name);
            assert!(
                ["<style", "var(", "light-dark", "=\"own\""].iter().all(|css| !chart.contains(css))
            );
            assert!(
                STATUSES.iter().any(|word| chart.contains(&format!(">Algorithms: {word}"))),
                "{name}"
            );
        }
    }

    fn ends_with(&self, status: i32, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{arguments}: {errors}");
        output
    }
}

/// The first entry of a list that has this name.
pub(crate) fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|entry| entry["name"] == name);
    found.unwrap_or_else(|| panic!("no {name}"))
}

pub(crate) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}
