//! Why a file could not be read or written.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

/// Why a file could not be read or written. Its message names the file and includes the cause.
#[derive(Debug)]
pub enum Error {
    /// The operating system refused.
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's answer.
        cause: io::Error,
    },
    /// The file is there already, and may not be replaced.
    Exists(PathBuf),
    /// The file has more bytes than the reader allows.
    TooLarge {
        /// The file.
        path: PathBuf,
        /// Its size, which is unknown for a pipe or a device.
        size: Option<u64>,
        /// The limit in bytes.
        limit: u64,
    },
}

impl Error {
    /// The system refused `action`, such as "write", on this file.
    pub fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        Self::Io { action, path: path.into(), cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io { action, path, cause } => {
                write!(f, "{}: cannot {action}: {cause}", path.display())
            }
            Self::Exists(path) => write!(f, "{}: already exists", path.display()),
            Self::TooLarge { path, limit, .. } => {
                write!(f, "{}: it is over the limit of {limit} bytes", path.display())
            }
        }
    }
}

impl std::error::Error for Error {}
