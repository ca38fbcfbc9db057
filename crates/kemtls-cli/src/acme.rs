//! `kemtls acme`: the subcommands of an ACME server and of its clients.

mod agent;
mod metrics;
mod order;
mod serve;

use kemtls_acme::{Error, Fault};
use kemtls_pki::{LoadOptions, VerifyError};
use kemtls_proxy::{Naming, Problem};

pub(crate) use self::agent::Agent;
use crate::{failure::Failure, options::Passphrases, output};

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
            Error::Terms(_) => Self::usage(format_args!("{error}\n  --agree-tos agrees to them")),
            _ => Self::new(explain(&error)),
        }
    }
}

/// Words an error and those that it follows from, and names their settings as flags.
fn explain(error: &Error) -> String {
    let own = match error {
        Error::Unanswered { url, fault: Fault::Tls(cause), .. } => {
            let advice = match cause {
                kemtls::Error::Certificate(VerifyError::UnknownIssuer { .. }) => {
                    "\n  for a private CA, --ca names its root.pem"
                }
                _ => "",
            };
            format!("{url}: {}{advice}", Problem::from(cause).to_text(Naming::Flags))
        }
        _ => Problem::new(error, error.setting()).to_text(Naming::Flags),
    };
    match error.earlier() {
        Some(earlier) => format!("{}\n  {own}", explain(earlier)),
        None => own,
    }
}

/// Prints a trouble that does not end the run.
fn warn(what: &str, cause: Option<&Error>) {
    match cause {
        Some(cause) => output::warn(format!("{what}: {}", explain(cause))),
        None => output::warn(what),
    }
}
