//! The table's KEMs, for use without TLS.

use kemtls::{
    ALGORITHMS,
    algorithms::{self, CryptoError, DecapsulationKey, Family, Group, Info, KemAlgorithm},
};
use kemtls_crypto::SystemRandom;
use pyo3::{
    exceptions::{PyRuntimeError, PyValueError},
    prelude::*,
    types::PyBytes,
};

use crate::buffer::Buffer;

type Bytes<'py> = Bound<'py, PyBytes>;

/// Finds a KEM by its name or an alias, in any case.
#[pyfunction]
pub(crate) fn kem(name: &str) -> PyResult<Kem> {
    ALGORITHMS.kem(name).map(Kem::of_certificates).or_else(|unknown| {
        let group = ALGORITHMS.group(name).ok().and_then(Kem::of_key_exchange);
        group.ok_or_else(|| PyValueError::new_err(unknown.to_string()))
    })
}

/// Every KEM.
#[pyfunction]
pub(crate) fn kems() -> Vec<Kem> {
    let others = ALGORITHMS.groups.iter().filter(|row| ALGORITHMS.kem(row.info.name).is_err());
    let others = others.copied().filter_map(Kem::of_key_exchange);
    ALGORITHMS.kems.iter().copied().map(Kem::of_certificates).chain(others).collect()
}

/// A key encapsulation mechanism.
#[pyclass(frozen, module = "kemtls")]
pub(crate) struct Kem {
    info: &'static Info,
    kem: &'static dyn algorithms::Kem,
}

impl Kem {
    fn of_certificates(row: &'static KemAlgorithm) -> Self {
        Self { info: &row.info, kem: row.kem }
    }

    /// A curve's or a hybrid's raw secret is sound only within TLS, which hashes in the transcript.
    fn of_key_exchange(row: &'static Group) -> Option<Self> {
        (row.info.family == Family::PostQuantum).then_some(Self { info: &row.info, kem: row.kem })
    }
}

#[pymethods]
impl Kem {
    /// Its usual name.
    #[getter]
    fn name(&self) -> &'static str {
        self.info.name
    }

    /// Whether it resists a quantum computer.
    #[getter]
    fn post_quantum(&self) -> bool {
        self.info.is_post_quantum()
    }

    /// The bytes in a public key.
    #[getter]
    fn public_key_size(&self) -> usize {
        self.kem.sizes().public_key
    }

    /// The bytes in a ciphertext.
    #[getter]
    fn ciphertext_size(&self) -> usize {
        self.kem.sizes().ciphertext
    }

    /// Makes a public key and its private key.
    fn generate<'py>(&self, py: Python<'py>) -> PyResult<(Bytes<'py>, Bytes<'py>)> {
        let (public, private) = compute(py, || {
            let private = self.kem.generate(&mut SystemRandom)?;
            Ok((self.kem.public_key(&private)?, private))
        })?;
        Ok((PyBytes::new(py, &public), PyBytes::new(py, &private)))
    }

    /// Makes a ciphertext for this key, and the secret that it holds.
    fn encapsulate<'py>(
        &self,
        public_key: &Bound<'py, PyAny>,
    ) -> PyResult<(Bytes<'py>, Bytes<'py>)> {
        let (py, key) = (public_key.py(), copied(public_key)?);
        let mut ciphertext = vec![0; self.ciphertext_size()];
        let secret =
            compute(py, || self.kem.encapsulate(&key, &mut SystemRandom, &mut ciphertext))?;
        Ok((PyBytes::new(py, &ciphertext), PyBytes::new(py, &secret)))
    }

    /// Recovers the secret. An altered ciphertext gives another secret, and may raise no error.
    fn decapsulate<'py>(
        &self,
        private_key: &Bound<'py, PyAny>,
        ciphertext: &Bound<'py, PyAny>,
    ) -> PyResult<Bytes<'py>> {
        let (py, key, ciphertext) = (private_key.py(), copied(private_key)?, copied(ciphertext)?);
        Ok(PyBytes::new(py, &compute(py, || self.kem.decapsulate(&key, &ciphertext))?))
    }

    /// Expands a private key once, for many decapsulations.
    fn load_private_key(&self, private_key: &Bound<'_, PyAny>) -> PyResult<PrivateKey> {
        let key = copied(private_key)?;
        compute(private_key.py(), || self.kem.load_private(&key)).map(PrivateKey)
    }

    fn __repr__(&self) -> String {
        format!("kemtls.kem({:?})", self.name())
    }
}

/// A KEM's private key, expanded. It is wiped when it is freed.
#[pyclass(frozen, module = "kemtls")]
pub(crate) struct PrivateKey(Box<dyn DecapsulationKey>);

#[pymethods]
impl PrivateKey {
    /// Its public key.
    #[getter]
    fn public_key(&self) -> &[u8] {
        self.0.public_key()
    }

    /// Recovers the secret in a ciphertext.
    fn decapsulate<'py>(&self, ciphertext: &Bound<'py, PyAny>) -> PyResult<Bytes<'py>> {
        let (py, ciphertext) = (ciphertext.py(), copied(ciphertext)?);
        Ok(PyBytes::new(py, &compute(py, || self.0.decapsulate(&ciphertext))?))
    }
}

/// A KEM reads its input more than once, so no other thread may be able to change it.
fn copied(bytes: &Bound<'_, PyAny>) -> PyResult<algorithms::SecretBytes> {
    Ok(Buffer::readable(bytes)?.as_slice().into())
}

fn compute<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, CryptoError> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(|error| match error {
        CryptoError::NoRandomness | CryptoError::Failed(_) => {
            PyRuntimeError::new_err(error.to_string())
        }
        _ => PyValueError::new_err(error.to_string()),
    })
}
