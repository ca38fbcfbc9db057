//! The ACME client and its downloads, in the form in which the proxy asks for them.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use kemtls::{Identity, TrustStore};
use kemtls_acme::{
    Error, ExternalAccount, Fault,
    client::{self, Client, Managed, Registration},
};
use kemtls_pki::{Crl, ErrorKind, LoadOptions, VerifyError};
use kemtls_proxy::{Problem, Renewal, plan::AcmePlan};

/// Reads what CAs send under these options.
pub(crate) struct Agent<'a>(pub(crate) LoadOptions<'a>);

impl Agent<'_> {
    fn client(&self) -> Client<'_> {
        let mut client = Client::default();
        client.load = self.0;
        client
    }
}

impl kemtls_proxy::Agent for Agent<'_> {
    fn download(
        &self,
        url: &str,
        roots: &[TrustStore],
        timeout: Duration,
    ) -> Result<Vec<Crl>, Problem> {
        client::download_crls(url, roots, timeout, self.0).map_err(|error| match &error {
            Error::Unanswered { fault: Fault::TooLarge(_), .. } => {
                Problem::new(error, Some("max-file-size"))
            }
            Error::Unanswered { .. } | Error::Protocol(_) => Problem::new(error, None),
            _ => Problem::new(format_args!("{url}: {error}"), None),
        })
    }

    fn check(&self, plan: &AcmePlan) -> Result<(), kemtls_proxy::Error> {
        use kemtls_proxy::Error::{Failed, WrongCall};
        managed(plan).and_then(|it| self.client().check(&it)).map_err(|error| match error {
            Error::Settings(why) => WrongCall(why),
            Error::Pki(why) if matches!(why.kind(), ErrorKind::InvalidName { .. }) => {
                WrongCall(why.to_string())
            }
            Error::Pki(why) => why.into(),
            other => Failed(other.to_string()),
        })
    }

    fn pairs(&self, state: &Path) -> Vec<(PathBuf, PathBuf)> {
        Managed::pairs(state).into()
    }

    fn challenge(&self, state: &Path, server_name: &str) -> Option<Identity> {
        // An answer that cannot be read fails the validation, and its order reports that.
        Managed::challenge(state, server_name).ok().flatten()
    }

    fn renew(&self, plan: &AcmePlan, last_retry: Duration) -> Renewal {
        match managed(plan).map(|managed| self.client().manage(&managed, last_retry)) {
            Ok(round) => Renewal {
                obtained: round.obtained,
                problems: round.failures.iter().map(explain).collect(),
                pause: round.pause,
            },
            // These settings have passed `check`, and another attempt would not change them.
            Err(error) => Renewal {
                problems: vec![explain(&error)],
                pause: Duration::MAX,
                ..Renewal::default()
            },
        }
    }
}

fn managed(plan: &AcmePlan) -> Result<Managed, Error> {
    let mut registration = Registration::default();
    (registration.emails, registration.agree_to_terms) = (plan.emails.clone(), plan.agree_tos);
    if let Some(kid) = &plan.eab_kid {
        let variable = ExternalAccount::VARIABLE;
        let key = std::env::var(variable).map_err(|_| {
            Error::Settings(format!("the binding {kid} needs its key in {variable}"))
        })?;
        registration.binding = Some(ExternalAccount::new(kid.clone(), key));
    }
    Managed::new(&plan.state, &plan.directory, plan.ca.as_deref(), &plan.names, registration)
}

/// Words the first cause of a failure. The limits of `acme order` are not the proxy's to set.
fn explain(error: &Error) -> Problem {
    let cause = std::iter::successors(Some(error), |error| error.earlier()).last().unwrap_or(error);
    match cause {
        Error::Terms(_) => {
            Problem::new(format_args!("{cause}, which need agreement"), Some("acme-agree-tos"))
        }
        Error::Unanswered {
            fault: Fault::Tls(kemtls::Error::Certificate(VerifyError::UnknownIssuer { .. })),
            ..
        } => Problem::new(format_args!("{cause}; a private CA needs its root"), Some("acme-ca")),
        _ => Problem::new(cause, None),
    }
}
