//! What Python is told of a handshake and of the peer.

use kemtls::{
    pki,
    report::{Field, Value},
};
use kemtls_x509::{certificate::Certificate, text};
use pyo3::{prelude::*, types::PyDict};

use crate::errors;

pub(crate) fn handshake(py: Python<'_>, report: Vec<Field>) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    for (name, value) in report {
        match value {
            Value::Null => fields.set_item(name, py.None()),
            Value::Flag(flag) => fields.set_item(name, flag),
            Value::Count(count) => fields.set_item(name, count),
            Value::Milliseconds(time) => fields.set_item(name, time),
            Value::Text(text) => fields.set_item(name, text),
        }?;
    }
    Ok(fields)
}

/// The other side of a connection.
#[pyclass(frozen, module = "kemtls._native")]
pub(crate) struct Peer(pub(crate) kemtls::Peer);

#[derive(IntoPyObject)]
struct Leaf {
    subject: Vec<Vec<(String, String)>>,
    issuer: Vec<Vec<(String, String)>>,
    serial: String,
    not_before: u64,
    not_after: u64,
}

#[pymethods]
impl Peer {
    fn names(&self) -> Vec<String> {
        self.0.names().to_vec()
    }

    fn chain(&self) -> Vec<&[u8]> {
        self.0.chain().into_iter().flat_map(pki::Chain::certificates).collect()
    }

    fn leaf(&self, py: Python<'_>) -> PyResult<Option<Leaf>> {
        let Some(chain) = self.0.chain() else { return Ok(None) };
        let leaf =
            Certificate::parse(chain.leaf()).map_err(|error| errors::exception(py, error))?;
        Ok(Some(Leaf {
            subject: text::attributes(leaf.subject),
            issuer: text::attributes(leaf.issuer),
            serial: text::serial(leaf.serial),
            not_before: leaf.not_before,
            not_after: leaf.not_after,
        }))
    }
}
