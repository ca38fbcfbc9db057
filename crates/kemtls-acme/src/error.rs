use std::{
    fmt::Display,
    io,
    path::{Path, PathBuf},
};

/// Why a server could not start, or a client got no certificate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings contradict each other, or one cannot be read.
    #[error("{0}")]
    Settings(String),
    /// A key, a certificate, a request or the CA's folder is at fault.
    #[error(transparent)]
    Pki(#[from] kemtls_pki::Error),
    /// TLS could not be set up.
    #[error(transparent)]
    Tls(#[from] kemtls::Error),
    /// The system refused something.
    #[error("cannot {action}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was tried.
        action: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The database failed, or is not this CA's.
    #[error("database: {0}")]
    Database(String),
    /// A later release wrote a database or a file. It was left as it is.
    #[error(
        "{what} has format {found}, and this release knows only those up to {known}: upgrade kemtls"
    )]
    #[non_exhaustive]
    Newer {
        /// The database, or the file's name.
        what: String,
        /// Its version.
        found: i64,
        /// The latest that this release knows.
        known: i64,
    },
    /// The CA answered with a problem document.
    #[error("the CA refused ({kind}): {detail}")]
    #[non_exhaustive]
    Refused {
        /// The problem's type, without the prefix that all of ACME's have.
        kind: String,
        /// The CA's explanation, made safe to print.
        detail: String,
    },
    /// The CA did not keep to the protocol.
    #[error("{0}")]
    Protocol(String),
    /// The CA could not be reached, or did not answer in time. A later run may succeed.
    #[error("{0}")]
    Unavailable(String),
    /// An order failed after its key was stored.
    #[error("{cause}\n  {} keeps the order and its key, and the next run takes them up", kept.display())]
    #[non_exhaustive]
    Unfinished {
        /// Why it failed.
        cause: Box<Error>,
        /// The file that holds it.
        kept: PathBuf,
    },
    /// A signal asked the process to end.
    #[error("interrupted")]
    Interrupted,
    /// The random generator or a signature failed.
    #[error("the cryptographic library failed")]
    Crypto,
}

impl Error {
    pub(crate) fn io(action: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action: action.to_string(), cause }
    }

    pub(crate) fn file(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action: format!("{verb} {}", path.display()), cause }
    }

    pub(crate) fn is_refusal(&self, expected: &str) -> bool {
        matches!(self, Self::Refused { kind, .. } if kind == expected)
    }
}

/// An error and its causes, which hyper and tokio-postgres leave out of their messages.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<kemtls_util::file::Error> for Error {
    fn from(error: kemtls_util::file::Error) -> Self {
        Self::Pki(error.into())
    }
}
