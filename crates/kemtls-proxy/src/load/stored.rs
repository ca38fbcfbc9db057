//! The certificates that a listener has got for itself by ACME.
//!
//! A fault in one never stops a start or a reload, since only a running server can replace it.

use std::{path::Path, time::SystemTime};

use kemtls::{Identity, pki::Usage};

use super::{Loader, OwnCertificate};
use crate::{
    Error,
    plan::{AcmePlan, Origin},
};

impl Loader<'_> {
    /// Checks a listener's ACME settings, and reads the certificates that its folder has so far.
    pub(crate) fn stored(
        &mut self,
        acme: &AcmePlan,
        origin: &Origin,
    ) -> Result<Vec<OwnCertificate>, Error> {
        let state = acme.state.display();
        if self.loading.acme.entry(acme.state.clone()).or_insert_with(|| acme.clone()) != acme {
            let problem = format!("another listener keeps other certificates in {state}");
            return Err(origin.wrong("acme-state", problem));
        }
        super::check_folder(&acme.state, "the folder for certificates")
            .map_err(|error| origin.blame("acme-state", 0, error))?;
        self.agent.check(acme).map_err(|error| origin.blame_table(error))?;
        let (certificates, warnings) = self.read_stored(acme);
        self.warnings.extend(warnings);
        certificates.iter().for_each(|own| self.loading.add(own));
        Ok(certificates)
    }

    /// The certificates that are to be in force, and why any file is not among them.
    pub(crate) fn read_stored(&self, acme: &AcmePlan) -> (Vec<OwnCertificate>, Vec<String>) {
        let (mut certificates, mut warnings) = (Vec::new(), Vec::new());
        for (chain, key) in self.agent.pairs(&acme.state).iter().filter(|(it, _)| it.exists()) {
            let before = self.in_force.as_ref().and_then(|set| set.certificates.get(chain));
            match self.successor(before, chain, key) {
                Ok(new) => certificates.push(new),
                Err(problem) => {
                    warnings.push(format!("a stored certificate is not used: {problem}"));
                    certificates.extend(before.cloned());
                }
            }
        }
        (certificates, warnings)
    }

    /// Notes that these have been put in force between two reloads.
    pub(crate) fn commit_stored(&mut self, certificates: &[OwnCertificate]) {
        if let Some(set) = &mut self.in_force {
            certificates.iter().for_each(|own| set.add(own));
        }
    }

    fn successor(
        &self,
        before: Option<&OwnCertificate>,
        chain: &Path,
        key: &Path,
    ) -> Result<OwnCertificate, Error> {
        let identity = self.reuse(Identity::load_with(chain, key, self.options)?, chain);
        let new = OwnCertificate::new(identity, Usage::Server, chain, self.options);
        let now = SystemTime::now();
        match new.fault(now).filter(|_| before.is_some_and(|it| it.fault(now).is_none())) {
            Some((_, problem)) => Err(Error::Failed(problem)),
            None => Ok(new),
        }
    }
}
