//! How a command fails: the message, and the exit status. Typed errors are put into words here.

use std::{fmt::Display, process::ExitCode};

use kemtls_pki::ErrorKind;
use kemtls_proxy::{Naming, Problem};
use kemtls_traits::UnknownAlgorithm;

use crate::output;

/// Why a command ends with a status other than 0.
#[derive(Debug)]
pub(crate) struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    /// The call was right, but the work failed: status 1.
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 1 }
    }

    /// The call was wrong: status 2, as for what clap refuses.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 2 }
    }

    pub(crate) fn report(self) -> ExitCode {
        output::note(format_args!("error: {}", self.message));
        ExitCode::from(self.status)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

/// Words an error of the library, and names the setting that it concerns as a flag.
pub(crate) fn describe(error: impl Into<kemtls::Error>) -> String {
    Problem::from(&error.into()).to_text(Naming::Flags)
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::new(problem.to_text(Naming::Flags))
    }
}

impl From<kemtls::Error> for Failure {
    fn from(error: kemtls::Error) -> Self {
        match error {
            kemtls::Error::Pki(error) => error.into(),
            kemtls::Error::UnknownAlgorithm(error) => error.into(),
            kemtls::Error::Config(_) => Self::usage(describe(error)),
            _ => Self::new(describe(error)),
        }
    }
}

impl From<kemtls_proxy::Error> for Failure {
    fn from(error: kemtls_proxy::Error) -> Self {
        match error {
            kemtls_proxy::Error::Library(error) => error.into(),
            kemtls_proxy::Error::WrongCall(_) => Self::usage(error),
            _ => Self::new(error),
        }
    }
}

impl From<kemtls_pki::Error> for Failure {
    fn from(error: kemtls_pki::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidName { .. } | ErrorKind::InvalidRequest(_) => Self::usage(error),
            ErrorKind::Exists => Self::new(format_args!("{error}; --force replaces it")),
            _ => Self::new(describe(error)),
        }
    }
}

impl From<kemtls_util::file::Error> for Failure {
    fn from(error: kemtls_util::file::Error) -> Self {
        kemtls_pki::Error::from(error).into()
    }
}

impl From<UnknownAlgorithm> for Failure {
    fn from(error: UnknownAlgorithm) -> Self {
        Self::usage(format_args!("{error}\n  `kemtls algorithms` lists the names"))
    }
}
