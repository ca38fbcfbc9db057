//! `cases.json`: the cases that are left out or need other settings, and why.

use anyhow::{Context, Result};
use glob::Pattern;
use serde_json::Value;

use crate::shim::UNKNOWN_FLAG;

pub(crate) struct Groups {
    /// The first that covers a case counts it.
    pub(crate) left_out: Vec<Group>,
    /// These must pass, once the shim is given the group's flags.
    pub(crate) with_settings: Vec<Group>,
}

pub(crate) struct Group {
    pub(crate) reason: String,
    pub(crate) cases: Vec<Pattern>,
    pub(crate) flags: Vec<String>,
    /// What we do instead. The runner's complaint must hold all of these.
    pub(crate) instead: Vec<String>,
}

impl Groups {
    pub(crate) fn load() -> Result<Self> {
        let file: Value = include_str!("../cases.json").parse().context("cases.json")?;
        let groups = |key: &str| -> Result<Vec<Group>> {
            let list = file[key].as_array().with_context(|| format!("cases.json lacks {key}"))?;
            list.iter().map(Group::read).collect()
        };
        Ok(Self { left_out: groups("left_out")?, with_settings: groups("with_settings")? })
    }
}

impl Group {
    fn read(group: &Value) -> Result<Self> {
        let texts = |key: &str| {
            group[key].as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from)
        };
        Ok(Self {
            reason: group["reason"].as_str().context("a group in cases.json has no reason")?.into(),
            cases: texts("cases").map(|case| Pattern::new(&case)).collect::<Result<_, _>>()?,
            flags: texts("flags").collect(),
            instead: texts("instead").collect(),
        })
    }

    /// `complaint` is the runner's, about a case that did not pass.
    pub(crate) fn covers(&self, case: &str, complaint: Option<&str>) -> bool {
        let complaint = complaint.unwrap_or_default();
        let mut unknown = complaint.lines().filter_map(|line| line.strip_prefix(UNKNOWN_FLAG));
        unknown.any(|flag| self.flags.iter().any(|listed| listed == flag))
            || self.cases.iter().any(|pattern| pattern.matches(case))
                && self.instead.iter().all(|text| complaint.contains(text))
    }
}
