//! What the commands that make connections share.

use kemtls::Error;
pub(crate) use kemtls_proxy::parse_duration as duration;

use crate::{
    failure::{Failure, describe},
    output,
};

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Pki(error) => error.into(),
            Error::UnknownAlgorithm(error) => error.into(),
            Error::Config(_) => Self::usage(error),
            _ => Self::new(describe(&error)),
        }
    }
}

pub(crate) fn runtime(
    mut builder: tokio::runtime::Builder,
) -> Result<tokio::runtime::Runtime, Failure> {
    builder
        .enable_all()
        .build()
        .map_err(|error| Failure::new(format_args!("cannot start: {error}")))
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

pub(crate) fn warn(warning: &str) {
    output::note(format_args!("warning: {warning}"));
}
