//! The error of the CA and of the client.

use std::{
    fmt::Display,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

/// Why a server could not start, or a client got no certificate.
///
/// Its text leaves out the [`setting`](Self::setting) that it concerns, and the
/// [`earlier`](Self::earlier) error that it follows from.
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
        #[source]
        cause: io::Error,
    },
    /// The database does not answer, is damaged, or is not this CA's.
    #[error("database: {0}")]
    Database(String),
    /// SQLite failed.
    #[error("database: {}: {cause}", path.display())]
    #[non_exhaustive]
    Sqlite {
        /// The database's file.
        path: PathBuf,
        /// What SQLite said.
        #[source]
        cause: rusqlite::Error,
    },
    /// PostgreSQL failed, or the connection to it did.
    #[error("database: {}", with_causes(.0))]
    Postgres(#[source] tokio_postgres::Error),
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
    /// The CA makes no account until its terms of service are agreed to. This is their URL.
    #[error("the CA has terms of service: {0}")]
    Terms(String),
    /// The CA did not keep to the protocol.
    #[error("{0}")]
    Protocol(String),
    /// The CA sent a certificate that cannot be read, or that is not for our key.
    #[error("the CA's certificate is unfit: {0}")]
    Unfit(#[source] kemtls_pki::Error),
    /// A request brought no answer that could be read.
    #[error("{url}: {fault}")]
    #[non_exhaustive]
    Unanswered {
        /// Where it went, made safe to print.
        url: String,
        /// What went wrong.
        #[source]
        fault: Fault,
    },
    /// A request failed in a way that may pass, and there is no time to repeat it.
    #[error(
        "{}{}",
        pause.map_or("it was tried again".into(), |it| format!("the CA asks for a pause of {it:?}")),
        limit.map(|it| format!(", and the limit is {it:?}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    GaveUp {
        /// Why the last attempt failed.
        #[source]
        last: Box<Error>,
        /// The pause that the CA asked for, if that was too long.
        pause: Option<Duration>,
        /// The client's timeout, if that is what ran out.
        limit: Option<Duration>,
    },
    /// An order or an authorization did not move on in time.
    #[error("{state} after {limit:?}")]
    #[non_exhaustive]
    Stalled {
        /// What it still was, as "the order is processing".
        state: String,
        /// The client's timeout.
        limit: Duration,
    },
    /// A hook did not end in time.
    #[error("cannot {action}: it took more than {limit:?}")]
    #[non_exhaustive]
    HookTimeout {
        /// What it was to do.
        action: String,
        /// The time allowed.
        limit: Duration,
    },
    /// An order failed after its key was stored.
    #[error("{} keeps the order and its key, and the next run takes them up", kept.display())]
    #[non_exhaustive]
    Unfinished {
        /// Why it failed.
        #[source]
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

/// Why a request to a CA brought no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The connection or its handshake failed.
    #[error(transparent)]
    Tls(kemtls::Error),
    /// The connection broke, or what came was not HTTP.
    #[error("{}", with_causes(.0))]
    Http(#[source] hyper::Error),
    /// Nothing came within the client's timeout.
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    /// The answer had more bytes than this limit.
    #[error("the answer has more than {0} bytes")]
    TooLarge(usize),
}

impl Error {
    /// The setting whose value led to this error, with hyphens, such as `hook-timeout`.
    pub fn setting(&self) -> Option<&'static str> {
        match self {
            Self::Pki(error) | Self::Unfit(error) => error.setting().map(|it| it.name()),
            Self::Tls(error) | Self::Unanswered { fault: Fault::Tls(error), .. } => {
                error.setting().map(|it| it.name())
            }
            Self::Unanswered { fault: Fault::TooLarge(_), .. } => Some("max-body-size"),
            Self::Unanswered { fault: Fault::Timeout(_), .. }
            | Self::GaveUp { limit: Some(_), .. }
            | Self::Stalled { .. } => Some("timeout"),
            Self::HookTimeout { .. } => Some("hook-timeout"),
            _ => None,
        }
    }

    /// The error that this one follows from, and which should be printed before it.
    pub fn earlier(&self) -> Option<&Self> {
        match self {
            Self::GaveUp { last: earlier, .. } | Self::Unfinished { cause: earlier, .. } => {
                Some(earlier)
            }
            _ => None,
        }
    }

    /// Whether the CA could not be reached, or did not answer in time. A later run may succeed.
    pub(crate) fn is_unavailable(&self) -> bool {
        matches!(self, Self::Unanswered { .. } | Self::GaveUp { .. } | Self::Stalled { .. })
    }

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
