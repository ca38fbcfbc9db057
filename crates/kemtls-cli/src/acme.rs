//! `kemtls acme`

mod order;
mod serve;

use kemtls_acme::Error;
use kemtls_pki::LoadOptions;

use crate::{failure::Failure, options::Passphrases};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run an ACME CA over a CA's folder, at /directory
    Serve(Box<serve::Serve>),
    /// Make the key with which a client binds one account to names
    Bind(serve::Bind),
    /// Withdraw such a key, and close its account
    Unbind(serve::Unbind),
    /// Get a key and its certificate from an ACME CA
    Order(Box<order::Order>),
    /// Renew the certificates that are due; run it from a timer
    Renew(order::Renew),
    /// Have the CA revoke a certificate that `order` got
    Revoke(order::Revoke),
}

pub(crate) fn run(
    command: Command,
    load: LoadOptions<'static>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    match command {
        Command::Serve(args) => serve::serve(*args, load),
        Command::Bind(args) => serve::bind(args, load),
        Command::Unbind(args) => serve::unbind(args, load),
        Command::Order(args) => order::order(*args, load, passphrases),
        Command::Renew(args) => order::renew(args, load, passphrases),
        Command::Revoke(args) => order::revoke(args, load, passphrases),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Pki(error) => error.into(),
            Error::Tls(error) => error.into(),
            Error::Settings(_) => Self::usage(error),
            _ => Self::new(explain(&error)),
        }
    }
}

fn explain(error: &Error) -> String {
    with_flags(&error.to_string())
}

/// Names each setting as a flag. One in the CA's own words is spelt as a flag already.
fn with_flags(message: &str) -> String {
    message.replace("(set by --", "(set by ").replace("(set by ", "(set by --")
}
