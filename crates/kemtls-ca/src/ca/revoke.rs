//! Revoking certificates, and blocking compromised keys.

use std::{path::Path, time::SystemTime};

use kemtls_pki::{Error, ErrorKind, PublicKey, Reason, Revocation};
use kemtls_util::time;
use kemtls_x509::{certificate::Certificate, text};

use super::{Ca, Issued, records};

impl Ca {
    /// Revokes a DER certificate that this CA signed, durably and for good. Gives the revocation
    /// that stands, which is the first, and whether that is this one.
    ///
    /// With [`Reason::KeyCompromise`], it does all that [`Ca::revoke_key`] does.
    pub fn revoke(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
    ) -> Result<(Revocation, bool), Error> {
        let revoked = self.revoke_alone(leaf, reason, time)?;
        if reason == Reason::KeyCompromise {
            self.revoke_others(leaf, time)?;
        }
        Ok(revoked)
    }

    /// Revokes as compromised a DER certificate that this CA signed, and every unexpired one in its
    /// folder that has the same key. The CA takes no request for that key again. A certificate
    /// that was revoked before keeps its first revocation.
    ///
    /// Gives them all, `leaf` first, each with whether this call revoked it. It reads every
    /// certificate in the folder. If it fails or is killed, another call finishes the job.
    pub fn revoke_key(&self, leaf: &[u8], time: SystemTime) -> Result<Vec<(Issued, bool)>, Error> {
        // The block comes first: a certificate that is signed during the search is revoked by it.
        let (_, is_new) = self.revoke_alone(leaf, Reason::KeyCompromise, time)?;
        let mut all = vec![(self.issued(leaf)?, is_new)];
        all.extend(self.revoke_others(leaf, time)?);
        Ok(all)
    }

    /// Every revocation in the CA's folder. This searches the names of all its records.
    pub fn revocations(&self) -> Result<Vec<Revocation>, Error> {
        self.read_records(|folder| records::revocations(folder, records::revoked_serials(folder)?))
    }

    /// The revocation in the CA's folder that blocks this key, under whichever OID, if there is one.
    pub fn compromise(&self, key: &PublicKey) -> Result<Option<Revocation>, Error> {
        self.read_records(|folder| records::key_block(folder, key.key()))
    }

    /// Gives the revocation that blocks the key of a recorded certificate, if one does.
    pub(super) fn revoke_if_blocked(
        &self,
        folder: &Path,
        certificate: &Certificate<'_>,
    ) -> Result<Option<Revocation>, Error> {
        let block = records::key_block(folder, certificate.key)?;
        if block.is_some() && !has_expired(certificate) {
            revoke_with_its_key(folder, certificate, SystemTime::now())?;
        }
        Ok(block)
    }

    /// The other unexpired certificates for the key of `leaf`, the oldest first.
    fn revoke_others(&self, leaf: &[u8], time: SystemTime) -> Result<Vec<(Issued, bool)>, Error> {
        let named = Certificate::parse(leaf)?;
        self.write_records(|folder| {
            let revoke = |serial: &String| {
                let Some(chain) = records::certificate(folder, serial)? else { return Ok(None) };
                let other = Certificate::parse(chain.leaf())?;
                if other.key != named.key || other.serial == named.serial || has_expired(&other) {
                    return Ok(None);
                }
                let is_new = revoke_with_its_key(folder, &other, time)?;
                Ok(Some((self.issued(chain.leaf())?, is_new)))
            };
            // All are tried before the first error is given, so one damaged record spares no other.
            let serials = records::issued_serials(folder)?;
            let tried: Vec<_> = serials.iter().filter_map(|one| revoke(one).transpose()).collect();
            let mut all = tried.into_iter().collect::<Result<Vec<_>, Error>>()?;
            all.sort_by_key(|(issued, _)| issued.summary.not_before);
            Ok(all)
        })
    }

    /// `key` is the raw key to block, if the reason is a compromise and its holder reports it.
    pub(super) fn add_revocation(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
        key: Option<&[u8]>,
    ) -> Result<(Revocation, bool), Error> {
        if !reason.fits_a_leaf() {
            let problem = "that reason is not one for revoking a leaf for good";
            return Err(ErrorKind::InvalidRequest(problem).into());
        }
        self.write_records(|folder| {
            let serial = text::serial(self.add_own(folder, leaf)?.serial);
            let ours = Revocation::new(&serial, time, reason)?;
            let is_new = records::add_revocation(folder, &ours, key)?;
            Ok((records::revocation(folder, &serial)?.unwrap_or(ours), is_new))
        })
    }
}

fn revoke_with_its_key(
    folder: &Path,
    certificate: &Certificate<'_>,
    time: SystemTime,
) -> Result<bool, Error> {
    let serial = text::serial(certificate.serial);
    let revocation = Revocation::new(&serial, time, Reason::KeyCompromise)?;
    // Another certificate blocks the key already, so one that is revoked needs no second record.
    let key = records::revocation(folder, &serial)?.is_none().then_some(certificate.key);
    records::add_revocation(folder, &revocation, key)
}

fn has_expired(certificate: &Certificate<'_>) -> bool {
    certificate.not_after < time::seconds(SystemTime::now())
}
