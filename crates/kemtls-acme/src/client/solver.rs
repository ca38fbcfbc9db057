//! Publishing the answers to challenges, and taking them away again.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use kemtls_util::file::Access;
use serde::{Deserialize, Serialize};

use super::{
    Client, Notify, Solver,
    hook::{Action, Hooks},
    responder::Responder,
    signals,
    stored::{self, Stored},
    tls_answers,
};
use crate::{Error, http::CHALLENGE_PATH, text, tls_alpn};

/// The answer to one challenge (RFC 8555, section 8.1). It is no secret.
#[derive(Deserialize, Serialize)]
pub(super) struct KeyAuthorization {
    pub(super) name: String,
    pub(super) token: String,
    pub(super) thumbprint: String,
}

/// What a run is about to publish. If it is killed, the next one withdraws that.
#[derive(Deserialize, Serialize)]
pub(super) struct Journal {
    solver: Solver,
    answers: Vec<KeyAuthorization>,
}

impl Stored for Journal {
    const VERSION: i64 = 1;
    const ACCESS: Access = Access::Public;
}

/// Publishes in files and in the DNS, where answers outlive the process.
pub(super) struct Publisher {
    hooks: Hooks,
    journal: PathBuf,
    notify: Notify,
}

/// A solver that is ready to publish.
pub(super) enum Running<'a> {
    Server(Responder),
    Persistent(&'a Publisher, &'a Solver),
}

impl Publisher {
    /// Starts by withdrawing the answers that a run that was killed has left.
    pub(super) fn new(client: &Client<'_>, hooks: Hooks, journal: PathBuf) -> Result<Self, Error> {
        let publisher = Self { hooks, journal, notify: client.notify };
        match Journal::load_if_any(&publisher.journal, client.load) {
            Ok(Some(left)) => publisher.withdraw(&left.solver, &left.answers),
            Ok(None) => {}
            Err(newer @ Error::Newer { .. }) => return Err(newer),
            // A stale answer does less harm than a certificate that is not renewed.
            Err(error) => (client.notify)("an earlier run's answers stay", Some(&error)),
        }
        Ok(publisher)
    }

    /// Fails before the CA is asked, if the address or the folder cannot be used.
    pub(super) fn start<'a>(&'a self, solver: &'a Solver) -> Result<Running<'a>, Error> {
        match solver {
            Solver::HttpListen(address) => {
                let responder = Responder::listen(*address).map(Running::Server);
                return responder.map_err(Error::io(format_args!("listen on {address}")));
            }
            Solver::Webroot(root) => make_folder(root).map_err(Error::file("write under", root))?,
            Solver::DnsHook(_) | Solver::TlsAlpn(_) => {}
        }
        Ok(Running::Persistent(self, solver))
    }

    fn publish_during(
        &self,
        journal: &Journal,
        validate: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        journal.save(&self.journal)?;
        let mut begun = Vec::new();
        let published = journal.answers.iter().try_for_each(|answer| {
            signals::check()?;
            // A hook that fails may have added its record first.
            begun.push(answer);
            self.change(&journal.solver, Action::Add, answer)
        });
        let outcome = published.and_then(|()| validate());
        self.withdraw(&journal.solver, begun);
        outcome
    }

    /// One that cannot be withdrawn is reported, and holds up neither the others nor the order.
    fn withdraw<'a>(
        &self,
        solver: &Solver,
        answers: impl IntoIterator<Item = &'a KeyAuthorization>,
    ) {
        let removals =
            answers.into_iter().map(|answer| self.change(solver, Action::Remove, answer));
        let report = |error: Error| (self.notify)("cleaning up failed", Some(&error));
        removals.filter_map(Result::err).for_each(report);
        stored::remove(&self.journal).unwrap_or_else(report);
    }

    fn change(
        &self,
        solver: &Solver,
        action: Action,
        answer: &KeyAuthorization,
    ) -> Result<(), Error> {
        match solver {
            Solver::DnsHook(program) => {
                let record = format!("_acme-challenge.{}", answer.name);
                self.hooks.run(program, action, &record, &text::hash(answer.text()))
            }
            Solver::Webroot(root) if text::is_token(&answer.token) => {
                let path = root.join(CHALLENGE_PATH.trim_matches('/')).join(&answer.token);
                stored::remove(&path)?;
                match action {
                    Action::Add => {
                        write_new(&path, &answer.text()).map_err(Error::file("write", &path))
                    }
                    Action::Remove => Ok(()),
                }
            }
            Solver::TlsAlpn(folder) => tls_answers::change(folder, action, answer),
            _ => Err(stored::unreadable(&self.journal, "it names no answer that can be withdrawn")),
        }
    }
}

impl Running<'_> {
    pub(super) fn challenge_type(&self) -> &'static str {
        match self {
            Self::Persistent(_, Solver::DnsHook(_)) => "dns-01",
            Self::Persistent(_, Solver::TlsAlpn(_)) => tls_alpn::TYPE,
            _ => "http-01",
        }
    }

    /// The answers are withdrawn again however `validate` ends, or else by the next run.
    pub(super) fn publish_during(
        &self,
        answers: Vec<KeyAuthorization>,
        validate: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        match *self {
            Self::Server(ref responder) => {
                answers.iter().for_each(|answer| responder.add(&answer.token, answer.text()));
                validate()
            }
            Self::Persistent(publisher, solver) => {
                let journal = Journal { solver: solver.clone(), answers };
                let publish = || publisher.publish_during(&journal, validate);
                match solver {
                    // This may run inside a server, whose signals are its own.
                    Solver::TlsAlpn(_) => publish(),
                    _ => signals::defer_during(publish),
                }
            }
        }
    }
}

impl KeyAuthorization {
    pub(super) fn text(&self) -> String {
        format!("{}.{}", self.token, self.thumbprint)
    }
}

/// Whoever else can write to the folder may have put a link there, which this does not follow.
fn write_new(path: &Path, content: &str) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    // The web server must be able to read it, whatever our umask.
    file.set_permissions(PermissionsExt::from_mode(0o644))?;
    file.write_all(content.as_bytes())
}

/// The root itself must exist: making it would hide a typing error.
fn make_folder(root: &Path) -> io::Result<()> {
    let mut folder = root.to_owned();
    for name in CHALLENGE_PATH.split('/').filter(|name| !name.is_empty()) {
        folder.push(name);
        match fs::create_dir(&folder) {
            Ok(()) => fs::set_permissions(&folder, PermissionsExt::from_mode(0o755))?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
