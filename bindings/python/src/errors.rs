//! Why a step stopped, and the exception for it, which `kemtls._errors` makes.

use kemtls::pki::ErrorKind;
use kemtls_bindings::Error;
use pyo3::{call::PyCallArgs, prelude::*, sync::PyOnceLock};

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Read,
    Write,
}

pub(crate) enum Stop {
    /// The transport is not ready.
    Wait(Direction),
    Failed(kemtls::Error),
    /// A write was interrupted, and this call does not repeat it.
    BadWriteRetry,
    /// Data came where the peer's close_notify was awaited.
    DataAfterClose,
    Python(PyErr),
}

impl Stop {
    pub(crate) fn into_exception(self, py: Python<'_>) -> PyErr {
        let misuse = |reason: &str, message: &str| make(py, "misuse", (reason, message));
        match self {
            Self::Wait(direction) => would_block(py, direction),
            Self::Failed(error) => exception(py, error),
            Self::BadWriteRetry => {
                misuse("BAD_WRITE_RETRY", "an interrupted write must be repeated with its data")
            }
            Self::DataAfterClose => misuse(
                "APPLICATION_DATA_AFTER_CLOSE_NOTIFY",
                "the peer has sent data, which must be read before its close_notify",
            ),
            Self::Python(error) => error,
        }
    }
}

impl From<kemtls::Error> for Stop {
    fn from(error: kemtls::Error) -> Self {
        Self::Failed(error)
    }
}

impl From<PyErr> for Stop {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

pub(crate) fn would_block(py: Python<'_>, direction: Direction) -> PyErr {
    match direction {
        Direction::Read => make(py, "want_read", ()),
        Direction::Write => make(py, "want_write", ()),
    }
}

pub(crate) fn exception(py: Python<'_>, error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let (number, path) = match error.library() {
        Some(kemtls::Error::Io(system)) => (system.raw_os_error(), None),
        Some(kemtls::Error::Pki(file)) => match file.kind() {
            ErrorKind::Io { cause, .. } => (cause.raw_os_error(), file.path()),
            _ => (None, None),
        },
        _ => (None, None),
    };
    let cause = error.cause().name();
    match number {
        Some(number) => make(py, "system_failure", (cause, number, path.map(|it| it.as_os_str()))),
        None => make(py, "failure", (cause, error.to_string())),
    }
}

fn make<'py>(py: Python<'py>, function: &str, arguments: impl PyCallArgs<'py>) -> PyErr {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let module = MODULE.get_or_try_init(py, || py.import("kemtls._errors").map(Bound::unbind));
    let made = module.and_then(|module| module.bind(py).call_method1(function, arguments));
    made.map_or_else(|error| error, PyErr::from_value)
}
