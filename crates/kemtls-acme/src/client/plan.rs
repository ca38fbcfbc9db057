//! What to order, and how. It is stored, so its JSON is a format.

use std::{collections::BTreeSet, net::SocketAddr, path::PathBuf};

use kemtls_util::file::Access;
use serde::{Deserialize, Serialize};

use super::{absolute, stored::Stored};
use crate::{Error, ExternalAccount, names};

/// All that it takes to get a certificate, now and at each renewal. It holds no secret.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Plan {
    /// The URL of the CA's directory.
    pub directory: String,
    /// The roots of the CA's HTTPS certificate, in place of the system's.
    pub ca: Option<PathBuf>,
    /// DNS names, wildcards and IP addresses.
    pub names: Vec<String>,
    /// The algorithm of each new key.
    pub algorithm: String,
    /// A key that exists, which is certified each time in place of a new one, and never copied.
    pub key: Option<PathBuf>,
    /// How a KEM key's possession is shown.
    pub method: Method,
    /// How control of the names is shown.
    pub solver: Solver,
    /// The account's key, in place of `PREFIX.account.key`. It is made if it is missing.
    pub account_key: Option<PathBuf>,
}

/// How the CA learns that the client holds a KEM key. A signing key signs its request.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Method {
    /// The client answers an encapsulation. This rests on nothing but the KEM.
    #[default]
    Challenge,
    /// The key is made together with a proof, which has had no outside review.
    Proof {
        /// The proof's number of parties.
        parties: u32,
    },
    /// A signing certificate for the same names vouches for the key (RFC 9883).
    Statement {
        /// The signer's chain.
        certificate: PathBuf,
        /// The signer's key.
        key: PathBuf,
    },
}

/// How the CA learns that the client controls a name.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Solver {
    /// http-01, from a server of the client's own at this address.
    HttpListen(SocketAddr),
    /// http-01, from files under the folder that a web server serves.
    Webroot(PathBuf),
    /// dns-01, by a program that is run as `PROGRAM add|remove RECORD VALUE`.
    DnsHook(PathBuf),
    /// tls-alpn-01, from the servers that keep their [`Managed`](super::Managed) certificates in
    /// this folder.
    TlsAlpn(PathBuf),
}

/// What a CA may need to make an account. None of it is stored.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Registration {
    /// Mail addresses.
    pub emails: Vec<String>,
    /// Agrees to the CA's terms of service.
    pub agree_to_terms: bool,
    /// Binds the account.
    pub binding: Option<ExternalAccount>,
}

impl Registration {
    /// The addresses as URLs.
    pub(super) fn contact(&self) -> Result<Vec<String>, Error> {
        let url = |address: &String| match address.trim_start_matches("mailto:") {
            address if names::is_mailbox(address) => Ok(format!("mailto:{address}")),
            other => Err(Error::Settings(format!("{other:?} is not one mail address"))),
        };
        self.emails.iter().map(url).collect()
    }
}

impl Stored for Plan {
    const VERSION: i64 = 1;
    const ACCESS: Access = Access::Public;
}

impl Plan {
    /// A plan for a new MLKEM768-X25519 key each time, whose possession the challenge shows.
    pub fn new(directory: impl Into<String>, names: Vec<String>, solver: Solver) -> Self {
        Self {
            directory: directory.into(),
            ca: None,
            names,
            algorithm: "MLKEM768-X25519".into(),
            key: None,
            method: Method::default(),
            solver,
            account_key: None,
        }
    }

    /// Whether a certificate for the one would do for the other, and is the same account's.
    pub(super) fn orders_the_same_as(&self, other: &Self) -> bool {
        let names = |plan: &Self| plan.names.iter().cloned().collect::<BTreeSet<_>>();
        (&self.directory, &self.account_key, &self.algorithm, &self.key, names(self))
            == (&other.directory, &other.account_key, &other.algorithm, &other.key, names(other))
    }

    /// Checks the plan, and gives it canonical names, and paths that hold wherever a timer runs.
    pub(super) fn checked(&self) -> Result<Self, Error> {
        let mut plan = Self { names: Vec::new(), ..self.clone() };
        for name in &self.names {
            let name = kemtls_pki::canonical_name(name)?;
            let problem = match self.solver {
                Solver::DnsHook(_) if names::is_address(&name) => "an address needs http-01",
                Solver::DnsHook(_) => "",
                _ if name.starts_with('*') => "a wildcard needs dns-01, and so a DNS hook",
                _ => "",
            };
            if !problem.is_empty() {
                return Err(Error::Settings(format!("{name}: {problem}")));
            }
            plan.names.extend((!plan.names.contains(&name)).then_some(name));
        }
        if !url::Url::parse(&plan.directory).is_ok_and(|url| url.scheme() == "https") {
            let example = "https://ca.example.com/directory";
            return Err(Error::Settings(format!(
                "the directory must be an https URL, such as {example}"
            )));
        }
        let mut paths: Vec<_> =
            plan.ca.iter_mut().chain(&mut plan.key).chain(&mut plan.account_key).collect();
        if let Method::Statement { certificate, key } = &mut plan.method {
            paths.extend([certificate, key]);
        }
        match &mut plan.solver {
            // A bare name is looked up in PATH.
            Solver::DnsHook(path) if path.components().count() > 1 || path.is_file() => {
                paths.push(path)
            }
            Solver::Webroot(path) | Solver::TlsAlpn(path) => paths.push(path),
            _ => {}
        }
        for path in paths {
            *path = absolute(path)?;
            if path.to_str().is_none() {
                return Err(Error::Settings(format!(
                    "{} cannot be stored: it is not UTF-8",
                    path.display()
                )));
            }
        }
        Ok(plan)
    }
}
