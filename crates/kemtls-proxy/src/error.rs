use std::fmt;

/// Why a proxy could not start, or could not reload.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The library refused what a flag named.
    Library(kemtls::Error),
    /// Flags are missing, or contradict each other.
    WrongCall(String),
    /// Anything else. A fault in the configuration file comes with its line.
    Failed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(error) => error.fmt(f),
            Self::WrongCall(why) | Self::Failed(why) => f.write_str(why),
        }
    }
}

impl std::error::Error for Error {}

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
