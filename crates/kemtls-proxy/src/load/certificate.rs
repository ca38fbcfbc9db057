//! Our own certificates, as a peer would judge them.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use kemtls::{
    Identity, TrustStore,
    pki::{Chain, LoadOptions, Purpose, Usage, VerifyError},
};
use kemtls_util::time::format_time;

use super::{Loader, Set, digest};
use crate::{Error, status::State};

#[derive(Clone)]
pub(crate) struct OwnCertificate {
    pub(crate) identity: Identity,
    file: PathBuf,
    /// Why peers refuse it at any time, in words that follow the file's name.
    flaw: Option<String>,
}

impl OwnCertificate {
    pub(super) fn new(identity: Identity, side: Usage, file: &Path, load: LoadOptions<'_>) -> Self {
        Self { flaw: flaw(&identity, side, load), identity, file: file.into() }
    }

    /// Why peers refuse it now, if they do.
    pub(crate) fn fault(&self, now: SystemTime) -> Option<(State, String)> {
        let (file, start, end) =
            (self.file.display(), self.identity.not_before(), self.identity.not_after());
        match &self.flaw {
            Some(flaw) => Some((State::BadCertificate, format!("{file} {flaw}"))),
            None if now > end => {
                Some((State::Expired, format!("{file} expired at {}", format_time(end))))
            }
            None if now < start => {
                let problem = format!("{file} is not valid before {}", format_time(start));
                Some((State::NotYetValid, problem))
            }
            None => None,
        }
    }
}

impl Loader<'_> {
    /// Gives the identity in force if its chain is the same, so that a reload keeps no second copy.
    pub(crate) fn reuse(&self, identity: Identity, path: &Path) -> Identity {
        let before = self.in_force.as_ref().and_then(|set| set.certificates.get(path));
        let same = before.filter(|before| before.identity.chain() == identity.chain());
        same.map_or(identity, |before| before.identity.clone())
    }

    /// Judges the certificate that we will show on that `side`, and notes it for the listener's
    /// status.
    pub(crate) fn vet(
        &mut self,
        identity: &Identity,
        side: Usage,
        path: &Path,
    ) -> Result<(), Error> {
        let own = OwnCertificate::new(identity.clone(), side, path, self.options);
        let fault = own.fault(SystemTime::now()).map(|(_, problem)| problem);
        if let Some(problem) =
            fault.clone().filter(|_| side == Usage::Server && !identity.allows(side))
        {
            return Err(Error::Failed(problem));
        }
        let before = self.in_force.as_ref().and_then(|set| set.certificates.get(path));
        let content = digest(identity.chain().certificates().collect::<Vec<_>>());
        match before {
            // Some peers overlook a flaw or pin the key, and they need the renewal.
            Some(before) if before.flaw.is_some() && own.flaw.is_some() => {
                self.loading.contents.insert(content);
                self.warnings.extend(fault);
            }
            Some(before) if has_lost_its_issuer(identity, &before.identity, self.options) => {
                self.admit(
                    content,
                    Some(format!("{} has lost its leaf's issuer", path.display())),
                )?;
            }
            _ => self.admit(content, fault)?,
        }
        self.loading.add(&own);
        self.vetted.certificates.push(own);
        Ok(())
    }
}

impl Set {
    pub(super) fn add(&mut self, own: &OwnCertificate) {
        if own.flaw.is_none() {
            self.issuers.add(own.identity.chain());
        }
        self.certificates.insert(own.file.clone(), own.clone());
    }
}

/// Why peers would refuse this certificate whatever the time. Only faults that stock peers refuse
/// too are counted, since they may know algorithms and extensions that we do not.
fn flaw(identity: &Identity, side: Usage, options: LoadOptions<'_>) -> Option<String> {
    if !identity.allows(side) {
        let role = if side == Usage::Client { "client" } else { "server" };
        return Some(format!(
            "is not for a {role}: its extended key usage does not allow that\n  \
             `kemtls ca issue --usage {role}` makes one that is"
        ));
    }
    let refusal = identity.check_usages(side).err();
    match refusal.or_else(|| under_issuers_of(identity.chain(), identity, options)?.err())? {
        VerifyError::BadSignature => Some("has a leaf whose signature does not verify".into()),
        VerifyError::UnknownIssuer { .. } => {
            Some("has CA certificates, but not that of its leaf's issuer".into())
        }
        refusal @ (VerifyError::WrongKeyUsage { .. }
        | VerifyError::SigningUsageOnKem { .. }
        | VerifyError::WrongPurpose { .. }
        | VerifyError::NotACa { .. }
        | VerifyError::NameConstraints { .. }) => Some(format!("is of no use to peers: {refusal}")),
        _ => None,
    }
}

/// Whether a renewal has dropped the issuer from the chain's file. A lone leaf is right directly
/// under a root, so this shows only by comparison with the chain that the file had before.
fn has_lost_its_issuer(identity: &Identity, before: &Identity, options: LoadOptions<'_>) -> bool {
    identity.chain().certificates().len() == 1
        && under_issuers_of(before.chain(), identity, options).is_some_and(|found| found.is_ok())
}

/// Validates `identity`'s leaf as if the CAs of `chain` were roots. `None` if it has no CAs.
fn under_issuers_of(
    chain: &Chain,
    identity: &Identity,
    options: LoadOptions<'_>,
) -> Option<Result<(), VerifyError>> {
    let leaf = identity.chain().certificates().next()?;
    let issuers = Some(chain.certificates().skip(1)).filter(|issuers| issuers.len() > 0)?;
    let issuers = TrustStore::from_der(issuers, options).ok()?;
    Some(issuers.verify(&[leaf], Purpose::Any, identity.not_before()).map(drop))
}
