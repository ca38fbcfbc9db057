//! Finds and decodes vector files.

use std::path::PathBuf;

use anyhow::{Context, Result};
use base64ct::{Base64, Encoding};
use serde_json::Value;

use crate::tools;

/// The place of a file or folder of the vectors.
pub(super) fn path(name: &str) -> PathBuf {
    tools::repository().join("../shared/vectors").join(name)
}

pub(super) fn read(name: &str) -> Result<Vec<u8>> {
    let path = path(name);
    std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn json(name: &str) -> Result<Value> {
    serde_json::from_slice(&read(name)?).with_context(|| format!("{name} is not JSON"))
}

/// The elements of a JSON list, which must have some.
pub(super) fn list(value: &Value) -> Result<&[Value]> {
    let list = value.as_array().filter(|list| !list.is_empty());
    Ok(list.context("a list is missing or empty")?)
}

/// The fields of a JSON object. A missing one is an error that names it.
pub(super) trait Fields {
    fn text(&self, field: &str) -> Result<&str>;

    fn number(&self, field: &str) -> Result<u64>;

    fn hex(&self, field: &str) -> Result<Vec<u8>> {
        kemtls_util::text::from_hex(self.text(field)?)
            .with_context(|| format!("{field} is not hexadecimal"))
    }

    fn base64(&self, field: &str) -> Result<Vec<u8>> {
        let bytes = Base64::decode_vec(self.text(field)?);
        bytes.ok().with_context(|| format!("{field} is not Base64"))
    }
}

impl Fields for Value {
    fn text(&self, field: &str) -> Result<&str> {
        self[field].as_str().with_context(|| format!("no text field {field}"))
    }

    fn number(&self, field: &str) -> Result<u64> {
        self[field].as_u64().with_context(|| format!("no number field {field}"))
    }
}
