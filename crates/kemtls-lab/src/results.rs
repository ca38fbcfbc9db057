//! `results.json`: all that a run measured, and all that its report is drawn from.

use std::{fs::File, io::Read, path::Path, time::SystemTime};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{machine::Machine, noise::Noise};

pub(crate) const FILE_NAME: &str = "results.json";
const FORMAT: &str = "kemtls-lab";
/// It rises only when a field changes its meaning. A new field needs a default instead.
const VERSION: u64 = 1;
/// Room for some ten million samples.
const MAX_FILE_SIZE: u64 = 256 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Results {
    format: String,
    version: u64,
    pub(crate) label: Option<String>,
    /// The arguments, without the program's name.
    pub(crate) command: Vec<String>,
    pub(crate) started: String,
    pub(crate) seconds: f64,
    /// False while it runs, and after an interrupt or a failure.
    pub(crate) complete: bool,
    pub(crate) seed: u64,
    pub(crate) machine: Machine,
    pub(crate) noise: Option<Noise>,
    pub(crate) warnings: Vec<String>,
    #[serde(flatten)]
    figures: Map<String, Value>,
}

impl Results {
    pub(crate) fn start(label: Option<String>, seed: u64) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            label,
            command: std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into()).collect(),
            started: kemtls_util::time::format_time(SystemTime::now()),
            seed,
            machine: Machine::this(),
            ..Self::default()
        }
    }

    pub(crate) fn from_json(json: Value) -> Result<Self> {
        ensure!(
            json.get("format").is_some_and(|format| format == FORMAT),
            "these are not results of kemtls-lab"
        );
        refuse_newer(&json)?;
        ensure!(
            json.get("version").is_some_and(Value::is_u64),
            "the results' `version` is missing, or is not a whole number such as 1"
        );
        Self::deserialize(&json).with_context(|| {
            // Each field has a default, so the one at fault fails by itself too.
            let mut fields = json.as_object().into_iter().flatten();
            match fields.find(|&(key, value)| Self::deserialize(json!({ key: value })).is_err()) {
                Some((key, _)) => damaged(key),
                None => "the results are damaged".into(),
            }
        })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let parsed = self.figures.get(key).map(T::deserialize).transpose();
        parsed.with_context(|| damaged(key))
    }

    pub(crate) fn set(&mut self, key: &str, figures: &(impl Serialize + ?Sized)) -> Result<()> {
        self.figures.insert(key.into(), serde_json::to_value(figures)?);
        Ok(())
    }

    /// Whether anything was measured. An empty list is nothing.
    pub(crate) fn has_figures(&self) -> bool {
        self.figures.values().any(|value| !value.as_array().is_some_and(Vec::is_empty))
    }
}

fn damaged(key: &str) -> String {
    format!("`{key}` in the results is damaged")
}

pub(crate) fn refuse_newer(json: &Value) -> Result<()> {
    match json["version"].as_u64().filter(|_| json["format"] == FORMAT) {
        Some(version) if version > VERSION => bail!(
            "the results have version {version}, and this kemtls-lab reads up to {VERSION}; \
             use a newer one"
        ),
        _ => Ok(()),
    }
}

pub(crate) fn read_json(path: &Path) -> Result<Value> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_SIZE, "it is larger than {} MiB", MAX_FILE_SIZE >> 20);
    let text = str::from_utf8(&bytes).context("it is not UTF-8 text")?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).context("it is not valid JSON")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_of_the_wrong_type_is_named() {
        for (key, value) in [("seed", json!("7")), ("label", json!([])), ("machine", json!(1))] {
            let json = json!({ "format": FORMAT, "version": VERSION, "cpu": 1, key: value });
            let error = format!("{:#}", Results::from_json(json).unwrap_err());
            assert!(error.starts_with(&format!("`{key}` in the results is damaged: ")), "{error}");
        }
    }
}
