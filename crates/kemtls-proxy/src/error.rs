//! Why a proxy could not start or reload.

use std::{fmt, io, path::PathBuf};

use crate::problem::{Naming, Problem};

/// Why a proxy could not start, or could not reload.
#[derive(Debug)]
pub enum Error {
    /// The library refused a setting or a file.
    Library(kemtls::Error),
    /// Options are missing, cannot work, or contradict each other.
    WrongCall(String),
    /// The options are right, but a file that they name is not fit for use.
    Failed(String),
    /// This configuration file has changed in a way that a reload cannot follow.
    NeedsRestart(PathBuf),
    /// The URL of a CRL gave no list that is fit for use, and none was kept.
    NoCrl(Problem),
    /// The system refused.
    Io {
        /// What was tried, in words that follow "cannot".
        action: String,
        /// The system's answer.
        source: io::Error,
    },
    /// Another error, traced to a line of the configuration file.
    InFile {
        /// The configuration file.
        file: PathBuf,
        /// The line's number, from 1.
        line: usize,
        /// The line's text, if it is safe to show.
        quote: Option<String>,
        /// What is wrong there.
        error: Box<Error>,
    },
}

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io { action: action.into(), source }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, naming: Naming) -> fmt::Result {
        match self {
            Self::Library(error) => f.write_str(&Problem::from(error).to_text(naming)),
            Self::WrongCall(why) | Self::Failed(why) => f.write_str(why),
            Self::NeedsRestart(file) => write!(
                f,
                "{}: a change to `listen`, or to a key above the first table, needs a restart or SIGUSR2",
                file.display()
            ),
            Self::NoCrl(why) => {
                write!(f, "cannot get a CRL, and none was kept: {}", why.to_text(naming))
            }
            Self::Io { action, source } => write!(f, "cannot {action}: {source}"),
            Self::InFile { file, line, quote, error } => {
                write!(f, "{}:{line}: ", file.display())?;
                error.write(f, Naming::Keys)?;
                quote.iter().try_for_each(|quote| write!(f, "\n  line {line}: {quote}"))
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, Naming::Flags)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Library(error) => Some(error),
            Self::NoCrl(why) => Some(why),
            Self::Io { source, .. } => Some(source),
            Self::InFile { error, .. } => Some(error),
            Self::WrongCall(_) | Self::Failed(_) | Self::NeedsRestart(_) => None,
        }
    }
}

impl From<kemtls::Error> for Error {
    fn from(error: kemtls::Error) -> Self {
        Self::Library(error)
    }
}

impl From<kemtls::pki::Error> for Error {
    fn from(error: kemtls::pki::Error) -> Self {
        Self::Library(error.into())
    }
}
