//! An ACME client that keeps `PREFIX.key` and `PREFIX.pem` current. Its calls block, and must not
//! be made from an async task.

mod after_renewal;
mod download;
mod encryption;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hook;
mod issuance;
mod job;
mod managed;
mod pending;
mod plan;
mod resources;
mod responder;
mod retry;
mod revocation;
mod session;
mod signals;
mod solver;
mod stored;
mod tls_answers;
mod transport;

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kemtls::Identity;
use kemtls_pki::{CertificateSummary, Chain, LoadOptions, PrivateKey, Reason};
use kemtls_util::file::Overwrite;

pub use self::{
    after_renewal::InUse,
    download::download_crls,
    encryption::Passphrases,
    files::Files,
    managed::{Managed, Round},
    plan::{Method, Plan, Registration, Solver},
};
use self::{
    job::{Earlier, Job},
    retry::Backoff,
    session::Session,
};
use crate::{Error, Revoked, jose::AccountKey, names, time};

/// Takes what the client does about a trouble, and the error behind it. Both are safe to print.
pub type Notify = fn(&str, Option<&Error>);

/// Settings that are not kept with a certificate.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Client<'a> {
    /// How files and the CA's certificates are read.
    pub load: LoadOptions<'a>,
    /// For the keys that are written. Without it they are not encrypted, and none that is can be
    /// replaced.
    pub passphrases: Option<&'a dyn Passphrases>,
    /// Is told of each trouble that does not end the run.
    pub notify: Notify,
    /// How long to wait and retry for each answer, and for each validation or issuance.
    pub timeout: Duration,
    /// How long one run of a hook may take.
    pub hook_timeout: Duration,
    /// Bytes in one answer of the CA.
    pub max_body_size: u64,
    /// How long a TLS handshake with the CA may take.
    pub handshake_timeout: Duration,
    /// As [`kemtls::Builder::max_message_size`], if it is set.
    pub max_message_size: Option<usize>,
    /// As [`kemtls::Builder::max_certificate_size`], if it is set.
    pub max_certificate_size: Option<usize>,
    /// Certificates in the CA's HTTPS chain.
    pub max_chain: usize,
}

impl Default for Client<'_> {
    fn default() -> Self {
        Self {
            load: LoadOptions::default(),
            passphrases: None,
            notify: |_, _| {},
            timeout: Duration::from_secs(120),
            hook_timeout: Duration::from_secs(600),
            max_body_size: 8 << 20,
            handshake_timeout: Duration::from_secs(10),
            max_message_size: None,
            max_certificate_size: None,
            max_chain: LoadOptions::DEFAULT_MAX_CHAIN,
        }
    }
}

/// A certificate that has been written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Obtained {
    /// The chain and its key.
    pub identity: Identity,
    /// The key's file.
    pub key: PathBuf,
}

/// What [`Client::renew`] did.
#[derive(Debug)]
#[non_exhaustive]
pub enum Renewal {
    /// It replaced the certificate.
    Renewed(Obtained),
    /// Nothing, since it is too early.
    #[non_exhaustive]
    NotDue {
        /// From when it will renew, unless the CA changes its advice.
        due: SystemTime,
        /// Why the CA's renewal information could not be had, if it was not.
        warning: Option<Error>,
    },
}

impl Client<'_> {
    /// Gets a certificate, and stores the plan beside it for [`Client::renew`]. An order for the
    /// same that an earlier run left unfinished is taken up.
    pub fn order(
        &self,
        plan: &Plan,
        registration: &Registration,
        files: &Files,
        overwrite: Overwrite,
    ) -> Result<Obtained, Error> {
        let plan = plan.checked()?;
        let _lock = files.lock(self.load)?;
        files.check_free(&plan, overwrite)?;
        let job = Job::new(self, files, &plan, Some(registration))?;
        match job.resume()? {
            Earlier::Finished(obtained) => Ok(obtained),
            Earlier::None | Earlier::Lost => job.order(None),
        }
    }

    /// Renews if the CA's renewal information says so (RFC 9773), or without any, at about two
    /// thirds of the lifetime. A certificate that is missing, or is not the plan's, is due at once.
    /// Files that cannot be read are replaced only with `force`.
    pub fn renew(&self, files: &Files, force: bool) -> Result<Renewal, Error> {
        let (plan, _lock) = files.open(self.load)?;
        self.renew_if_due(&Job::new(self, files, &plan, None)?, files, &plan, force)
    }

    fn renew_if_due(
        &self,
        job: &Job<'_>,
        files: &Files,
        plan: &Plan,
        force: bool,
    ) -> Result<Renewal, Error> {
        let is_wanted = match job.resume()? {
            Earlier::Finished(obtained) => return Ok(Renewal::Renewed(obtained)),
            Earlier::Lost => true,
            Earlier::None => force,
        };
        let current = match files.current(plan, self.load) {
            Err(_) if force => None,
            current => current?,
        };
        let now = time::now();
        if let Some(current) =
            current.as_ref().filter(|one| !is_wanted && time::seconds(one.not_after) > now)
        {
            let advice = Session::open(self, plan, Backoff::new(self).brief())
                .and_then(|mut session| session.renewal_window(current));
            let own = time::renewal_window(
                time::seconds(current.not_before),
                time::seconds(current.not_after),
            );
            let due = moment(advice.as_ref().ok().copied().flatten().unwrap_or(own), current);
            if now < due {
                return Ok(Renewal::NotDue { due: time::system_time(due), warning: advice.err() });
            }
        }
        job.order(current.as_ref().and_then(names::certificate_id)).map(Renewal::Renewed)
    }

    /// Revokes the certificate, and gives it with any others that the CA revoked for sharing a
    /// compromised key. The files stay.
    pub fn revoke(&self, files: &Files, reason: Reason) -> Result<Vec<Revoked>, Error> {
        let (plan, _lock) = files.open(self.load)?;
        let chain = Chain::load_with(files.certificate(), self.load)?;
        let leaf = chain.certificates().next().unwrap_or_default();
        let mut session = Session::open(self, &plan, Backoff::new(self))?;
        // Some CAs block a key, and revoke its other certificates, only on its own signature.
        if reason == Reason::KeyCompromise
            && CertificateSummary::from_der(leaf)?.key_algorithm == AccountKey::ALGORITHM
        {
            let file = files.key(&plan);
            let reported = PrivateKey::load_with(&file, self.load)
                .map_err(Error::from)
                .and_then(|key| AccountKey::new(&key, &file))
                .and_then(|key| revocation::request(&mut session, &key, None, leaf, reason));
            match reported {
                Ok(revoked) => return Ok(revoked),
                Err(error) => {
                    (self.notify)("the account reports it, since the key could not", Some(&error))
                }
            }
        }
        session.account(files.account_key(&plan, false, self)?, None)?.revoke(leaf, reason)
    }
}

/// A point in the window that is as good as random, but the same at every run: drawing anew each
/// time would crowd renewals at the window's start.
fn moment((start, end): (i64, i64), certificate: &CertificateSummary) -> i64 {
    let digest =
        aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, certificate.serial.as_bytes());
    let draw = digest.as_ref().first_chunk().map_or(0, |&bytes| u32::from_be_bytes(bytes));
    // Advice that reaches past the certificate's end must not cause an outage.
    let [first, last] = [certificate.not_before, certificate.not_after].map(time::seconds);
    (start + i64::from(draw) % (end - start).max(1)).min(last - (last - first) / 10)
}

fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(Error::file("find", path))
}

#[cfg(test)]
mod tests {
    use kemtls_ca::{Ca, Request};

    use super::*;

    #[test]
    fn advice_is_followed_unless_it_would_let_the_certificate_expire() {
        let signature = kemtls::ALGORITHMS.signature("Ed25519").unwrap();
        let request =
            Request::new(&["a.test"], kemtls::ALGORITHMS.key_algorithm("X25519").unwrap());
        let identity = Ca::new(signature, signature).unwrap().issue(&request).unwrap();
        let leaf = CertificateSummary::from_der(identity.chain().certificates().next().unwrap());
        let (leaf, end) = (leaf.unwrap(), time::seconds(identity.not_after()));
        assert!((100..200).contains(&moment((100, 200), &leaf)));
        assert_eq!((end - moment((end, end + time::DAY), &leaf)) / time::DAY, 9);
    }
}
